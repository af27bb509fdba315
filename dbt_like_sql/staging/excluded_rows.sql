-- Every row of the revenue input, or part of one, that is not in staged MRR, with the reason.
-- grain: one row per revenue line and code; for credits beyond a customer's MRR, per customer and month
-- materialized: view
-- ephemeral: true
{% from 'macros/revenue.sql' import shape_of %}
{% from 'macros/exclusions.sql' import label_exclusion %}
{% set is_invoices = shape_of(columns('raw_revenue')) == 'invoices' %}
with excluded as (
    select input_row, customer_id, line_date, coalesce(code, 'incomplete_month') as code, coalesce(value, 0) as amount
    from {{ ref('priced_lines') }}
    where code is not null{{ ' or months_staged = 0 and value != 0' if not is_invoices }}

    union all
    select max(input_row), customer_id, month, 'credit', sum(net_mrr - mrr) as excess
    from {{ ref('netted_months') }}
    group by customer_id, month
    having excess != 0
{% if is_invoices %}

    union all
    from (
        unpivot (
            select
                input_row,
                customer_id,
                line_date,
                tax,
                mrr * (date_diff('month', first_month, stop_month) - months_staged) as deferred,
                value - tax - deferred - mrr * months_staged as rounding
            from {{ ref('priced_lines') }}
            where code is null
        ) on tax, deferred, rounding into name code value amount
    )
    where amount != 0
{% endif %}
)

select *, {{ label_exclusion('code') }} as reason from excluded
