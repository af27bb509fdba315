-- Paying customers and MRR by month, kept so that the next run can tell if its input was cut or restated.
-- grain: one row per month up to the as-of month
-- key: month
-- group: intermediate
-- ephemeral: true
select month, count_if(mrr > 0)::bigint as customers, sum(mrr) as mrr
from {{ ref('customer_months') }}
group by all
order by month
