-- A cut of the revenue forecast does not add up to its customers' paths. Materialize customer_clv and all that
-- follows again.
-- asset: revenue_forecast
with cuts as (
    select segment_by, count(*) as row_count, sum(expected_mrr) as expected, sum(committed_mrr) as committed
    from {{ ref('revenue_forecast') }}
    group by all
),

customers as (
    select sum(list_sum(expected_mrr)) as customers_expected, sum(list_sum(committed_mrr)) as customers_committed
    from {{ ref('customer_forecasts') }}
)

from customers
left join cuts on true
where (
    greatest(abs(expected - customers_expected), abs(committed - customers_committed))
        <= 0.01 * row_count + 1e-9 * customers_expected
) is not true
