-- The share of each paying customer's forecast that belongs to each segment of revenue_forecast. A key is a
-- segment_id of segment_ids, or the negative rank of a product.
-- grain: one row per paying customer
-- materialized: view
-- ephemeral: true
with holdings as (
    select
        customer_id,
        -dense_rank() over (order by product) as segment_key,
        mrr / sum(mrr) over (partition by customer_id) as share
    from {{ ref('stg_revenue') }}
    where month = (select as_of_month from {{ ref('calendar') }})
),

products as (
    select customer_id, list({segment_key: segment_key, share: share}) as segments from holdings group by all
)

select
    customer_id,
    family_variance_factor,
    products.segments || [{segment_key: segment_id::bigint, share: 1::double} for segment_id in segment_ids] as segments
from {{ ref('customer_values') }}
join products using (customer_id)
join {{ ref('customer_profiles') }} using (customer_id)
join {{ ref('profile_segments') }} using (profile_id)
