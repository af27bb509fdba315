-- Value by ultimate parent. A customer without a parent is its own, and keeps its own range.
-- grain: one row per ultimate parent with a paying customer
-- key: parent_id
{% from 'macros/segments.sql' import sum_exactly %}
with families as (
    select
        parent_id,
        count(*) as customers,
    {% for column in ('mrr', 'clv_short', 'clv', 'clv_short_p05', 'clv_short_p95', 'clv_p05', 'clv_p95') %}
        {{ sum_exactly(column) }} as {{ column }},
    {% endfor %}
    from {{ ref('customer_values') }}
    group by parent_id
)

select
    parent_id,
    name,
    customers,
    mrr,
{% for value in ('clv_short', 'clv') %}
    {{ value }},
    {% for column, bound in ((value ~ '_p05', 'least'), (value ~ '_p95', 'greatest')) %}
    {{ bound }}(coalesce(round(joint.{{ column }}, 2), families.{{ column }}), {{ value }}) as {{ column }},
    {% endfor %}
{% endfor %}
from families
left join {{ ref('family_quantiles') }} as joint using (parent_id)
left join {{ ref('customer_names') }} on customer_id = parent_id
order by clv desc, parent_id
