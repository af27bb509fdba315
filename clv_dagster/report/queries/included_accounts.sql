-- The accounts in the page: the highest ranked by lifetime value, by MRR at risk or by renewal ARR at risk.
with ranks as (
    select customer_id, row_number() over (order by clv desc, customer_id) as rank
    from (from customer_clv order by clv desc, customer_id limit {limit})
    union all
    select customer_id, row_number() over (order by mrr * churn_probability desc, customer_id)
    from (from customer_clv order by mrr * churn_probability desc, customer_id limit {limit})
    union all
    select customer_id, row_number() over (order by arr_at_risk desc, customer_id)
    from (from renewals semi join customer_clv using (customer_id) order by arr_at_risk desc, customer_id limit {limit})
)

select customer_id, row_number() over (order by min(rank), customer_id) - 1 as series_index
from ranks
group by customer_id
order by series_index
limit {limit}
