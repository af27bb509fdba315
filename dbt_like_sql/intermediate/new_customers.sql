-- Customers won during the history, with the largest product of their first month and the attributes that marketing
-- segments may name. Those who may have been customers before the data begins are left out.
-- grain: one row per customer
-- materialized: view
-- ephemeral: true
{% set license_columns = columns('stg_licenses').items() | selectattr(1, 'eq', 'VARCHAR') | map('first')
    | reject('in', ('customer_id', 'product')) | list %}
with first_purchases as (
    select customer_id, first_month, min((-mrr, product))[2] as "revenue:product"
    from {{ ref('customers') }}
    join (select customer_id, month as first_month, product, mrr from {{ ref('stg_revenue') }}) using (customer_id, first_month)
    where first_month > (select is_censored_until from {{ ref('calendar') }})
    group by all
),

first_licenses as (
    select
        customer_id
    {% for column in license_columns %}
        , min((start_date, {{ column | name }}))[2] as {{ ('license:' ~ column) | name }}
    {% endfor %}
    from {{ ref('stg_licenses') }}
    group by customer_id
)

select
    first_purchases.*
{% for column in license_columns %}
    , first_licenses.{{ ('license:' ~ column) | name }}
{% endfor %}
{% for column in columns('customer_attributes') if column != 'customer_id' %}
    , attributes.{{ column | name }}::varchar as {{ ('firmographics:' ~ column) | name }}
{% endfor %}
from first_purchases
left join first_licenses using (customer_id)
join {{ ref('customer_attributes') }} as attributes using (customer_id)
