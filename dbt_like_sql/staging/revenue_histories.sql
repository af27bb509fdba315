-- The span and total of each customer's MRR from each product, by the as-of month.
-- grain: one row per customer and product
-- ephemeral: true
select
    customer_id,
    product,
    count(*) as months_paid,
    date_diff('month', min(month), max(month)) as months_spanned,
    min(month) as first_paid,
    max(month) as last_paid,
    sum(mrr) as revenue,
    -- Paying every 3, 6 or 12 months and nothing in between is how invoices look, not MRR.
    min(month(month) % 3) = max(month(month) % 3) and (
        months_spanned = 12 * (months_paid - 1) and months_paid > 1
        or months_spanned in (3 * (months_paid - 1), 6 * (months_paid - 1)) and months_paid > 2
    ) as looks_invoiced
from {{ ref('stg_revenue') }}
where month <= (select as_of_month from {{ ref('reporting_period') }})
group by customer_id, product
