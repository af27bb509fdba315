-- Usage charges in the reporting currency, through the last complete month. They are revenue but not MRR.
-- grain: one row per customer, product and month
{% from 'macros/revenue.sql' import cents, month_of %}
{% set raw = columns('raw_revenue') %}
with charges as (
    select
        customer_id,
        product,
        unnest(generate_series(lines.first_month, least(stop_month - 1, last_month), to_months(1)))::date as month,
        mrr as amount
    from {{ ref('priced_lines') }} as lines, {{ ref('reporting_period') }}
    where {{ 'exclusion' in raw }} and is_usage and code = 'usage'
{% if 'usage_amount' in raw %}
    union all
    select lines.customer_id, lines.product, lines.first_month, {{ cents('usage_amount * rate') }}
    from {{ ref('revenue_lines') }} as lines
    join {{ source('raw_revenue') }} using (input_row)
    join {{ ref('currency_rates') }} as rates on lines.currency is not distinct from rates.currency
    where coalesce(code in ('zero_amount', 'no_amount'), true)
        and lines.first_month <= (select last_month from {{ ref('reporting_period') }})
{% endif %}
)

select customer_id, product, month, sum(amount)::decimal(18, 2) as amount
from charges
group by all
having sum(amount) > 0
