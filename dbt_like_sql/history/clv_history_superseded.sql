-- Every published forecast that a later run for the same as-of month changed, with its run and settings.
-- grain: one row per replaced forecast and customer
with earlier as (
    from {{ source('last_published') }}.clv_history semi join {{ ref('calendar') }} using (as_of_month)
),

later as (
    from {{ ref('clv_history') }} semi join {{ ref('calendar') }} using (as_of_month)
),

latest_runs as (
    select as_of_month, arg_max(run_id, published_at) as run_id, max(published_at) as published_at
    from {{ source('last_published') }}.state.runs
    group by all
)

from {{ source('last_published') }}.clv_history_superseded
union all by name
select earlier.*, run_id, published_at
from earlier
left join latest_runs using (as_of_month)
where (select sum(hash(*columns(*))) from earlier) != (select sum(hash(*columns(*))) from later)
order by as_of_month, published_at, customer_id
