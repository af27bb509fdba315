-- The users' attributes at training snapshots, with each customer's outcome at the end of the data.
-- It reads past the as-of month, but serves only to exclude features.
-- grain: one row per customer and snapshot month
-- key: customer_id, month
-- ephemeral: true
with training as (
    select customer_id, month
    from {{ ref('snapshots') }}
    where sample = 'train'
    -- A run time budget: this many customers give the leakage tests enough power.
    qualify dense_rank() over (order by hash(customer_id), customer_id) <= 10000
),

outcomes as (
    select
        customer_id,
        max(month) as last_paid,
        date_diff('month', min(month), max(month)) + 1 as lifetime_months,
        date_diff('month', min(month), max(last_month)) + 1 as possible_months,
        sum(mrr)::double as lifetime_revenue,
        coalesce(sum(mrr) filter (month = last_month), 0)::double as mrr_today,
        max(month) filter (month <= as_of_month) as last_paid_by_as_of,
        not bool_or(month = as_of_month) as gone_at_as_of
    from {{ ref('stg_revenue') }}
    semi join training using (customer_id)
    cross join {{ ref('calendar') }}
    group by all
),

-- A licence attribute that leaks today's MRR correlates with the products held at both dates.
retained_products as (
    select customer_id, past.month, avg(past.mrr) as product_mrr, avg(today.mrr) as product_mrr_today
    from {{ ref('stg_revenue') }} as past
    semi join training using (customer_id, month)
    join {{ ref('stg_revenue') }} as today using (customer_id, product)
    where today.month = (select last_month from {{ ref('calendar') }})
    group by all
)

select
    customer_id,
    month,
    mrr::double as mrr,
    mrr_today,
    product_mrr,
    product_mrr_today,
    lifetime_revenue,
    lifetime_months,
    possible_months,
    gone_at_as_of,
    date_diff('month', month, last_paid) + (mrr_today = 0)::integer as months_at_risk,
    date_diff('month', month, last_paid_by_as_of) + gone_at_as_of::integer as months_at_risk_by_as_of,
    if(firmographics.customer_id is null, null, 'listed') as firmographic_features,
    if(license.customer_id is null, null, 'listed') as license_features,
    if(usage.customer_id is null, null, 'listed') as usage_features
{% for name in columns('firmographic_features') | list + columns('license_features') | list if ':' in name %}
    , {{ name | name }}
{% endfor %}
from training
join {{ ref('snapshot_months') }} using (customer_id, month)
join outcomes using (customer_id)
left join retained_products using (customer_id, month)
left join {{ ref('firmographic_features') }} as firmographics using (customer_id, month)
left join {{ ref('license_features') }} as license using (customer_id, month)
left join {{ ref('usage_features') }} as usage using (customer_id, month)
