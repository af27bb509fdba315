-- Parts of the undiscounted revenue, and closing ARR, of the next 12 months, or the horizon if that is shorter.
select
    count(*) as month_count,
    sum(committed_mrr) as committed,
    coalesce(sum(expected_usage_revenue), 0) as usage,
    coalesce(sum(backlog_mrr), 0) as backlog,
    12 * arg_max(expected_mrr, month) as closing_arr,
    12 * arg_max(mrr_p05, month) as closing_arr_p05,
    12 * arg_max(mrr_p95, month) as closing_arr_p95,
    max(month) as last_month
from (from revenue_forecast where segment_by = 'all' order by month limit 12)
