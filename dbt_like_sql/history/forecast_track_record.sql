-- Each past forecast against what its customers have paid since, over the months observed so far, with flat MRR
-- beside it. Both start from MRR as it was published, even if history has been restated since. A forecast that
-- today's data cannot evaluate as far keeps its last entry.
-- grain: one row per past as-of month
-- key: as_of_month
{% from 'macros/margin.sql' import margin with context %}
with observed_months as (
    select
        path.as_of_month,
        (path.as_of_month + to_months(months_ahead))::date as month,
        1 / (1 + discount_rate) ** (months_ahead / 12) as discount,
        value
    from {{ ref('forecast_path_history') }} as path, {{ ref('calendar') }} as calendar
    where path.as_of_month >= first_month
        and month <= least(last_month, (select max(as_of_month) from {{ ref('forecast_path_history') }}))
        and path.currency is not distinct from calendar.currency
        and margins = {{ var('margins') | tojson | literal }}
),

actuals as (
    select
        forecast.as_of_month,
        revenue.month,
        sum(revenue.mrr * {{ margin() }})::double as paid,
        paid / sum(revenue.mrr) as mean_margin
    from {{ ref('clv_history') }} as forecast
    join {{ ref('stg_revenue') }} as revenue using (customer_id)
    where revenue.month >= forecast.as_of_month
        and revenue.month >= (select min(as_of_month) from observed_months)
    group by all
),

run_rates as (
    select as_of_month, published_mrr * mean_margin as run_rate
    from (select as_of_month, sum(mrr) as published_mrr from {{ ref('clv_history') }} group by all)
    join actuals using (as_of_month)
    where month = as_of_month
),

evaluated as (
    select
        as_of_month,
        count(*) as months_seen,
        sum(value order by month) as forecast_value,
        sum(discount * run_rate order by month) as flat_mrr_value,
        sum(discount * coalesce(paid, 0) order by month) as actual_value,
        forecast_value / nullif(actual_value, 0) - 1 as error,
        flat_mrr_value / nullif(actual_value, 0) - 1 as flat_mrr_error
    from observed_months
    left join actuals using (as_of_month, month)
    left join run_rates using (as_of_month)
    group by all
)

select * exclude (is_new)
from (
    select *, true as is_new from evaluated
    union all by name
    select *, false as is_new
    from {{ source('last_published') }}.forecast_track_record
    anti join {{ ref('calendar') }} using (as_of_month)
)
qualify row_number() over (partition by as_of_month order by months_seen desc, is_new desc) = 1
order by as_of_month
