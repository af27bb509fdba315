-- What the revenue input holds beyond staged MRR, by reason. With it, the two add up to the input.
-- grain: one row per reason
-- key: reason
select reason, count(*) as rows, sum(amount) as amount, code
from {{ ref('excluded_rows') }}
group by all
order by reason
