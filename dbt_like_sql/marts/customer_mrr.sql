-- The cleaned actuals: MRR above zero in the reporting currency, through the as-of month.
-- grain: one row per customer, product and month
-- partitioned: stg_revenue
select customer_id, product, month, mrr
from {{ ref('stg_revenue') }}
where month <= (select as_of_month from {{ ref('calendar') }})
order by customer_id, product, month
