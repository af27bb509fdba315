-- The customer-month grid, from each customer's first payment to the as-of month. A month without revenue
-- is zero. `monthly_value` is MRR and usage charges times margin. Nothing downstream reads a later month.
-- grain: one row per customer and month
-- partitioned: stg_revenue, stg_usage_charges, customers
-- ephemeral: true
{% from 'macros/margin.sql' import margin with context %}
with grid as (
    select
        customer_id,
        (first_month + to_months(month_index::integer))::date as month,
        (month_index + 1)::smallint as tenure_months
    from (
        select customer_id, first_month, unnest(range(date_diff('month', first_month, as_of_month) + 1)) as month_index
        from {{ ref('customers') }}, (select as_of_month from {{ ref('calendar') }})
    )
),

subscriptions as (
    select customer_id, month, sum(mrr)::decimal(18, 2) as mrr, sum(mrr * {{ margin() }})::double as mrr_value
    from {{ ref('stg_revenue') }}
    group by all
),

usage_charges as (
    select
        customer_id,
        month,
        sum(amount)::decimal(18, 2) as usage_revenue,
        sum(amount * {{ margin() }})::double as usage_value
    from {{ ref('stg_usage_charges') }}
    group by all
    having usage_revenue > 0
)

select
    customer_id,
    month,
    tenure_months,
    coalesce(mrr, 0) as mrr,
    coalesce(usage_revenue, 0) as usage_revenue,
    coalesce(mrr_value, 0) + greatest(usage_value, 0) as monthly_value
from grid
left join subscriptions using (customer_id, month)
left join usage_charges using (customer_id, month)
