-- Every customer with MRR by the as-of month, with its first month and cumulative MRR.
-- grain: one row per customer
-- key: customer_id
select
    customer_id,
    min(month) as first_month,
    sum(mrr) as revenue_to_date
from {{ ref('stg_revenue') }}
where month <= (select as_of_month from {{ ref('calendar') }})
group by all
