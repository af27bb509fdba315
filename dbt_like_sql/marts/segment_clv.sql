-- Value and next year's revenue by each cut. A product's value includes what customers may add, as in license_clv.
-- Products have no ranges.
-- grain: one row per segment with a paying customer
-- key: segment_by, segment
-- group: planning
{% from 'macros/segments.sql' import sum_exactly, total_with_range %}
with members as (
    select *, unnest(segment_ids) as segment_id
    from {{ ref('customer_values') }}
    join {{ ref('customer_profiles') }} using (customer_id)
    join {{ ref('profile_segments') }} using (profile_id)
),

by_segment_id as (
    select
        segment_id,
        count(*) as customers,
        {{ sum_exactly('mrr') }} as mrr,
        {{ sum_exactly('committed_value') }} as committed_value,
        {{ total_with_range('clv') }},
        {{ total_with_range('revenue_next_12m') }},
        avg(churn_probability::decimal(5, 4)) as mean_churn
    from members as customer_values
    group by segment_id
),

segments as (
    from by_segment_id join {{ ref('segment_ids') }} using (segment_id)
    union all by name
    select
        'product' as segment_by,
        product as segment,
        count(*) filter (is_held) as customers,
        {{ sum_exactly('mrr') }} as mrr,
        round(sum((committed_value * mrr_share)::decimal(38, 6)), 2) as committed_value,
        {{ sum_exactly('clv') }} as clv,
        round(sum((revenue_next_12m * mrr_share)::decimal(38, 6)), 2) as revenue_next_12m,
        avg(churn_probability::decimal(5, 4)) filter (is_held) as mean_churn
    from {{ ref('product_shares') }}
    join (select customer_id, committed_value, revenue_next_12m, churn_probability from {{ ref('customer_values') }})
        using (customer_id)
    group by product
)

select
    segment_by,
    segment,
    customers,
    mrr,
    committed_value,
    clv,
    clv_p05,
    clv_p95,
    revenue_next_12m,
    revenue_next_12m_p05,
    revenue_next_12m_p95,
    round(clv / nullif(max(clv) filter (segment_by = 'all') over (), 0), 6) as share_of_value,
    round(mean_churn, 4) as churn_probability
from segments
order by segment_by != 'all', segment_by, clv desc, segment
