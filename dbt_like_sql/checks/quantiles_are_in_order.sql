-- A customer's quantiles are out of order. This is a fault in the model: nothing was published. Please report it.
-- asset: customer_clv
select customer_id, [*columns('^clv_short_p')] as short_quantiles, [*columns('^clv_p')] as quantiles
from (select customer_id, columns('^clv') from {{ ref('customer_clv') }})
where short_quantiles != list_sort(short_quantiles) or quantiles != list_sort(quantiles)
