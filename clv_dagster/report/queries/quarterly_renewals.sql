-- ARR up for renewal by calendar quarter, in four parts that add up to it.
select
    format('Q{{}} {{}}', quarter(renewal_month), year(renewal_month)) as quarter,
    max(renewal_month) as last_month,
    count(*) as contracts,
    sum(arr)::double as total_arr,
    coalesce(sum(arr - arr_at_risk) filter (contract_status = 'renewed'), 0)::double as renewed,
    coalesce(sum(arr - arr_at_risk) filter (contract_status != 'renewed'), 0)::double as expected,
    coalesce(sum(arr_at_risk) filter (contract_status != 'notice_given'), 0)::double as at_risk,
    coalesce(sum(arr_at_risk) filter (contract_status = 'notice_given'), 0)::double as on_notice
from renewals
group by all
order by min(renewal_month)
