-- fx_rates must give one rate above zero for each currency, or for each currency and month. Correct these:
-- asset: reporting_period
select currency, month, min(input_row) as row, min(rate) as lowest, max(rate) as highest
from {{ source('raw_fx_rates') }}
group by all
having lowest <= 0 or lowest != highest
order by all
