-- ARR and 12-month retention. The rates follow the customers who paid 12 months before, and GRR caps each at its MRR
-- of then. The product cut follows each customer's MRR from that product alone.
-- grain: one row per segment and month in which it has MRR or had it 12 months before
-- key: segment_by, segment, month
{% set sums %}
sum(columns('customers$'))::bigint, sum(columns('mrr$'))::decimal(18, 2)
{% endset %}
with by_segment_id as (
    select segment_id, month, {{ sums }}
    from (select *, unnest(segment_ids) as segment_id from {{ ref('retention_sums') }} join {{ ref('profile_segments') }} using (profile_id))
    group by all
),

closing as (
    select * exclude (segment_id) from by_segment_id join {{ ref('segment_ids') }} using (segment_id)
    union all by name
    select 'product' as segment_by, product as segment, month, {{ sums }}
    from {{ ref('retention_sums') }}
    where profile_id is null
    group by product, month
),

opening as (
    select
        segment_by,
        segment,
        (month + to_months(12))::date as month,
        mrr as opening_mrr,
        customers as opening_customers,
        -- Rates would be overstated where the inputs lack the customers who left.
        segment_by not in (from {{ ref('survivor_attributes') }})
            and coalesce(closing.month + to_months(1) >= churn_observed_from, true) as has_rates
    from closing, (select churn_observed_from from {{ ref('calendar') }})
)

select
    segment_by,
    segment,
    month,
    12 * coalesce(mrr, 0) as arr,
    coalesce(customers, 0) as customers,
    if(has_rates, coalesce(net_mrr, 0) / opening_mrr, null) as nrr,
    if(has_rates, coalesce(gross_mrr, 0) / opening_mrr, null) as grr,
    if(has_rates, coalesce(retained_customers, 0) / opening_customers, null) as logo_retention,
    12 * coalesce(opening_mrr, 0) as opening_arr,
    coalesce(opening_customers, 0) as opening_customers
from closing
full join opening using (segment_by, segment, month)
where month <= (select as_of_month from {{ ref('calendar') }})
order by segment_by != 'all', segment_by, segment, month
