-- Why each customer's value changed from one forecast to the next. A change of MRR is valued at the earlier value per
-- unit of MRR, and `settings` is the later value less the same under the earlier settings. Parts are whole cents.
-- grain: one row per as-of month after the first, and customer in either forecast
-- materialized: view
-- ephemeral: true
with forecasts as not materialized (
    select as_of_month, customer_id, mrr, clv::decimal(28, 2) as clv, contract_status, contract_end_month
    from {{ ref('clv_history') }}
),

earlier as (
    select steps.as_of_month, forecasts.* exclude (as_of_month)
    from {{ ref('forecast_steps') }} as steps
    join forecasts on forecasts.as_of_month = steps.previous_month
),

margin_changes as (
    select
        as_of_month,
        customer_id,
        sum(mrr * coalesce(earlier_margins[product], 1)::decimal(7, 6))
            / sum(mrr * coalesce(later_margins[product], 1)::decimal(7, 6)) as margin_ratio
    from {{ ref('forecast_steps') }}
    join {{ ref('stg_revenue') }} on month = as_of_month
    where earlier_margins != later_margins
    group by all
)

select
    as_of_month,
    previous_month,
    customer_id,
    earlier.mrr as previous_mrr,
    later.mrr,
    later.contract_status,
    -- The end of a month-to-month contract moves every month, and a renewed term that starts was already known.
    (earlier.contract_status = 'notice_given') != (later.contract_status = 'notice_given')
        or earlier.contract_end_month is distinct from later.contract_end_month
        and (earlier.contract_status != 'month_to_month' or later.contract_status != 'month_to_month')
        and earlier.contract_status is not null as is_contract_changed,
    coalesce(earlier.clv, 0) as opening,
    if(earlier.clv is null, later.clv, 0) as new,
    if(later.clv is null, -earlier.clv, 0) as churned,
    coalesce(earlier.clv * (later.mrr / earlier.mrr - 1), 0)::decimal(28, 2) as mrr_change,
    if(earlier.clv is null or later.clv is null, 0, later.clv * (1 - restatement * coalesce(margin_ratio, 1)))
        ::decimal(28, 2) as settings,
    coalesce(later.clv, 0) as closing,
    closing - opening - new - churned - mrr_change - settings as outlook
from earlier
full join forecasts as later using (as_of_month, customer_id)
join {{ ref('forecast_steps') }} using (as_of_month)
left join margin_changes using (as_of_month, customer_id)
