-- The customer-months that models learn from, are tested on or score. Large samples are thinned by priority
-- sampling, which keeps the large accounts and gives each row the weight that leaves totals unbiased. Priorities
-- are a hash of the customer and month, so that a retrained model sees the same rows again.
-- grain: one row per sample, customer and month
-- key: sample, customer_id, month
{% set max_training_rows, max_other_rows = 60000, 15000 %}
with paying as not materialized (
    select customer_id, month, tenure_months, mrr from {{ ref('customer_months') }} where mrr > 0
),

months as (
    select month, avg(mrr) as mean_mrr from paying group by all
),

-- `observed_until` is the last month that a sample's labels may read.
sample_months as (
    select 'train' as sample, origin_month as observed_until, months.*
    from {{ ref('origins') }}, months
    where purpose = 'forecast' and month >= training_start_month
        and date_diff('month', month, origin_month) between 1 and greatest(96, horizon_months + 12)
    union all
    select purpose || '_test', as_of_month, months.*
    from {{ ref('origins') }}, {{ ref('calendar') }}, months
    where purpose != 'forecast' and month = origin_month
    union all
    select 'acquisition', origin_month, months.*
    from {{ ref('origins') }}, {{ ref('calendar') }}, months
    where purpose = 'forecast' and month > is_censored_until and month >= training_start_month
),

candidates as not materialized (
    select
        sample,
        customer_id,
        month,
        observed_until,
        1 + mrr / mean_mrr as size,
        size / ((hash(customer_id, month, 0) >> 11) + 1) * 2 ** 53 as priority
    from paying
    join sample_months using (month)
    where {{ var('training') }} and (sample != 'acquisition' or tenure_months = 1)
),

ranked as (
    select unnest(rows, recursive := true), sample, coalesce(rows[max_rows + 1].priority, 0) as threshold
    from (
        select
            sample,
            if(sample = 'train', {{ max_training_rows }}, {{ max_other_rows }}) as max_rows,
            max_by(struct_pack(customer_id, month, observed_until, size, priority), priority, {{ max_training_rows + 1 }})
                as rows
        from candidates
        group by sample
    )
),

sampled as (
    select sample, customer_id, month, observed_until, greatest(1, threshold / size) as weight
    from ranked
    where priority > threshold
)

from sampled
union all
select 'backtest_train', customer_id, month, origin_month, weight
from sampled, {{ ref('origins') }}
where sample = 'train' and purpose = 'backtest' and month < origin_month
union all
select 'score', customer_id, month, month, 1
from paying
where month = (select as_of_month from {{ ref('calendar') }})
