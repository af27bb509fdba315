-- The ARR of these cuts does not add up to staged revenue. Materialize the graph again from the raw tables.
-- asset: retention
with cuts as (
    select segment_by, month, sum(arr) as arr from {{ ref('retention') }} group by all
),

staged as (
    select month, 12 * sum(mrr) as staged_arr
    from {{ ref('stg_revenue') }}
    where month <= (select as_of_month from {{ ref('calendar') }})
    group by all
)

select segment_by, month, arr, staged_arr
from staged
cross join (select segment_by from cuts union select 'all')
full join cuts using (segment_by, month)
where coalesce(arr, 0) != coalesce(staged_arr, 0)
order by all
