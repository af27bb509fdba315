-- Each forecast with the one before it. `restatement` is the later forecast's total value under the earlier one's
-- discount rate, horizon and assumed churn, as a multiple of its published total.
-- grain: one row per as-of month after the first
-- key: as_of_month
-- ephemeral: true
with steps as (
    select as_of_month, lag(as_of_month) over (order by as_of_month) as previous_month
    from (select distinct as_of_month from {{ ref('clv_history') }})
    qualify previous_month is not null
),

totals as (
    select as_of_month, sum(value order by months_ahead) as total, any_value(margins) as margins
    from {{ ref('forecast_path_history') }}
    group by all
),

common_months as (
    select
        steps.as_of_month,
        sum(earlier.value order by earlier.months_ahead) as earlier_value,
        sum(
            later.value * (
                (1 + later.discount_rate) / (1 + earlier.discount_rate)
                * coalesce((1 - earlier.assumed_churn) / (1 - later.assumed_churn), 1)
            ) ** (earlier.months_ahead / 12)
            order by earlier.months_ahead
        ) as restated_value
    from steps
    join {{ ref('forecast_path_history') }} as earlier on earlier.as_of_month = steps.previous_month
    join {{ ref('forecast_path_history') }} as later
        on later.as_of_month = steps.as_of_month and later.months_ahead = earlier.months_ahead
    group by all
)

select
    steps.*,
    -- Months that only the earlier horizon covers keep the share that they had in the earlier forecast.
    coalesce(
        round(restated_value * earlier.total / nullif(earlier_value, 0) / nullif(later.total, 0), 12), 1
    ) as restatement,
    earlier.margins::json::map(varchar, double) as earlier_margins,
    later.margins::json::map(varchar, double) as later_margins
from steps
left join common_months using (as_of_month)
left join totals as earlier on earlier.as_of_month = steps.previous_month
left join totals as later on later.as_of_month = steps.as_of_month
