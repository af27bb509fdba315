-- The latest cohorts, pooled by month, quarter or year according to the length of history. A pooled cohort is followed
-- only as far as its youngest customers, so that every point covers the same customers. The very youngest are left
-- out, or the current period would have no curve.
with monthly as (
    select
        *,
        date_diff('month', cohort, as_of_month) as age_months,
        max(age_months) over () as span_months,
        case
            when span_months <= 10 then strftime(cohort, '%b %Y')
            when span_months <= 30 then format('Q{{}} {{}}', quarter(cohort), year(cohort))
            else year(cohort)::varchar
        end as period,
        age_months >= if(span_months <= 10, 1, 3) as is_included
    from cohorts, (select as_of_month from portfolio)
    where segment_by = 'all'
),

periods as (
    select
        period,
        period || if(bool_and(is_included), '', strftime(max(cohort) filter (is_included), ' to %b')) as label,
        min(cohort) as first_month,
        min(age_months) filter (is_included) as observed_months,
        sum(opening_customers) filter (is_included) as opening_customers,
        sum(opening_mrr) filter (is_included) as opening_mrr
    from monthly
    where tenure_months = 0
    group by period
    having bool_or(is_included)
    order by first_month desc
    limit 8
)

select
    label as cohort,
    tenure_months,
    periods.opening_customers::bigint as opening_customers,
    periods.opening_mrr::double as opening_mrr,
    (coalesce(sum(mrr), 0) / periods.opening_mrr)::double as revenue_retention,
    coalesce(sum(customers), 0) / periods.opening_customers as logo_retention
from (select *, unnest(range(observed_months + 1)) as tenure_months from periods) as periods
left join (from monthly where is_included) using (period, tenure_months)
group by label, first_month, tenure_months, periods.opening_customers, periods.opening_mrr
order by first_month, tenure_months
