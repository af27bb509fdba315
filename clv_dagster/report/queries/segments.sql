-- The main figures of each segment. Reads the CTE `included`.
select
    segment_by as cut,
    left(segment, 100) as name,
    cut_size as cutSize,
    retention.customers,
    round(arr)::double as arr,
    round(nrr, 3) as nrr,
    round(grr, 3) as grr,
    round(logo_retention, 3) as logoRetention,
    round(coalesce(revenue_next_12m, 0)) as revenue,
    round(coalesce(clv, 0)) as clv
from included
join (from retention where month = (select as_of_month from portfolio)) as retention using (segment_by, segment)
left join (select segment_by, segment, clv, revenue_next_12m from segment_clv) using (segment_by, segment)
order by series_index
