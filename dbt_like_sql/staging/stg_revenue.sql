-- MRR above zero in the reporting currency, net of credits and discounts, through the last complete month.
-- grain: one row per customer, product and month
-- partitioned: priced_lines
{% from 'macros/revenue.sql' import select_line_months, shape_of %}
with months as not materialized (
    select customer_id, product, month, mrr
    from ({{ select_line_months(ref('priced_lines'), shape_of(columns('raw_revenue'))) }})
    anti join {{ ref('netted_months') }} using (customer_id)
)

from months anti join {{ ref('repeating_customers') }} using (customer_id)
union all
select customer_id, product, month, sum(mrr)::decimal(18, 2)
from months semi join {{ ref('repeating_customers') }} using (customer_id)
group by all
union all
select customer_id, product, month, mrr from {{ ref('netted_months') }} where mrr > 0
