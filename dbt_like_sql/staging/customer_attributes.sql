-- The user's firmographic columns as they stood in the as-of month, for outputs and never for models. A column
-- whose name collides with an output column or a built-in cut gets the prefix `crm_`.
-- grain: one row per customer who has ever paid
-- key: customer_id
-- ephemeral: true
{% set reserved = (
    'all product name as_of_month mrr arr revenue_to_date short_horizon_months horizon_months committed_value downside '
    'value_segment model_segment churn_probability contract_status contract_end_month next_renewal_month reasons '
    'risk_reasons renewal_month renewal_probability arr_at_risk'
).split() %}
{% set attributes = columns('stg_customer_attributes') | reject('in', ('customer_id', 'valid_from')) | list %}
{% set taken = attributes | map('lower') | list %}
{% macro add_prefix(column) -%}
    {% set candidate = 'crm_' ~ column %}
    {{- add_prefix(candidate) if candidate | lower in taken else taken.append(candidate | lower) or candidate -}}
{% endmacro %}
with customers as (
    select distinct customer_id from {{ ref('stg_revenue') }} where month <= (select as_of_month from {{ ref('calendar') }})
),

latest as (
    select customer_id, max(valid_from) as valid_from
    from {{ ref('stg_customer_attributes') }}
    where coalesce(valid_from <= (select last_day(as_of_month) from {{ ref('calendar') }}), true)
    group by all
)

select
    customers.customer_id
{# pandas writes its row index under these names. #}
{% for column in attributes if not column.startswith(('__index_level_', 'Unnamed: ')) %}
    {% set collides = column | lower in reserved or column.lower().startswith('clv') %}
    , attributes.{{ column | name }} as {{ (add_prefix(column) if collides else column) | name }}
{% endfor %}
from customers
left join latest on latest.customer_id = customers.customer_id
left join {{ ref('stg_customer_attributes') }} as attributes
    on attributes.customer_id = latest.customer_id and attributes.valid_from is not distinct from latest.valid_from
