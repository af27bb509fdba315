-- The products a customer pays for at each snapshot, and the order and timing in which they were added.
-- grain: one row per customer and snapshot month
-- key: customer_id, month
-- ephemeral: true
with starts as (
    select customer_id, product, min(month) as start_month from {{ ref('stg_revenue') }} group by all
),

additions as (
    select
        customer_id,
        month,
        count(*) as products_ever,
        min((start_month, product))[2] as first_product,
        max((start_month, product))[2] as latest_product,
        date_diff('month', max(start_month), month) as months_since_product_added
    from {{ ref('snapshot_months') }}
    join starts using (customer_id)
    where start_month <= month
    group by customer_id, month
),

holdings as (
    select
        customer_id,
        month,
        count(*) as product_count,
        max((mrr, product))[2] as main_product,
        max(mrr) / sum(mrr) as main_product_share,
        array_to_string(list_sort(list(product)), ' + ') as product_mix
    from {{ ref('stg_revenue') }}
    semi join {{ ref('snapshot_months') }} using (customer_id, month)
    group by all
)

select
    customer_id,
    month,
    product_count::float as product_count,
    (products_ever - product_count)::float as products_dropped,
    main_product_share::float as main_product_share,
    months_since_product_added::float as months_since_product_added,
    first_product,
    latest_product,
    main_product,
    product_mix
from holdings
join additions using (customer_id, month)
