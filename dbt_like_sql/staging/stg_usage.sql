-- Usage measures summed over products, users and days, and the number of users where they are named.
-- grain: one row per customer and month
-- materialized: view
{% set raw = columns('usage_rows') %}
select customer_id, month
{% for measure, type in raw.items() if type == 'DOUBLE' %}
    , {{ measure | name }}
{% endfor %}
    {{ ', (user_id is not null)::double as users' if 'user_id' in raw }}
from {{ ref('usage_rows') }} anti join {{ ref('summed_usage') }} using (customer_id)
union all
from {{ ref('summed_usage') }}
