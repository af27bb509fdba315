-- Revenue looks like annual or quarterly invoices rather than monthly MRR: over 5% of it is paid every 3, 6 or 12
-- months with nothing in between, or most of it only once. Export invoice lines (customer_id, period_start,
-- period_end, amount), which are spread over their months. If it really is MRR, set trust_months = true in
-- clv.toml. For example:
-- asset: revenue_histories
{% from 'macros/revenue.sql' import shape_of %}
with histories as (
    select *, months_paid = 1 and last_paid < as_of_month as paid_once
    from {{ ref('revenue_histories') }}, {{ ref('reporting_period') }}
    where {{ shape_of(columns('raw_revenue')) == 'months' and not var('trust_months') }}
),

summary as (
    select
        sum(revenue) filter (looks_invoiced) > 0.05 * sum(revenue) as often_invoiced,
        sum(revenue) filter (paid_once) > 0.6 * sum(revenue) and count_if(paid_once) >= 8 as mostly_once
    from histories
)

select customer_id, months_paid, months_spanned // nullif(months_paid - 1, 0) as months_apart
from histories, summary
where looks_invoiced and often_invoiced or paid_once and mostly_once
order by revenue desc, customer_id
