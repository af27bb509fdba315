-- The fields of the account lists and the account view. Reads the CTE `included`.
with products as (
    select customer_id, max_by(product, (mrr, product), 8) as names, count(*) as product_count
    from license_clv semi join included using (customer_id)
    where is_held and product != 'all'
    group by customer_id
),

offers as (
    select customer_id, max_by([product, round(probability, 3)::varchar], (expected_value, product), 2) as offers
    from cross_sell semi join included using (customer_id)
    group by customer_id
)

select
    customer_id as id,
    customer_clv.name,
    round(customer_clv.mrr, 2) as mrr,
    round(clv) as clv,
    round(clv_p05) as clvLower,
    round(clv_p95) as clvUpper,
    round(clv_short) as clvShort,
    round(clv_short_p05) as clvShortLower,
    round(clv_short_p95) as clvShortUpper,
    round(committed_value) as committedValue,
    round(churn_probability, 3) as churnProbability,
    round(customer_clv.mrr * churn_probability, 2) as mrrAtRisk,
    value_segment as valueSegment,
    customer_clv.contract_status as contractStatus,
    strftime(contract_end_month, '%Y-%m') as contractEndMonth,
    strftime(renewal_month, '%Y-%m') as renewalMonth,
    round(renewals.arr) as renewalArr,
    round(renewals.renewal_probability, 3) as renewalProbability,
    round(arr_at_risk) as arrAtRisk,
    customer_clv.risk_reasons as riskReasons,
    reasons,
    array_to_string(products.names, ', ') || if(product_count > 8, format(' and {{}} more', product_count - 8), '')
        as products,
    array_to_string([format('{{}} ({{:.1f}}%)', offer[1], 100 * offer[2]::double) for offer in offers], ', ')
        as crossSell
from included
join (
    select customer_id, name, mrr, clv, clv_p05, clv_p95, committed_value, churn_probability, value_segment,
        clv_short, clv_short_p05, clv_short_p95, contract_status, contract_end_month, risk_reasons, reasons
    from customer_clv
) as customer_clv using (customer_id)
left join (select customer_id, renewal_month, arr, renewal_probability, arr_at_risk from renewals) as renewals
    using (customer_id)
left join products using (customer_id)
left join offers using (customer_id)
order by series_index
