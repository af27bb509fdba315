-- MRR and paying customers, and what is left of those of 12 months before. Gross MRR caps each customer at its MRR of
-- then. A row is for a profile, which follows customers' totals, or for a product, which follows that product alone.
-- grain: partial sums by month and either profile or product
-- group: marts
-- partitioned: stg_revenue, customer_months, customer_profiles
-- ephemeral: true
{% set last_month %}(select as_of_month from {{ ref('calendar') }}){% endset %}
{# Rows of `actuals`, which holds MRR above zero by `key` and month, and again those that had MRR 12 months before. #}
{% macro compare_with_year_before(actuals, key) %}
select {{ key }}, month, 1 as customers, mrr, 0 as retained_customers, 0 as net_mrr, 0 as gross_mrr
from {{ actuals }}
where month <= {{ last_month }}
union all
select {{ key }}, month, 0, 0, 1, mrr, least(mrr, opening_mrr)
from {{ actuals }}
join (
    select {{ key }}, (month + to_months(12))::date as month, mrr as opening_mrr
    from {{ actuals }} as earlier
    where earlier.month <= {{ last_month }} - to_months(12)
) using ({{ key }}, month)
{% endmacro %}
{% set sums %}
sum(columns('customers$'))::bigint, sum(columns('mrr$'))::decimal(18, 2)
{% endset %}
with paying as not materialized (
    select customer_id, month, mrr from {{ ref('customer_months') }} where mrr > 0
)

select profile_id, month, {{ sums }}
from ({{ compare_with_year_before('paying', 'customer_id') }})
join {{ ref('customer_profiles') }} using (customer_id)
group by all
union all by name
select product, month, {{ sums }}
from ({{ compare_with_year_before(ref('stg_revenue'), 'customer_id, product') }})
group by all
