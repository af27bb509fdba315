-- The rows that the linear models fit: snapshots with a complete T′ label, thinned by their weights so that
-- every customer-month is equally likely and no weight is needed.
-- grain: one row per sample, customer and month
-- key: sample, customer_id, month
-- ephemeral: true
with complete as (
    select sample, customer_id, month, weight, value_short
    from {{ ref('customer_labels') }}
    where value_short is not null
),

-- Drivers use one month for all customers. Each customer's own last snapshot would select on churn.
latest as (
    select complete.*
    from complete
    join {{ ref('origins') }} on purpose = 'forecast' and month = origin_month - to_months(short_horizon_months)
    where sample in ('train', 'backtest_test')
    qualify rank() over (order by sample = 'train') = 1
),

candidates as (
    from complete where sample in ('train', 'backtest_train')
    union all
    select * replace ('drivers' as sample) from latest
),

sampled as (
    select *, (hash(hash(customer_id, month, {{ var('seed') }})) >> 11) / 2 ** 53 / weight as priority
    from candidates
    qualify priority * max(weight) over (partition by sample) <= 1
)

select sample, customer_id, month, value_short
from sampled
qualify row_number() over (partition by sample order by priority, customer_id, month) <= 8000
