-- The customer-months that need features, whichever samples they are in.
-- grain: one row per customer and month
-- key: customer_id, month
-- ephemeral: true
select customer_id, month, tenure_months, mrr, usage_revenue, monthly_value
from {{ ref('customer_months') }}
semi join {{ ref('snapshots') }} using (customer_id, month)
