-- Customers by the month of their first payment, followed from then on. Those who may have been customers before the
-- data begins have no cohort. The product cut is by the largest product of that first month.
-- grain: one row per segment, cohort and month of tenure
-- key: segment_by, segment, cohort, tenure_months
with members as (
    select customer_id, first_month as cohort, profile_id, "revenue:product" as first_product
    from {{ ref('new_customers') }}
    join {{ ref('customer_profiles') }} using (customer_id)
),

by_profile as materialized (
    select profile_id, first_product, cohort, month, count(*) filter (mrr > 0) as customers, sum(mrr)::decimal(18, 2) as mrr
    from {{ ref('customer_months') }}
    join members using (customer_id)
    group by all
),

by_segment as (
    select segment_by, segment, cohort, month, customers, mrr
    from (
        select segment_id, cohort, month, sum(customers) as customers, sum(mrr) as mrr
        from (select *, unnest(segment_ids) as segment_id from by_profile join {{ ref('profile_segments') }} using (profile_id))
        group by all
    )
    join {{ ref('segment_ids') }} using (segment_id)
    union all
    select 'product', first_product, cohort, month, sum(customers), sum(mrr)
    from by_profile
    group by first_product, cohort, month
),

with_opening as (
    select
        *,
        first(customers) over since_start as opening_customers,
        first(mrr) over since_start as opening_mrr,
        segment_by not in (from {{ ref('survivor_attributes') }})
            and coalesce(cohort + to_months(1) >= churn_observed_from, true) as has_rates
    from by_segment, (select churn_observed_from from {{ ref('calendar') }})
    window since_start as (partition by segment_by, segment, cohort order by month)
)

select
    segment_by,
    segment,
    cohort,
    date_diff('month', cohort, month) as tenure_months,
    customers,
    if(has_rates, customers / opening_customers, null) as logo_retention,
    if(has_rates, mrr / opening_mrr, null) as revenue_retention,
    mrr,
    opening_customers,
    opening_mrr
from with_opening
order by segment_by != 'all', segment_by, segment, cohort, tenure_months
