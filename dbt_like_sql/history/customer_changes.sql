-- Which accounts moved between the last two forecasts and why, the largest change first. It adds up to the last row of
-- clv_bridge, and is empty until there are two forecasts.
-- grain: one row per customer in either forecast
-- key: customer_id
with changes as (
    select
        *,
        if(is_contract_changed, outlook, 0) as contract_change,
        outlook - contract_change as outlook_change
    from {{ ref('forecast_changes') }}
    where as_of_month = (select max(as_of_month) from {{ ref('forecast_steps') }})
)

select
    customer_id,
    name,
    as_of_month,
    previous_month,
    case
        when previous_mrr is null then 'new'
        when mrr is null then 'churned'
        else case greatest(abs(mrr_change), abs(contract_change), abs(outlook_change), abs(settings))
            when abs(outlook_change) then 'outlook'
            when abs(contract_change) then if(contract_status = 'notice_given', 'notice', 'contract')
            when abs(mrr_change) then if(mrr_change > 0, 'expansion', 'contraction')
            else 'settings'
        end
    end as reason,
    coalesce(previous_mrr, 0) as previous_mrr,
    coalesce(mrr, 0) as mrr,
    opening as previous_clv,
    closing as clv,
    closing - opening as clv_change,
    new,
    churned,
    mrr_change,
    contract_change,
    outlook_change,
    settings as settings_change
from changes
left join {{ ref('customer_names') }} using (customer_id)
order by abs(clv_change) desc, customer_id
