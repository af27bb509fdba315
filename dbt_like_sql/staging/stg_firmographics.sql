-- What is known about each customer, and since when. Of rows that disagree, the first in sort order is kept.
-- grain: one row per customer and valid_from
-- key: customer_id, valid_from
{% from 'macros/customer_ids.sql' import align_customer_ids %}
select columns(lambda name: name != 'input_row' and not starts_with(name, 'label:'))
from {{ align_customer_ids(source('raw_firmographics'), ref('salesforce_ids'), ['customer_id', 'parent_id']) }}
where customer_id is not null
qualify row_number() over (
    partition by customer_id, valid_from
    order by {{ columns('raw_firmographics') | reject('eq', 'input_row') | map('name') | join(', ') }}
) = 1
