-- For every usage measure: its level, its trend, and its ratio to MRR and to the first measure. A month that
-- the usage table covers for no one is missing, not zero.
-- grain: one row per customer and snapshot month with usage in the last 15 months
-- key: customer_id, month
-- partitioned: stg_usage, snapshot_months
-- ephemeral: true
{% from 'macros/change.sql' import change %}
{% set measures = columns('stg_usage') | reject('in', ('customer_id', 'month')) | list %}
{% set windows = {'month': (0, 0), 'quarter': (0, 2), 'before': (3, 5), 'year': (0, 11), 'last_year': (12, 14)} %}
with covered_months as (
    select
        snapshot.month,
        snapshot.tenure_months
    {% for window, (first, last) in windows.items() %}
        , nullif(count_if(
            date_diff('month', months.month, snapshot.month) between {{ first }} and least({{ last }}, tenure_months - 1)
        ), 0) as months_{{ window }}
    {% endfor %}
    from (select distinct month, tenure_months from {{ ref('snapshot_months') }}) as snapshot, {{ ref('usage_months') }} as months
    group by all
),

snapshots as (
    select *, (month - to_months(least(14, tenure_months - 1)))::date as window_start from {{ ref('snapshot_months') }}
)

{# A few measures at a time, because DuckDB cannot spill an aggregate whose rows are very wide. #}
{% set batches = measures | batch(10) | list or [[]] %}
{% for batch in batches %}
, batch_{{ loop.index }} as materialized (
    with totals as (
        select
            snapshot.customer_id,
            snapshot.month
        {% for window, (first, last) in windows.items() %}
            {% set is_in_window %}date_diff('month', usage.month, snapshot.month) between {{ first }} and {{ last }}{% endset %}
            , count_if({{ is_in_window }}) as rows_{{ window }}
            {% for measure in batch %}
            , sum(if({{ is_in_window }}, usage.{{ measure | name }}, null)) as {{ window }}_{{ loop.index }}
            {% endfor %}
            {% if batch and window == 'quarter' %}
            , sum(if({{ is_in_window }}, usage.{{ measures[0] | name }}, null)) as first_measure
            {% endif %}
        {% endfor %}
        from snapshots as snapshot
        join {{ ref('stg_usage') }} as usage
            on usage.customer_id = snapshot.customer_id and usage.month between snapshot.window_start and snapshot.month
        group by snapshot.customer_id, snapshot.month
    ),

    means as (
        select
            customer_id,
            month,
            mrr
            {{ ', first_measure / months_quarter as first_measure' if batch }}
        {% for window in windows %}
            {% for n in range(1, batch | length + 1) %}
            , if(rows_{{ window }} = 0, 0, {{ window }}_{{ n }}) / months_{{ window }} as {{ window }}_{{ n }}
            {% endfor %}
        {% endfor %}
        from totals
        join snapshots using (customer_id, month)
        join covered_months using (month, tenure_months)
    )

    select
        customer_id,
        month
    {% for measure in batch %}
        {% set n, prefix = loop.index, 'usage:' ~ measure %}
        , quarter_{{ n }}::float as {{ (prefix ~ ':level') | name }}
        , {{ change('month_%d' % n, 'quarter_%d' % n) }} as {{ (prefix ~ ':growth_last_1m') | name }}
        , {{ change('quarter_%d' % n, 'before_%d' % n) }} as {{ (prefix ~ ':growth_last_3m') | name }}
        , {{ change('quarter_%d' % n, 'year_%d' % n) }} as {{ (prefix ~ ':growth_last_12m') | name }}
        , {{ change('quarter_%d' % n, 'last_year_%d' % n) }} as {{ (prefix ~ ':growth_on_last_year') | name }}
        , (quarter_{{ n }} / mrr)::float as {{ (prefix ~ ':per_mrr') | name }}
        {% if measure != measures[0] %}
        , (quarter_{{ n }} / nullif(first_measure, 0))::float as {{ (prefix ~ ':per_first_measure') | name }}
        {% endif %}
    {% endfor %}
    from means
)
{% endfor %}

from batch_1
{% for n in range(2, batches | length + 1) %}
join batch_{{ n }} using (customer_id, month)
{% endfor %}
