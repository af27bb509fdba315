-- What each paying customer is worth, how sure that is, and why, followed by the user's own columns.
-- grain: one row per customer with MRR above zero in the as-of month
-- key: customer_id
{% from 'macros/attributes.sql' import attribute_columns %}
with notices as (
    select
        customer_id,
        case
            when customer_values.contract_status = 'notice_given'
                then 'Notice given: ends after ' || strftime(contract_end_month, '%Y-%m')
            when notice_share >= 0.005 then format('Notice given on {:.0f}% of MRR', 100 * least(notice_share, 1))
        end as notice,
        customer_values.contract_status = 'notice_given' as is_ending
    from {{ ref('customer_values') }} as customer_values
    join (select customer_id, month as as_of_month, notice_share from {{ ref('contract_schedules') }})
        using (customer_id, as_of_month)
),

forecasts as (
    select
        customer_id,
        name,
        as_of_month,
        mrr,
        revenue_to_date,
        short_horizon_months,
        horizon_months,
        clv_short,
        clv,
        columns('^clv_short_p\d\d$'),
        columns('^clv_p\d\d$'),
        committed_value,
        downside,
        value_segment,
        model_segment,
        churn_probability,
        contract_status,
        contract_end_month,
        next_renewal_month,
        if(is_ending, notice, reasons) as reasons,
        nullif(concat_ws('; ', notice, risk_factors), '') as risk_reasons
    from {{ ref('customer_values') }}
    left join {{ ref('customer_names') }} using (customer_id)
    left join notices using (customer_id)
    left join {{ source('customer_reasons') }} using (customer_id)
)

select
    forecasts.*
{{ attribute_columns(columns('customer_attributes'), 'attributes') }}
from forecasts
join {{ ref('customer_attributes') }} as attributes using (customer_id)
order by forecasts.clv desc, forecasts.customer_id
