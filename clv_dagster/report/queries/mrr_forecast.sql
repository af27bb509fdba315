-- Total MRR by month, then its forecast. The as-of month starts each forecast line at actual MRR.
select month, closing_mrr::double as actual,
    if(month = max(month) over (), actual, null) as expected, expected as lower, expected as upper
from (from mrr_bridge order by month desc limit {history_months})
union all by name
(
    select month, committed_mrr as committed, expected_mrr as expected, mrr_p05 as lower, mrr_p95 as upper
    from revenue_forecast where segment_by = 'all' order by month limit {forecast_months}
)
order by month
