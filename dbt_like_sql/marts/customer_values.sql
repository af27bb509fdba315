-- Each paying customer's values, contract and segment, with the error terms that the ranges of totals need.
-- `family_variance_factor` is its own variance and its covariance with its family, over its own variance.
-- grain: one row per customer with MRR above zero in the as-of month
-- key: customer_id
-- ephemeral: true
{% from 'macros/segments.sql' import value_segment with context %}
with paying as (
    select
        customer_id,
        month as as_of_month,
        mrr::double as mrr,
        revenue_to_date::double as revenue_to_date,
        coalesce(contract_status, 'month_to_month') as contract_status,
        if(contract_status != 'month_to_month', month + to_months(months_to_renewal - 1), null)::date as contract_end_month,
        case
            when contract_status = 'notice_given' then null
            when contract_end_month is not null then contract_end_month + to_months(1)
            else month + to_months(license_months_to_renewal::integer)
        end::date as next_renewal_month
    from {{ ref('snapshot_months') }}
    join {{ ref('customers') }} using (customer_id)
    left join {{ ref('contract_schedules') }} using (customer_id, month)
    left join {{ ref('license_features') }} using (customer_id, month)
    where month = (select as_of_month from {{ ref('calendar') }})
),

forecasts as (
    select
        customer_id,
        round(columns('^(clv|committed_value|revenue_next_12m).*'), 2) as "\0",
        round(churn_probability, 4) as churn_probability,
        round(renewal_probability, 4) as renewal_probability,
        model_segment
    from {{ ref('customer_forecasts') }}
)

select
    paying.*,
    short_horizon_months,
    horizon_months,
    forecasts.* exclude (customer_id),
    round(clv - clv_p05, 2) as downside,
    {{ value_segment('clv', 'clv_p05', 'clv_p50', 'clv_p95') }} as value_segment,
    coalesce(parent_id, customer_id) as parent_id,
    1 + family_correlation * (
        (sum(clv_sd::decimal(38, 2)) over (partition by coalesce(parent_id, customer_id)) - clv_sd) / greatest(clv_sd, 0.01)
    ) as family_variance_factor
from paying
join forecasts using (customer_id)
left join {{ ref('ultimate_parents') }} using (customer_id)
cross join (select family_correlation from {{ ref('model_facts') }})
cross join (select short_horizon_months, horizon_months from {{ ref('origins') }} where purpose = 'forecast')
