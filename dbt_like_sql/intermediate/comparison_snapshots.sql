-- The two single snapshots of the model comparison, with each customer's monthly values so far: the
-- backtest's test set, and up to 60,000 customers of one test window earlier, for the paper's baseline.
-- grain: one row per sample and customer
-- key: sample, customer_id
-- group: comparison
-- ephemeral: true
with training as (
    select 'backtest_train' as sample, customer_id, month, origin_month as observed_until, 1::double as weight
    from {{ ref('customer_months') }}, {{ ref('origins') }}
    where purpose = 'backtest' and mrr > 0 and month = origin_month - to_months(short_horizon_months)
    order by hash(customer_id, {{ var('seed') }}), customer_id
    limit 60000
),

selected as (
    from training
    union all by name
    from {{ ref('snapshots') }} where sample = 'backtest_test'
)

select selected.*, list(past.monthly_value order by past.month) as history
from selected
join {{ ref('customer_months') }} as past using (customer_id)
where past.month <= selected.month
group by all
