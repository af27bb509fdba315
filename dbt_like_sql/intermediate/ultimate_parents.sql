-- The root of each account's parent hierarchy in the as-of month. A cycle is represented by its lowest id.
-- grain: one row per account that has a parent
-- key: customer_id
-- ephemeral: true
with recursive links as (
    select customer_id, arg_max_null(parent_id, coalesce(valid_from, date '0001-01-01')) as parent
    from {{ ref('stg_firmographics') }}, {{ ref('calendar') }}
    where coalesce(valid_from <= last_day(calendar.as_of_month), true)
    group by all
    having parent is not null
),

-- Pointer doubling: each iteration doubles the distance, so the iteration count is logarithmic.
ancestors as (
    select customer_id, parent as ancestor, parent as lowest_id, 1::bigint as steps from links
    union all
    select
        child.customer_id,
        coalesce(next_ancestor.ancestor, child.ancestor),
        least(child.lowest_id, next_ancestor.lowest_id),
        2 * child.steps
    from ancestors as child
    left join ancestors as next_ancestor on next_ancestor.customer_id = child.ancestor
    where child.steps < (select count(*) from links)
),

roots as (
    from ancestors where steps >= (select count(*) from links)
)

-- After as many steps as there are links, only an ancestor inside a cycle still has a parent.
select roots.customer_id, coalesce(cycles.lowest_id, roots.ancestor) as parent_id
from roots
left join roots as cycles on cycles.customer_id = roots.ancestor
