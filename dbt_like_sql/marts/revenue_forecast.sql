-- The MRR, usage charges and customers expected from today's customers in each of the next T months, and the
-- signed MRR of customers who have not started.
-- grain: one row per segment and month
-- key: segment_by, segment, month
{% from 'macros/segments.sql' import lognormal_range %}
with segments as (
    select segment_id as segment_key, segment_by, segment from {{ ref('segment_ids') }}
    union all
    select -rank() over (order by product), 'product', product
    from (select distinct product from {{ ref('stg_revenue') }}, {{ ref('calendar') }} where month = as_of_month)
),

months as (
    select months_ahead, (origin_month + to_months(months_ahead::integer))::date as month
    from {{ ref('origins') }}, unnest(generate_series(1, horizon_months)) as series (months_ahead)
    where purpose = 'forecast'
),

backlog_lines as (
    select
        customer_id,
        product,
        mrr,
        lines.first_month,
        coalesce(
            if(notice_month <= as_of_month, stop_month, null),
            term_stop_month,
            lines.first_month + to_months(nullif(term_months, 1))
        ) as stop_month
    from {{ ref('contract_lines') }} as lines
    anti join {{ ref('customer_values') }} using (customer_id)
    cross join {{ ref('calendar') }}
    where known_month <= as_of_month and lines.first_month > as_of_month and mrr is not null
),

-- A customer that has never paid is in no segment but its product's, so it counts as '(blank)'.
backlog as (
    select
        cuts.segment_by,
        case cuts.segment_by when 'all' then 'all' when 'product' then product else coalesce(own.segment, '(blank)') end
            as segment,
        month,
        sum(mrr) as backlog_mrr
    from backlog_lines
    cross join (select distinct segment_by from segments) as cuts
    left join {{ ref('customer_segments') }} as own using (customer_id, segment_by)
    join months on month >= first_month and coalesce(month < stop_month, true)
    group by all
),

grid as (
    select segment_by, segment, months.*
    from (
        select segment_by, segment from segments semi join {{ ref('segment_paths') }} using (segment_key)
        union
        select segment_by, segment from backlog
    ), months
),

totals as (
    select grid.*, coalesce(columns('_mrr$|^expected|own_variance|shared_sd'), 0) as "\0"
    from grid
    left join segments using (segment_by, segment)
    left join {{ ref('segment_paths') }} using (segment_key, months_ahead)
    left join backlog using (segment_by, segment, month)
)

select
    segment_by,
    segment,
    month,
    round(committed_mrr, 2) as committed_mrr,
    round(expected_mrr, 2) as expected_mrr,
    {{ lognormal_range('mrr', 'totals.expected_mrr', 'own_variance + shared_sd ** 2', 'minimum_mrr') }},
    round(expected_customers, 2) as expected_customers,
    round(expected_usage_revenue, 2) as expected_usage_revenue,
    backlog_mrr
from totals
order by segment_by != 'all', segment_by, segment, month
