-- Run rates, growth, volatility, seasonality and tenure, from the 36 months up to each snapshot.
-- grain: one row per customer and snapshot month
-- key: customer_id, month
-- partitioned: customer_months, snapshot_months
-- ephemeral: true
{% from 'macros/change.sql' import change %}
with history as (
    select
        snapshot.customer_id,
        snapshot.month,
        snapshot.tenure_months - past.tenure_months as lag,
        snapshot.mrr as mrr_now,
        past.mrr,
        past.usage_revenue
    from {{ ref('snapshot_months') }} as snapshot
    join {{ ref('customer_months') }} as past using (customer_id)
    where lag between 0 and 35
),

windows as (
    select
        customer_id,
        month,
    {% for months in (3, 6, 12, 24, 36) %}
        avg(if(lag < {{ months }}, mrr, null)) as mrr_mean_last_{{ months }}m,
    {% endfor %}
    {% for months in (1, 3, 12) %}
        avg(if(lag < {{ months }}, usage_revenue, null)) as usage_revenue_last_{{ months }}m,
    {% endfor %}
    {% for months in (1, 3, 6, 12, 24) %}
        max(if(lag = {{ months }}, mrr, null)) as lag_{{ months }},
    {% endfor %}
        avg(if(lag between 12 and 14, mrr, null)) as same_quarter_last_year,
        avg(if(lag between 12 and 23, mrr, null)) as year_before,
        avg(if(lag >= 24, mrr, null)) as two_years_before,
        max(if(lag < 12, mrr, null)) as peak_mrr,
        min(if(lag < 12, mrr, null)) as trough_mrr,
        median(if(lag < 12, mrr::double, null)) as median_mrr,
        stddev_pop(if(lag < 12, mrr, null)) as mrr_standard_deviation,
        avg(if(lag < 4, (mrr > 0)::integer, null)) as paying_share_last_4m,
        avg(if(lag < 12, (mrr > 0)::integer, null)) as paying_share_last_12m,
        avg((mrr > 0)::integer) as paying_share_last_36m,
        coalesce(min(if(mrr != mrr_now, lag, null)), count(*)) as months_since_mrr_change
    from history
    group by all
)

select
    customer_id,
    month,
    mrr::double as mrr,
    monthly_value / (mrr + usage_revenue) as margin,
    columns('mrr_mean_last|usage_revenue_last'),
{% for months in (1, 3, 6, 12, 24) %}
    {{ change('mrr', 'lag_%d' % months) }} as mrr_growth_last_{{ months }}m,
{% endfor %}
    {{ change('mrr_mean_last_3m', 'same_quarter_last_year') }} as quarter_growth_on_last_year,
    {{ change('mrr_mean_last_12m', 'year_before') }} as year_growth_on_last_year,
    {{ change('year_before', 'two_years_before') }} as last_year_growth,
    {{ change('mrr', 'mrr_mean_last_12m') }} as mrr_against_mean_last_12m,
    (peak_mrr / mrr_mean_last_12m)::float as mrr_peak_last_12m,
    (trough_mrr / mrr_mean_last_12m)::float as mrr_trough_last_12m,
    (median_mrr / mrr_mean_last_12m)::float as mrr_median_last_12m,
    (mrr_standard_deviation / mrr_mean_last_12m)::float as mrr_volatility_last_12m,
    columns('paying_share|months_since')::float,
    tenure_months::float as tenure_months,
    (date_diff('month', is_censored_until, month) < tenure_months)::float as tenure_is_lower_bound,
    if(tenure_is_lower_bound = 0, 11 - (tenure_months - 1) % 12, null)::float as months_to_anniversary,
    month(month)::float as calendar_month
from {{ ref('snapshot_months') }}
join windows using (customer_id, month)
cross join (select is_censored_until from {{ ref('calendar') }})
