-- The segments of these cuts do not add up to their cohort. Materialize the graph again from the raw tables.
-- asset: cohorts
select segment_by, cohort, tenure_months, (sum(customers), sum(mrr)) as in_segments
from {{ ref('cohorts') }}
group by segment_by, cohort, tenure_months
qualify in_segments is distinct from max(if(segment_by = 'all', in_segments, null)) over (partition by cohort, tenure_months)
order by all
