-- The segment of each customer under each firmographic cut. A missing value is the segment '(blank)'.
-- grain: one row per customer who has ever paid and attribute in segment_attributes
-- materialized: view
-- ephemeral: true
{% from 'macros/attributes.sql' import segment_name %}
select null::varchar as customer_id, null::varchar as segment_by, null::varchar as segment where false
{% for column, type in columns('customer_attributes').items() if column != 'customer_id' %}
union all
select customer_id, {{ column | literal }}, {{ segment_name(column, type, 'attributes') }}
from {{ ref('customer_attributes') }} as attributes
where exists (from {{ ref('segment_attributes') }} as cuts where cuts.segment_by = {{ column | literal }})
{% endfor %}
