-- In the backtest, the 90% ranges held for clearly more or fewer than 90% of customers, so read them with care.
-- The table backtest_coverage gives the figure by segment.
-- asset: backtest_coverage
-- severity: warn
select round(100 * inside)::integer as "Percent of customers within their range:"
from {{ ref('backtest_coverage') }}
-- Five points for the period effect, and two standard errors for sampling.
where method = 'model' and segment_by = 'all' and abs(inside - 0.9) > 0.05 + 2 * sqrt(0.09 / customers)
