-- Dated lines of MRR and licences, future-dated ones included. A credit has negative MRR, so the lines in force
-- in a month add up to its MRR. No as-of filter applies: signed_date and notice_date say what was known when.
-- grain: one row per period line, recurring invoice line or licence
{% from 'macros/revenue.sql' import shape_of, month_of, stop_month %}
{% from 'macros/customer_ids.sql' import align_customer_ids %}
{% set raw = columns('raw_revenue') %}
{% set shape = shape_of(raw) %}
select
    'license' as source,
    customer_id,
    coalesce(product, 'all') as product,
    start_date,
    end_date,
    {{ month_of('start_date') }} as first_month,
    {{ stop_month('start_date', 'end_date') }} as stop_month,
    null::decimal(18, 2) as mrr,
    term_months,
    null::double as billing_months,
    signed_date,
    notice_date,
    false as is_non_renewing
from {{ align_customer_ids(source('raw_licenses'), ref('salesforce_ids')) }}
where customer_id is not null and start_date is not null
{% if shape in ('periods', 'invoices') %}

union all by name
select
    '{{ shape[:-1] }}' as source,
    customer_id,
    product,
    line_date as start_date,
    line_end as end_date,
    first_month,
    stop_month,
    mrr,
    {% for name in ('term_months', 'signed_date', 'notice_date') if name in raw %}
    {{ name }},
    {% endfor %}
    {% if 'interval' in raw %}
    "interval" as billing_months,
    {% elif shape == 'invoices' %}
    date_diff('month', first_month, stop_month) as billing_months,
    {% elif 'billing_months' in raw %}
    billing_months,
    {% endif %}
    {{ 'is_non_renewing' if 'is_non_renewing' in raw else 'false' }} as is_non_renewing
from {{ ref('priced_lines') }}
where code is null and not is_usage
{% endif %}
