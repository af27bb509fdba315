-- Each product's part of a customer's value, as in license_clv, and its share of that value and of MRR.
-- grain: one row per row of license_clv
-- materialized: view
-- ephemeral: true
select
    customer_id,
    product,
    is_held,
    mrr,
    clv,
    mrr / sum(mrr::decimal(18, 2)) over customer as mrr_share,
    coalesce(clv / nullif(sum(clv::decimal(18, 2)) over customer, 0), mrr_share) as clv_share
from {{ ref('license_clv') }}
window customer as (partition by customer_id)
