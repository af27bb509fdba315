-- The latest published forecast of every as-of month, with its settings. The one that a rerun replaces moves to
-- clv_history_superseded.
-- grain: one row per as-of month and customer
-- key: as_of_month, customer_id
from {{ source('last_published') }}.clv_history
anti join {{ ref('calendar') }} using (as_of_month)
union all by name
select
    as_of_month,
    customer_id,
    mrr,
    short_horizon_months,
    horizon_months,
{% for value in ('clv_short', 'clv') %}
    {{ value }}, {{ value }}_p05, {{ value }}_p50, {{ value }}_p95,
{% endfor %}
    value_segment,
    churn_probability,
    committed_value,
    contract_status,
    contract_end_month,
    json_merge_patch(
        {{ var('recorded_settings') | literal }},
        (
            select json_object('short_horizon', short_horizon_months, 'horizon', horizon_months)
            from {{ ref('customer_clv') }}
            limit 1
        )
    )::varchar as settings
from {{ ref('customer_clv') }}
order by as_of_month, customer_id
