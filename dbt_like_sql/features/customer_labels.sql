-- What followed each snapshot: every later month that its sample may observe, and the discounted values over T′
-- and T. A value whose window is unfinished is null. `monthly_mrr` is null where it equals `monthly_values`, and
-- `monthly_usage` where the business has no usage charges.
-- grain: one row per sample, customer and snapshot month
-- key: sample, customer_id, month
{% set has_usage %}(select count(*) > 0 from {{ ref('stg_usage_charges') }}){% endset %}
with labelled as (
    select snapshots.*, short_horizon_months, horizon_months, assumed_churn
    from {{ ref('snapshots') }}
    join {{ ref('origins') }} on purpose = if(sample like 'backtest%', 'backtest', 'forecast')
    where sample != 'score'
),

histories as (
    select
        customer_id,
        min(month) as first_month,
        list(monthly_value order by month) as value_history,
        list(mrr::double order by month) filter ({{ has_usage }} or {{ var('margins') | length > 0 }}) as mrr_history,
        list(usage_revenue::double order by month) filter ({{ has_usage }}) as usage_history
    from {{ ref('customer_months') }}
    semi join labelled using (customer_id)
    group by all
),

futures as (
    select
        labelled.*,
        date_diff('month', month, observed_until) as observed_month_count,
        date_diff('month', first_month, month) + 2 as first_index,
        first_index - 1 + least(observed_month_count, greatest(horizon_months, 12)) as last_index,
        value_history[first_index:last_index] as monthly_values,
        mrr_history[first_index:last_index] as monthly_mrr,
        usage_history[first_index:last_index] as monthly_usage,
        list_transform(
            monthly_values, lambda value, t: value / {{ 1 + var('discount_rate') }}::double ** (t / 12)
        ) as discounted_values
    from labelled
    join histories using (customer_id)
)

select
    sample,
    customer_id,
    month,
    weight,
    observed_month_count,
    assumed_churn,
    monthly_values,
    monthly_mrr,
    monthly_usage,
    if(observed_month_count >= short_horizon_months, list_sum(discounted_values[:short_horizon_months]), null)
        as value_short,
    if(observed_month_count >= horizon_months, list_sum(discounted_values[:horizon_months]), null) as value
from futures
