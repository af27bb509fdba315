-- The value that each forecast in clv_history expected in every month ahead, and the terms it was stated in.
-- grain: one row per as-of month and month ahead
-- key: as_of_month, months_ahead
from {{ source('last_published') }}.forecast_path_history
anti join {{ ref('calendar') }} using (as_of_month)
union all by name
select
    as_of_month,
    currency,
    {{ var('discount_rate') }}::double as discount_rate,
    {{ var('margins') | tojson | literal }} as margins,
    (select nullif(assumed_churn, 0) from {{ ref('origins') }} where purpose = 'forecast') as assumed_churn,
    months_ahead,
    value
from {{ ref('forecast_path') }}, {{ ref('calendar') }}
order by as_of_month, months_ahead
