-- The discounted value expected from today's customers in each month ahead, and how much evidence it has.
-- grain: one row per month ahead
-- key: months_ahead
with monthly as (
    select months_ahead, sum((margin * (mrr + coalesce(usage_revenue, 0)))::decimal(18, 5))::double as undiscounted
    from (
        select
            margin,
            unnest(generate_series(1, len(expected_mrr))) as months_ahead,
            unnest(expected_mrr) as mrr,
            unnest(expected_usage_revenue) as usage_revenue
        from {{ ref('customer_forecasts') }}
    )
    group by all
),

discounted as (
    select
        months_ahead,
        (undiscounted / {{ 1 + var('discount_rate') }}::double ** (months_ahead / 12))::decimal(38, 8) as value
    from monthly
)

select
    months_ahead,
    -- Scaled by the rounding of customers' values to cents, so that the months add up to them.
    value::double * (select sum(clv::decimal(18, 2)) from {{ ref('customer_clv') }})
        / greatest(sum(value) over (), 1e-8) as value,
    case
        when months_ahead <= backtested_months then 'backtested'
        when months_ahead <= fitted_months then 'fitted'
        else 'extrapolated'
    end as part
from discounted, {{ ref('model_facts') }}
order by months_ahead
