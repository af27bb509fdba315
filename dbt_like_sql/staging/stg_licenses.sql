-- Licences with their dates, terms and attributes.
-- grain: one row per licence
{% from 'macros/customer_ids.sql' import align_customer_ids %}
select customer_id, coalesce(product, 'all') as product, * exclude (input_row, customer_id, product, signed_date, notice_date)
from {{ align_customer_ids(source('raw_licenses'), ref('salesforce_ids')) }}
where customer_id is not null and start_date is not null
