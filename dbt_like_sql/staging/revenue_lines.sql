-- Revenue of any shape as a monthly amount in its own currency, in force from first_month until before
-- stop_month, or with the code of the reason why it is not MRR. A credit has a negative amount.
-- grain: one row per input row; for movements, per customer, product and month with a change
-- ephemeral: true
{% from 'macros/revenue.sql' import shape_of, month_of %}
{% from 'macros/exclusions.sql' import classify_row %}
{% from 'macros/invoices.sql' import spread_invoices %}
{% import 'macros/shapes.sql' as shapes %}
{% import 'macros/versions.sql' as versions %}
{% set raw = columns('raw_revenue') %}
{% set shape = shape_of(raw) %}
{% set date = ['month', 'date', 'start_date', 'period_start'] | select('in', raw) | first %}
{% set amount = ['mrr', 'arr', 'mrr_change', 'arr_change', 'amount'] | select('in', raw) | first %}
{% set end = ['end_date', 'period_end'] | select('in', raw) | list %}
{% set is_deduplicated = var('overlapping_rows') == 'deduplicate' %}
{% set ids = ([] if is_deduplicated and shape == 'months' else ['line_id']) + ([] if shape == 'invoices' else ['item_id', 'subscription_id']) %}
{% set ids = ids | select('in', raw) | list %}
{% set has_usage = 'exclusion' in raw and shape != 'movements' %}
{% set carried = [
    'term_months', 'interval', 'billing_months', 'signed_date', 'notice_date', 'invoice_date', 'is_non_renewing',
    'has_ended', 'is_pending',
] | select('in', raw) | map('name') | list %}
{# Plain months can be very large, and cost next to nothing to compute again. #}
{% if shape == 'months' and not (ids or is_deduplicated or 'version' in raw) %}
-- materialized: view
{% endif %}
with provided as not materialized (
    select
        columns(lambda name: name not in ('product', 'currency', 'amount')),
        {{ "coalesce(product, 'all')" if 'product' in raw else "'all'" }} as product,
        {{ 'currency' if 'currency' in raw else 'null::varchar' }} as currency,
        {{ 'coalesce(period_start, if(exclusion = \'usage\', invoice_date, null))' if has_usage and 'invoice_date' in raw else date }} as line_date,
        {{ end[0] if end else 'null::date' }} as line_end,
        {{ amount }} as amount,
        {{ 'coalesce(included_tax, 0)' if 'included_tax' in raw else 0 }} as tax,
        {{ classify_row(raw, date, amount, shape) }} as row_code
    from {{ source('raw_revenue') }}
),

latest as not materialized (
{% if 'version' not in raw %}
    from provided
{% elif shape == 'periods' %}
    {{ versions.truncate_earlier_versions('provided', 'version_date' in raw) }}
{% else %}
    {{ versions.keep_latest_version('provided') }}
{% endif %}
),

lines as {{ 'not materialized' if shape == 'months' }} (
{% if ids or is_deduplicated %}
    {% call versions.mark_repeats('latest', ids, is_deduplicated) %}{% for name in ('invoice_id', 'other_ids') if name in raw %}, {{ name }}{% endfor %}{% endcall %}
{% else %}
    from latest
{% endif %}
),

spread as not materialized (
{{ spread_invoices(raw) if shape == 'invoices' else shapes['spread_' ~ shape](raw, 12 if amount.startswith('arr') else 1) }}
)

select
    input_row, customer_id, product, currency, line_date, line_end, amount, tax, first_month,
{% if has_usage %}
    -- A usage charge belongs to the months of its period, or to its own month. It stands in for MRR in a
    -- business that bills nothing else.
    coalesce(code = 'usage' and line_date is not null, false) as is_usage,
    if(
        is_usage and {{ 'true' if shape == 'invoices' else 'stop_month is not null' }},
        greatest(stop_month, first_month + to_months(1))::date,
        stop_month
    ) as stop_month,
    {{ "if(is_usage, (amount - tax) / greatest(date_diff('month', first_month, stop_month), 1), local_mrr)" if shape == 'invoices' else 'local_mrr' }} as local_mrr,
    if(is_usage and not exists (from provided where row_code is null and amount > 0 and line_date is not null), null, code) as code
{% else %}
    false as is_usage, stop_month, local_mrr, code
{% endif %}
    {{ ', ' ~ carried | join(', ') if carried }}
from spread
