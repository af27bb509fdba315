-- Revenue has no rows for a month in the middle, which would read as everyone leaving and coming back. Export that
-- month too. If nobody paid in it, set trust_months = true in clv.toml.
-- asset: revenue_histories
select strftime(month, '%Y-%m') as missing_month
from {{ ref('revenue_months') }}, {{ ref('reporting_period') }}
where month <= as_of_month and {{ not var('trust_months') }}
qualify line_count = 0 and lag(line_count) over (order by month) >= 8
    and max(line_count) over (order by month rows between 1 following and unbounded following) > 0
order by all
