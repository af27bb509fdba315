-- What the customer base is worth, within what range, and how much of that was tested.
-- grain: one row
{% from 'macros/segments.sql' import sum_exactly, total_with_range, totals %}
with parts as (
    select
    {% for part in ('backtested', 'fitted', 'extrapolated') %}
        round(sum(if(part = '{{ part }}', value, 0)) / greatest(sum(value), 0.01), 6) as {{ part }}_share,
    {% endfor %}
    from {{ ref('forecast_path') }}
),

total as (
    select
        short_horizon_months,
        horizon_months,
        12 as churn_months,
        {{ totals() }},
        {{ sum_exactly('committed_value') }} as committed_value,
        {{ total_with_range('revenue_next_12m') }}
    from {{ ref('customer_values') }}
    group by short_horizon_months, horizon_months
)

select
    as_of_month,
    currency,
    {{ var('discount_rate') }}::double as discount_rate,
    '{{ 'profit' if var('margins') else 'revenue' }}' as value_basis,
    total.*,
    parts.*
from {{ ref('calendar') }}, total, parts
