-- The forecasts already in this directory are in another currency, and cannot be compared with this one. Report
-- in that currency, or choose another --out directory.
-- asset: revenue_totals
select distinct earlier.currency as currency_before, now.currency as currency_now
from {{ source('last_published') }}.forecast_path_history as earlier, {{ ref('calendar') }} as now
where earlier.currency != now.currency and earlier.as_of_month != now.as_of_month
