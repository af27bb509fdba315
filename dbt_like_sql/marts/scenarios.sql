-- Each scenario beside `base`, the published forecast, by every cut. Empty unless the setting scenarios has one.
-- grain: one row per scenario and segment of segment_clv
-- key: scenario, segment_by, segment
-- group: planning
{% from 'macros/attributes.sql' import scenario_predicate %}
with changes as (
    select
        changes.scenario,
        customer_id,
        products.product,
        (changes.clv_change * products.clv_share)::decimal(18, 6) as clv_change,
        (changes.revenue_change * products.mrr_share)::decimal(18, 6) as revenue_change
    from {{ source('scenario_changes') }} as changes
    join {{ ref('product_shares') }} as products using (customer_id)
    join {{ ref('customer_clv') }} as customers using (customer_id)
    where false
{% for name, scenario in var('scenarios').items() %}
    {% set condition = scenario.condition %}
        or changes.scenario = {{ name | literal }}
    {% if condition and condition.column == 'product' %}
            and {{ scenario_predicate(condition, {'product': 'VARCHAR'}, 'products') }}
    {% elif condition %}
            and {{ scenario_predicate(condition, columns('customer_clv'), 'customers') }}
    {% endif %}
{% endfor %}
),

by_profile as (
    select scenario, profile_id, product, sum(columns('_change$'))
    from changes
    join {{ ref('customer_profiles') }} using (customer_id)
    group by grouping sets ((scenario, profile_id), (scenario, product))
),

by_segment as (
    select scenario, segment_by, segment, round(sum(clv_change), 2) as clv_change, round(sum(revenue_change), 2) as revenue_change
    from (select *, unnest(segment_ids) as segment_id from by_profile join {{ ref('profile_segments') }} using (profile_id))
    join {{ ref('segment_ids') }} using (segment_id)
    group by all
    union all
    select scenario, 'product', product, round(clv_change, 2), round(revenue_change, 2)
    from by_profile
    where product is not null
),

names(position, scenario) as (
    select 0, 'base' where {{ var('scenarios') | length }} > 0
{% for name in var('scenarios') %}
    union all select {{ loop.index }}, {{ name | literal }}
{% endfor %}
)

select
    scenario,
    segment_by,
    segment,
    clv::decimal(18, 2) + coalesce(by_segment.clv_change, 0) as clv,
    coalesce(by_segment.clv_change, 0) as clv_change,
    revenue_next_12m::decimal(18, 2) + coalesce(by_segment.revenue_change, 0) as revenue_next_12m,
    coalesce(by_segment.revenue_change, 0) as revenue_change
from names
cross join {{ ref('segment_clv') }}
left join by_segment using (scenario, segment_by, segment)
order by segment_by != 'all', segment_by, segment, position
