-- The forecasts of the backtest's latest origin, with their outcomes.
-- grain: one row per customer tested
-- key: customer_id
-- group: evidence
-- ephemeral: true
select columns(lambda name: name not like 'undiscounted%')
from {{ ref('origin_forecasts') }}
where purpose = 'backtest'
