-- Each customer's value, split over the products it holds and those it may add. Its additions in cross_sell are
-- named, and weighted by its own probability against the base rate. The rest share one row.
-- grain: one row per paying customer and product
-- group: planning
-- key: customer_id, product, is_held
{% from 'macros/margin.sql' import margin with context %}
{% set parts = ('short', 'later') %}
with held as (
    select customer_id, outlook.*, mrr, (mrr * {{ margin() }})::decimal(38, 8) as value
    from {{ ref('stg_revenue') }}
    join {{ ref('product_outlook') }} as outlook using (product)
    where month = (select as_of_month from {{ ref('calendar') }})
),

likeliest as (
    select customer_id, outlook.*, (probability / base_rate)::decimal(18, 6) as lift
    from {{ source('cross_sell_scores') }}
    join {{ ref('product_outlook') }} as outlook using (product)
),

additions as (
    select
        customer_id,
        product,
    {% for part in parts %}
        (adoption_{{ part }} * lift)::decimal(18, 6) as adoption_{{ part }},
    {% endfor %}
    from likeliest
    union all
    select
        customer_id,
        '(other products)',
    {% for part in parts %}
        ((select sum(adoption_{{ part }}) from {{ ref('product_outlook') }}) - sum(adoption_{{ part }}))::decimal(18, 6),
    {% endfor %}
    from (from held union all by name from likeliest)
    group by customer_id
),

weights as (
    select customer_id, product, true as is_held, mrr, value * retention_short as short, value * retention_later as later
    from held
    union all
    select customer_id, product, false, 0, value * adoption_short as short, value * adoption_later as later
    from additions
    join (select customer_id, sum(value) as value from held group by all) using (customer_id)
    where short + later > 0
),

-- Rounding running totals, not each share, makes the cents add up. Splitting the months after T′ on their own
-- keeps clv at or above clv_short.
shares as (
    select
        customer_id,
        product,
        is_held,
        weights.mrr,
    {% for part, total in (('short', 'clv_short'), ('later', '(clv - clv_short)')) %}
        round({{ total }} * (sum({{ part }}) over cumulative / sum({{ part }}) over customer), 2)
            - round({{ total }} * ((sum({{ part }}) over cumulative - {{ part }}) / sum({{ part }}) over customer), 2)
            as {{ part }}_value,
    {% endfor %}
    from weights
    join (select customer_id, clv_short, clv from {{ ref('customer_clv') }}) using (customer_id)
    window
        customer as (partition by customer_id order by is_held, product rows between unbounded preceding and unbounded following),
        cumulative as (partition by customer_id order by is_held, product rows unbounded preceding)
)

select
    customer_id,
    product,
    is_held,
    mrr::double as mrr,
    round(short_value, 2) as clv_short,
    round(short_value + later_value, 2) as clv
from shares
order by customer_id, is_held desc, product
