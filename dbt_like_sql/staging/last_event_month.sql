-- The last past month in which lines start at their usual rate. Starts after it are future-dated: they were known
-- when the export was cut, and do not show that it reaches them. The cut is the latest invoice or signing date,
-- or else the maximum-likelihood change point in a Poisson rate of starts.
-- grain: one row
-- ephemeral: true
{% from 'macros/revenue.sql' import shape_of, month_of %}
{% set raw = columns('raw_revenue') %}
{% set shape = shape_of(raw) %}
{% set previous_month = '(%s - to_months(1))::date' % month_of('current_date') %}
with bounds as (
    select
        min(line_date) as first_day,
{% if shape in ('months', 'invoices') %}
        max({{ month_of('line_date') }}) filter (line_date < {{ month_of('current_date') }}) as month
{% else %}
        least({{ month_of('max(line_date) filter (event_date is not null)') }}, {{ previous_month }}) as month
{% endif %}
    from {{ ref('revenue_spans') }}
),

counts as (
    select month, coalesce(sum(event_count), 0) as start_count
    from (select unnest(generate_series({{ month_of('first_day') }}, month, to_months(1)))::date as month from bounds)
    left join {{ ref('revenue_spans') }} on month = {{ month_of('line_date') }} and event_date is not null
    group by all
),

tails as (
    select
        month,
        row_number() over (order by month) as history_months,
        median(start_count) over (order by month rows 11 preceding) as usual_count,
        sum(start_count) over (order by month rows 5 preceding) as half_year_count,
        start_count >= least(usual_count, count_year_before) / 2 as is_usual,
        sum(start_count) over later as later_count,
        -- A season that was quiet a year earlier is expected to be quiet again.
        least(
            usual_count * count(*) over later,
            if(history_months >= 12 and count(*) over later <= 12, sum(count_year_before) over later, null)
        ) as expected_count,
        later_count * ln(greatest(later_count, 1) / nullif(expected_count, 0)) + expected_count - later_count
            as log_likelihood_ratio
    from (select *, lag(start_count, 12) over (order by month) as count_year_before from counts)
    window later as (order by month rows between 1 following and unbounded following)
),

-- A ratio of 3.5 is a deficit of about 2.6 standard deviations. A backlog holds at most three months of starts.
change_point as (
    select arg_max(month, (log_likelihood_ratio, month)) as month, min(month) filter (not is_next_usual) as first_drop_month
    from (select *, lead(is_usual) over (order by month) as is_next_usual from tails)
    where {{ shape in ('periods', 'invoices') }} and history_months >= 6 and is_usual and log_likelihood_ratio > 3.5
        and later_count < 0.4 * expected_count and later_count <= 3 * usual_count
),

-- A signing date that is copied to later renewals leaves starts after it at their usual rate.
last_known as (
    select max(month) as month
    from tails
{% if shape == 'periods' and 'signed_date' in raw %}
    where month = (select {{ month_of('max(event_date)') }} from {{ ref('revenue_spans') }})
        and (later_count < 0.8 * expected_count or later_count <= 3 * greatest(usual_count, 1))
{% elif 'invoice_date' in raw %}
    where month = (select {{ month_of('max(coalesce(invoice_date, line_date))') }} from {{ ref('revenue_lines') }})
{% else %}
    where false
{% endif %}
),

cut as (
    select coalesce(least(last_known.month, change_point.month), bounds.month) as month, bounds.month as last_start_month,
        last_known.month is not null as is_stated, first_drop_month
    from bounds, last_known, change_point
)

select
    month,
    last_start_month,
    -- Among so many starts, a month with none shows that the export had been cut.
    coalesce(half_year_count >= 12, false) as has_frequent_starts,
    coalesce(month < last_start_month and not is_stated and usual_count < 3, false) as is_weak_evidence,
    -- Many future-dated starts can fill the first month after the cut as well, so the cut may be a month earlier.
    if(
        month < last_start_month and not is_stated and (
            select sum(event_count) from {{ ref('revenue_spans') }} where event_date > last_day(least(month, first_drop_month))
        ) >= greatest(5, usual_count / 2),
        least(month, first_drop_month) - to_months(1),
        null
    )::date as earlier_month
from cut
left join tails using (month)
