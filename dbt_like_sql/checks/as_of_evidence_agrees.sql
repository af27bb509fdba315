-- It is not clear when the export was made: starts, cancellations and side tables point to different months. Give
-- the last complete month with --as-of YYYY-MM, or put as_of = "YYYY-MM" at the top of clv.toml. It may be:
-- asset: reporting_period
select strftime(rival_month, '%Y-%m') as as_of, strftime(as_of_month, '%Y-%m') as "or"
from {{ ref('export_cutoff') }}, {{ ref('reporting_period') }}
where rival_month is not null and {{ var('as_of') | literal }} is null
