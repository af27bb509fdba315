{# Each macro takes the rows of the relation `rows` of revenue_lines, and sets `row_code` on those that repeat. #}

{# Equal rows are parallel subscriptions, unless an id or the setting shows them to be one line sent twice. #}
{% macro mark_repeats(rows, ids, is_forced) %}
select * replace (
    if(
        coalesce(row_code = 'usage', true) and {{ 'true' if is_forced else 'coalesce(%s) is not null' % ids | join(', ') }}
        and row_number() over (
            partition by {{ (ids + ['customer_id']) | join(', ') }}, product, currency, line_date, line_end, amount, row_code
            {{ caller() }}
            order by input_row
        ) > 1,
        'repeated',
        row_code
    ) as row_code
)
from {{ rows }}
{% endmacro %}

{# Only the latest version of a month's row or an invoice line counts. #}
{% macro keep_latest_version(rows) %}
select * replace (
    if(version < max(version) over (partition by customer_id, version_key), 'superseded', row_code) as row_code
)
from {{ rows }}
{% endmacro %}

{# A version of a period replaces earlier ones from its start. Where versions share a start but differ in amount
   or status, as in a history table, each takes effect on its `version_date`. A draft replaces nothing. #}
{% macro truncate_earlier_versions(rows, has_dates) %}
with dated as (
    select
        *,
        dense_rank() over (partition by customer_id, version_key order by version) as version_rank,
{% if has_dates %}
        min((amount, coalesce(row_code, ''))) over same_start != max((amount, coalesce(row_code, ''))) over same_start
            as has_changes,
        if(has_changes and version > min(version) over same_start, greatest(line_date, version_date), line_date)
            as effective_date,
        has_changes and version < max(version) over same_start as is_continued
{% else %}
        line_date as effective_date,
        false as is_continued
{% endif %}
    from {{ rows }}
    window same_start as (partition by customer_id, version_key, line_date)
),

replaced as (
    select
        *,
        min(least(effective_date, line_end)) filter (coalesce(row_code not in ('void', 'test', 'pending'), true)) over (
            partition by customer_id, version_key order by version_rank range between 1 following and unbounded following
        ) as replaced_on
    from dated
)

select * replace (
    effective_date as line_date,
    if(is_continued, coalesce(replaced_on, line_end), least(line_end, replaced_on)) as line_end,
    if(replaced_on <= effective_date, 'superseded', row_code) as row_code
)
from replaced
{% endmacro %}
