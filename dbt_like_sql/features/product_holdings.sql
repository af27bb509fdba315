-- The products that a customer holds or has dropped at each snapshot, and those it adds in the window after it. The
-- window is 12 months, or less where history could not hold one window to train on and another to test on.
-- grain: one row per customer and snapshot month with a complete window, and per customer in the as-of month
-- key: customer_id, month
-- ephemeral: true
with history as (
    select as_of_month, greatest(1, least(12, date_diff('month', first_month, as_of_month) // 2))::integer as window_months
    from {{ ref('calendar') }}
),

sampled as (
    select customer_id, month, weight, window_months, date_diff('month', month, as_of_month) as age_months
    from {{ ref('snapshots') }}, history
    where (sample = 'score' or sample = 'train' and age_months >= window_months)
        and (select min(product) != max(product) from {{ ref('stg_revenue') }})
),

by_product as (
    select
        sampled.*,
        product,
        bool_or(revenue.month = sampled.month) as is_held,
        bool_or(revenue.month < sampled.month) as was_held,
        arg_min(mrr, revenue.month) filter (revenue.month > sampled.month) as next_mrr
    from sampled
    join {{ ref('stg_revenue') }} as revenue using (customer_id)
    where date_diff('month', sampled.month, revenue.month) <= least(window_months, age_months)
    group by all
)

select
    customer_id,
    month,
    weight,
    window_months,
    age_months,
    list(
        {
            'product': product,
            'is_held': is_held,
            'was_held': was_held,
            'added_mrr': if(is_held, 0, coalesce(next_mrr, 0))::double
        }
        order by product
    ) as holdings
from by_product
group by all
