-- The accounts whose value moved most since the last forecast, in the direction of `sign`.
select *, coalesce(name, customer_id) as label
from customer_changes
semi join portfolio using (as_of_month)
where {sign} * clv_change >= 0.5
order by abs(clv_change) desc, customer_id
limit 10
