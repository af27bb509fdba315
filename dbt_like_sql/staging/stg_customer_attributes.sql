-- Every column that the user added to firmographics, labels included. No model reads it.
-- grain: one row per customer and valid_from
-- key: customer_id, valid_from
{% from 'macros/customer_ids.sql' import align_customer_ids %}
{% set raw = columns('raw_firmographics') | reject('eq', 'input_row') | list %}
select
    customer_id,
    valid_from
{% for column in raw if column not in ('customer_id', 'valid_from', 'name', 'parent_id') %}
    , {{ column | name }} as {{ column.removeprefix('label:') | name }}
{% endfor %}
from {{ align_customer_ids(source('raw_firmographics'), ref('salesforce_ids')) }} as raw
where customer_id is not null
qualify row_number() over (
    partition by customer_id, valid_from order by raw.{{ raw | map('name') | join(', raw.') }}
) = 1
