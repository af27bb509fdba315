-- The latest name of each id in firmographics, by the as-of month.
-- grain: one row per id
-- key: customer_id
-- ephemeral: true
select customer_id, arg_max(name, coalesce(valid_from, date '0001-01-01')) as name
from {{ ref('stg_firmographics') }}, {{ ref('calendar') }}
where coalesce(valid_from <= last_day(calendar.as_of_month), true)
group by all
