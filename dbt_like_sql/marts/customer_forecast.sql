-- Each paying customer's MRR and probability of paying over the next 24 months, in order of customer_id.
-- grain: one row per customer and month
-- materialized: view
{% set months = 24 %}
select
    customer_id,
    ((select as_of_month from {{ ref('calendar') }}) + to_months(months_ahead::integer))::date as month,
    round(committed_mrr, 2) as committed_mrr,
    round(expected_mrr, 2) as expected_mrr,
    round(active_probability, 4) as active_probability
from (
    select
        customer_id,
        unnest(generate_series(1, least(len(expected_mrr), {{ months }}))) as months_ahead,
    {% for path in ('committed_mrr', 'expected_mrr', 'active_probability') %}
        unnest({{ path }}[:{{ months }}]) as {{ path }},
    {% endfor %}
    from {{ ref('customer_forecasts') }}
)
