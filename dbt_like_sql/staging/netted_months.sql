-- The months of customers with credits or discounts. A customer's net is never below zero, and is shared in
-- proportion among the products whose own net is above zero.
-- grain: one row per customer with a negative line, product and month
-- ephemeral: true
{% from 'macros/revenue.sql' import select_line_months, shape_of %}
with credited as (
    select distinct customer_id from {{ ref('revenue_lines') }} where amount < 0 and code is null
),

products as (
    select customer_id, product, month, sum(mrr) as net_mrr, max(input_row) as input_row
    from ({{ select_line_months(ref('priced_lines'), shape_of(columns('raw_revenue'))) }})
    semi join credited using (customer_id)
    group by all
),

cumulated as (
    select
        *,
        greatest(sum(net_mrr) over customer_month, 0) as total,
        sum(greatest(net_mrr, 0)) over customer_month as positive_total,
        sum(greatest(net_mrr, 0)) over (customer_month order by product) as cumulative_mrr,
        -- Rounding the cumulative sum keeps the total exact.
        if(cumulative_mrr = positive_total, total, (total * (cumulative_mrr / positive_total))::decimal(18, 2))
            as cumulative_share
    from products
    window customer_month as (partition by customer_id, month)
)

select
    customer_id,
    product,
    month,
    input_row,
    net_mrr,
    (cumulative_share - lag(cumulative_share, 1, 0) over (partition by customer_id, month order by product))::decimal(18, 2)
        as mrr
from cumulated
