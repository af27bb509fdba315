-- The MRR bridge and retention by 12 months, latest first. The first month on record has no movements.
with years as (
    select
        max(month) as last_month,
        count(*) as month_count,
        arg_min(opening_mrr, month) as opening_mrr,
        sum(columns('^(new|expansion|contraction|churned|reactivation)_mrr$')) as "\0",
        arg_max(closing_mrr, month) as closing_mrr,
        arg_max(customers, month) as customers
    from mrr_bridge
    where month > (select min(month) from mrr_bridge)
    group by date_diff('month', month, (select max(month) from mrr_bridge)) // 12
)

select years.*, 12 * closing_mrr as arr, nrr, grr, logo_retention
from years
left join retention on segment_by = 'all' and month = last_month
order by last_month desc
limit 5
