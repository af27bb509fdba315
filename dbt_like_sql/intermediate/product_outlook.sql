-- How each product on sale was retained and adopted after past snapshots a year apart, within T′ and in the months after it.
-- `retention` is its later value per unit of its own value, and `adoption` its later value per unit of all value among
-- customers who did not hold it. Both are relative to the whole base, so they only split a forecast.
-- grain: one row per product with revenue in the as-of month
-- key: product
-- group: marts
-- ephemeral: true
{% from 'macros/margin.sql' import margin with context %}
{% set max_customers = 20000 %}
{% set prior_customers = 20 %}
with revenue as (
    select customer_id, product, date_diff('month', month, as_of_month) as months_ago, mrr * {{ margin() }} as value
    from {{ ref('stg_revenue') }}, {{ ref('calendar') }}
    where months_ago >= 0
        and hash(customer_id) % (select count(*) // {{ max_customers }} + 1 from {{ ref('customers') }})::ubigint = 0
),

holdings as (
    select *, sum(value) over (partition by customer_id, months_ago) as customer_value
    from revenue
    where months_ago > 0 and (months_ago % 12 = 0 or months_ago = (select max(months_ago) from revenue))
),

snapshots as (
    select distinct customer_id, months_ago, customer_value from holdings
),

later as (
    select
        revenue.product,
        snapshots.months_ago - revenue.months_ago as lag,
        sum(if(holdings.value is null, 0, revenue.value)) as from_held,
        sum(revenue.value) - from_held as from_new
    from snapshots
    join revenue on revenue.customer_id = snapshots.customer_id and revenue.months_ago < snapshots.months_ago
    left join holdings
        on holdings.customer_id = snapshots.customer_id and holdings.months_ago = snapshots.months_ago
        and holdings.product = revenue.product
    group by all
),

bases as (
    select product, months_ago, sum(value) as held, sum(customer_value) as holders_value, count(*) as holders
    from holdings
    group by all
),

-- Months further ahead than history shows behave like the furthest that it does.
lags as (
    select
        least(months_ahead, (select max(lag) from later)) as lag,
        months_ahead <= (select short_horizon_months from {{ ref('origins') }} where purpose = 'forecast') as is_short,
        value::decimal(18, 2) as weight
    from {{ ref('forecast_path') }}
),

totals as (
    select lag, retained_total / base as overall_rate, (retained_total + new_total) / base as net_rate, base
    from (select lag, sum(from_held) as retained_total, sum(from_new) as new_total from later group by all)
    join (select lag, sum(held) as base from bases join (select distinct lag from later) on months_ago >= lag group by all)
        using (lag)
),

rates as (
    select
        product,
        lag,
        coalesce(any_value(from_held) / nullif(sum(held), 0), 0) as product_rate,
        coalesce(max(holders), 0) / (coalesce(max(holders), 0) + {{ prior_customers }}) as shrinkage_factor,
        (shrinkage_factor * product_rate + (1 - shrinkage_factor) * overall_rate) / net_rate as retention,
        any_value(from_new) / nullif(base - coalesce(sum(holders_value), 0), 0) / net_rate as adoption
    from (select distinct product from {{ ref('stg_revenue') }}, {{ ref('calendar') }} where month = as_of_month)
    left join totals on true
    left join later using (product, lag)
    left join (select bases.*, lag from bases join totals on months_ago >= lag) using (product, lag)
    group by product, lag, overall_rate, net_rate, base
)

select
    product,
{% for part, months in (('short', 'is_short'), ('later', 'not is_short')) %}
    {% for rate, minimum in (('retention', 0.001), ('adoption', 0)) %}
    greatest(
        sum((weight * {{ rate }})::decimal(38, 6)) filter ({{ months }}) / nullif(sum(weight) filter ({{ months }}), 0),
        {{ minimum }}
    )::decimal(18, 6) as {{ rate }}_{{ part }},
    {% endfor %}
{% endfor %}
from rates
left join lags using (lag)
group by product
