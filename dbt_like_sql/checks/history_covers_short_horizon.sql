-- The revenue history that shows churn is too short: no customer is observed for a full short horizon. Set
-- --short-horizon to the longest that works, or leave it out. If that is 0, export at least two months.
-- asset: origins
select history_months, short_horizon_months, history_months - 1 as longest_short_horizon_that_works
from {{ ref('origins') }}
where purpose = 'forecast' and short_horizon_months >= history_months
