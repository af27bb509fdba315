-- The monthly usage of customers who may have several rows in a month.
-- grain: one row per such customer and month
-- ephemeral: true
{% from 'macros/revenue.sql' import repeating_customers %}
{% set raw = columns('usage_rows') %}
select customer_id, month
{% for measure, type in raw.items() if type == 'DOUBLE' %}
    , sum({{ measure | name }}::decimal(38, 9))::double as {{ measure | name }}  -- decimals add up the same in any order
{% endfor %}
    {{ ', count(distinct user_id)::double as users' if 'user_id' in raw }}
from {{ ref('usage_rows') }}
semi join ({{ repeating_customers(ref('usage_rows'), 'customer_id') }}) using (customer_id)
group by all
