-- Revenue lines in the reporting currency. `value` is all that a line stands for and must be accounted for:
-- what an invoice billed, or else its MRR in every month that it counts, and at least one.
-- grain: one row per revenue line
-- materialized: view
-- ephemeral: true
{% from 'macros/revenue.sql' import shape_of, cents %}
{% set shape = shape_of(columns('raw_revenue')) %}
select
    lines.* exclude (currency, tax, local_mrr),
    {{ cents('local_mrr * coalesce(rate, 0)') }} as mrr,
    {{ cents('tax * coalesce(rate, 0)') }} as tax,
{% if shape == 'months' %}
    (code is null and lines.first_month <= last_month)::integer as months_staged,
    mrr as value
{% else %}
    if(
        code is null,
        greatest(0, date_diff('month', lines.first_month, least(stop_month, last_month + to_months(1)))),
        0
    )::integer as months_staged,
    {{ cents('amount * coalesce(rate, 0)') if shape == 'invoices' else 'mrr * greatest(months_staged, 1)' }} as value
{% endif %}
from {{ ref('revenue_lines') }} as lines
left join {{ ref('currency_rates') }} as rates on lines.currency is not distinct from rates.currency
cross join {{ ref('reporting_period') }}
