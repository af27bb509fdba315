-- A profile is a set of customers who share their segment under every cut, identified by its first customer_id.
-- Aggregating by profile before joining to profile_segments reads each customer's history once, not once per cut.
-- grain: one row per customer who has ever paid
-- key: customer_id
-- group: marts
-- ephemeral: true
select
    customer_id,
    min(customer_id) over (
        partition by
            value_segment
        {% for column in columns('customer_attributes') if column != 'customer_id' %}
            , if(list_contains(cuts.names, {{ column | literal }}), attributes.{{ column | name }}, null)
        {% endfor %}
    ) as profile_id
from {{ ref('customer_attributes') }} as attributes
left join (select customer_id, value_segment from {{ ref('customer_clv') }}) using (customer_id)
cross join (select list(segment_by) as names from {{ ref('segment_attributes') }}) as cuts
