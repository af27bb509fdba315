-- How each input was read, and how many of its customer ids have revenue.
-- grain: one row per input table that was given
-- key: input
{% from 'macros/ingest_metadata.sql' import select_ingest_metadata %}
{% from 'macros/customer_ids.sql' import align_customer_ids %}
{% set inputs = [
    ('revenue', source('raw_revenue')),
    ('usage', source('raw_usage')),
    ('licenses', source('raw_licenses')),
    ('firmographics', source('raw_firmographics')),
    ('marketing', source('raw_marketing')),
    ('fx_rates', source('raw_fx_rates')),
] %}
with counts as (
{% for input, table in inputs %}
    select {{ loop.index }} as position, '{{ input }}' as input, (select count(*) from {{ table }}) as rows,
    {% if input in ('marketing', 'fx_rates') %}
        null as ids, null as ids_matched
    {% else %}
        count(customer_id) as ids,
        count(*) filter (customer_id in (select customer_id from {{ ref('revenue_histories') }})) as ids_matched
    from {{ align_customer_ids('(select distinct customer_id from %s)' % table, ref('salesforce_ids')) }}
    {% endif %}
    {{ 'union all' if not loop.last }}
{% endfor %}
)

select
    input,
{% for name in ('source', 'shape', 'export', 'columns', 'date_format', 'decimal_mark') %}
    metadata ->> '{{ name }}' as "{{ name }}",
{% endfor %}
    rows,
    ids,
    ids_matched,
    metadata ->> 'ignored_columns' as ignored_columns
from counts
join {{ select_ingest_metadata() }} using (input)
order by position
