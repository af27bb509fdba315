-- The as-of month is outside the revenue data. Set --as-of to a month from the first to the last, or leave it out.
-- asset: reporting_period
{% from 'macros/revenue.sql' import shape_of %}
with bounds as (
    select
        as_of_month,
        first_month,
{% if shape_of(columns('raw_revenue')) == 'months' %}
        (select max(month) from {{ source('raw_revenue') }} where month <= last_day(current_date)) as last_day
{% else %}
        -- Periods and balances run on after the last row.
        current_date as last_day
{% endif %}
    from {{ ref('reporting_period') }}
)

select strftime(as_of_month, '%Y-%m') as as_of, strftime(first_month, '%Y-%m') as first, strftime(last_day, '%Y-%m') as last
from bounds
where not coalesce(as_of_month between first_month and last_day, false)
