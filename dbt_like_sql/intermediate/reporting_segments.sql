-- Every cut that puts a customer in exactly one segment: the whole business, value segment and each firmographic
-- cut. Former customers have no value segment, so they form one of their own.
-- grain: one row per customer who has ever paid and cut
-- group: marts
-- materialized: view
-- ephemeral: true
select customer_id, 'all' as segment_by, 'all' as segment
from {{ ref('customers') }}
union all
select customer_id, 'value_segment', coalesce(value_segment, '(former customers)')
from {{ ref('customers') }}
left join (select customer_id, value_segment from {{ ref('customer_clv') }}) using (customer_id)
union all
select customer_id, segment_by, segment
from {{ ref('customer_segments') }}
