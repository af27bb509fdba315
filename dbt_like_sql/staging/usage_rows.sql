-- The rows of usage that have a customer and a date, by month and with ids spelled as revenue spells them.
-- grain: one row per input row
-- materialized: view
-- ephemeral: true
{% from 'macros/revenue.sql' import month_of %}
{% from 'macros/customer_ids.sql' import align_customer_ids %}
select * replace ({{ month_of('month') }} as month)
from {{ align_customer_ids(source('raw_usage'), ref('salesforce_ids')) }}
where customer_id is not null and month is not null
