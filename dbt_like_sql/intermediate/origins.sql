-- The months that a forecast is made from, and its horizons: the as-of month, and up to three earlier months
-- from which the backtest refits every stage. The earliest is tested over as much of T as history allows.
-- grain: one row per purpose: 'forecast', 'backtest', 'backtest_middle' or 'backtest_long'
-- key: purpose
-- ephemeral: true
{% set is_auto = var('horizon') == 'auto' %}
{% set min_origin_gap_months, max_late_payer_share = 3, 0.01 %}
with history as (
    select
        as_of_month,
        churn_observed_from,
        greatest(first_month, least(coalesce(churn_observed_from, first_month), as_of_month - to_months(1)))::date
            as training_start_month,
        date_diff('month', training_start_month, as_of_month)::integer as training_months,
        -- By default, the longest round horizon that leaves one window to train on and the next to test on.
        coalesce(
            {{ var('short_horizon') | literal }},
            least(
                list_max(list_filter([24, 18, 12, 9, 6, 3, 2, 1], lambda m: m = 1 or 2 * m <= training_months)),
                {{ 'null' if is_auto else var('horizon') }}
            )
        ) as short_horizon,
        least(short_horizon, training_months // 2) as backtest_horizon,
        least(training_months * 2 // 3, {{ 60 if is_auto else 'greatest(%d, backtest_horizon + 24)' % var('horizon') }})
            as longest_offset,
        longest_offset - backtest_horizon as spare_months
    from {{ ref('calendar') }}
),

origins as (
    select history.*, origin.*, (as_of_month - to_months(months_ago::integer))::date as origin_month
    from history, lateral (
        values
            ('forecast', 0, true),
            ('backtest', backtest_horizon, backtest_horizon > 0),
            ('backtest_middle', backtest_horizon + spare_months // 2, spare_months >= 2 * {{ min_origin_gap_months }}),
            ('backtest_long', longest_offset, spare_months >= {{ min_origin_gap_months }})
    ) as origin (purpose, months_ago, is_possible)
    where is_possible
),

-- Churn cannot be learned at an origin by which nobody has left, a few late payers aside.
assumptions as (
    select
        purpose,
        if(
            any_value(churn_observed_from) is null
                or bool_and(last_paid_lag <= 1) and avg(last_paid_lag) <= {{ max_late_payer_share }},
            {{ var('assumed_churn') }},
            0
        )::double as assumed_churn
    from (
        select purpose, churn_observed_from, min(if(mrr > 0, date_diff('month', month, origin_month), 2)) as last_paid_lag
        from origins
        join {{ ref('customer_months') }} on month between origin_month - to_months(1) and origin_month
        group by purpose, churn_observed_from, customer_id
    )
    group by purpose
)

{% if is_auto %}
, monthly_churn as (
    select current.month, avg((current.mrr = 0)::integer) as churn
    from {{ ref('customer_months') }} as current
    join {{ ref('customer_months') }} as previous
        on current.customer_id = previous.customer_id and current.tenure_months = previous.tenure_months + 1
    where previous.mrr > 0 and previous.month >= (select training_start_month from history)
    group by all
)
{% endif %}

select
    purpose,
    origin_month,
    months_ago::integer as months_ago,
    training_start_month,
    (training_months - months_ago + 1)::integer as history_months,
    if(purpose = 'forecast', short_horizon, backtest_horizon)::integer as short_horizon_months,
{% if is_auto %}
    least(120, greatest(short_horizon, round(1 / mean_churn)))::integer
{% else %}
    {{ var('horizon') }}
{% endif %}
        as horizon_months,
    case purpose
        when 'forecast' then 0
        when 'backtest_long' then least(months_ago, horizon_months)
        else backtest_horizon
    end::integer as test_months,
    coalesce(assumed_churn, 0) as assumed_churn
from origins
left join assumptions using (purpose)
{% if is_auto %}
cross join (
    select avg(churn) + 1 - (1 - any_value(assumed_churn)) ** (1 / 12) as mean_churn
    from monthly_churn, assumptions
    where purpose = 'forecast'
)
{% endif %}
