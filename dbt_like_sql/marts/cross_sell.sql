-- The products that each customer is likeliest to add within 12 months. An addition is valued at the customer's own
-- multiple of MRR, over what is left of T after the average wait.
-- grain: one row per paying customer and product not held, for up to five products
-- key: customer_id, product
-- group: planning
{% from 'macros/margin.sql' import margin with context %}
{% set mean_wait_months = 6 %}
with monthly_values as (
    select customer_id, sum(mrr * {{ margin() }})::double as monthly_value
    from {{ ref('stg_revenue') }}
    where month = (select as_of_month from {{ ref('calendar') }})
    group by all
),

multiples as (
    select customer_id, name, clv / monthly_value * greatest(1 - {{ mean_wait_months }} / horizon_months, 0.5) as multiple
    from (select customer_id, name, clv, horizon_months from {{ ref('customer_clv') }})
    join monthly_values using (customer_id)
)

select
    customer_id,
    name,
    product,
    round(probability, 4) as probability,
    round(probability * mrr_if_added * {{ margin() }} * multiple, 2) as expected_value,
    round(mrr_if_added, 2) as mrr_if_added,
    round(base_rate, 4) as base_rate
from {{ source('cross_sell_scores') }}
join multiples using (customer_id)
order by expected_value desc, customer_id, product
