-- How MRR moved from each month's opening to its close, customer by customer. Losses are negative, so a row adds up.
-- grain: one row per month, through the as-of month
-- key: month
with changes as (
    select month, mrr, lag(mrr) over (partition by customer_id order by month) as previous_mrr
    from {{ ref('customer_months') }}
),

movements as (
    select
        month,
{% for column, amount, condition in [
    ('opening_mrr', 'previous_mrr', 'true'),
    ('new_mrr', 'mrr', 'previous_mrr is null'),
    ('expansion_mrr', 'mrr - previous_mrr', 'previous_mrr > 0 and mrr > previous_mrr'),
    ('contraction_mrr', 'mrr - previous_mrr', 'mrr > 0 and mrr < previous_mrr'),
    ('churned_mrr', '-previous_mrr', 'mrr = 0'),
    ('reactivation_mrr', 'mrr', 'previous_mrr = 0'),
    ('closing_mrr', 'mrr', 'true'),
] %}
        coalesce(sum({{ amount }}) filter ({{ condition }}), 0)::decimal(18, 2) as {{ column }},
{% endfor %}
        count(*) filter (mrr > 0) as customers
    from changes
    group by month
)

select
    *,
    (opening_mrr + expansion_mrr + contraction_mrr + churned_mrr) / nullif(opening_mrr, 0) as net_retention,
    (opening_mrr + contraction_mrr + churned_mrr) / nullif(opening_mrr, 0) as gross_retention
from movements
order by month
