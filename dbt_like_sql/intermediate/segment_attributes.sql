-- The attributes that results are cut by: those with 2 to 30 values, a blank included, and on average at least two
-- customers for each value.
-- grain: one row per attribute
-- key: segment_by
-- ephemeral: true
{% set max_value_count = 30 %}
select null::varchar as segment_by where false
{% for column in columns('customer_attributes') if column != 'customer_id' %}
union all
select {{ column | literal }}
from (select count(*) as customer_count from {{ ref('customer_attributes') }} group by {{ ref('customer_attributes') }}.{{ column | name }})
having count(*) between 2 and least({{ max_value_count }}, sum(customer_count) / 2)
{% endfor %}
