-- How many lines are in force in each past month that the export reaches, and whether the month looks truncated:
-- the export stops within it, or it falls far more than any of the 24 before it and nothing later recovers.
-- grain: one row per month
-- key: month
-- ephemeral: true
{% from 'macros/revenue.sql' import shape_of, month_of %}
{% set raw = columns('raw_revenue') %}
{% set shape = shape_of(raw) %}
with spans as (
    from {{ ref('revenue_spans') }} where line_count > 0
),

months as (
    select
        month,
        coalesce(sum(line_count), 0)::bigint as line_count,
        exp(sum(log_amount_sum) / sum(line_count)) as typical_amount
    from (
        select unnest(generate_series((select min(first_month) from spans), latest_month, to_months(1)))::date as month
        from {{ ref('export_cutoff') }}
    )
    left join spans on month >= first_month and month < coalesce(stop_month, 'infinity')
    group by all
),

declines as (
    select
        *,
        lag(line_count) over (order by month) as previous_count,
        line_count / nullif(previous_count, 0) as count_ratio,
        -- Rows may be missing or hold part of a month. Many small new customers are neither.
        1 - least(1, count_ratio, typical_amount / lag(typical_amount) over (order by month) * greatest(1, count_ratio))
            as decline
    from months
),

-- An export that is cut within a month lacks the days on which the three months before it had events.
partial_month as (
    select {{ month_of('latest_day') }} as month
    from {{ ref('export_cutoff') }}, spans
    where date_diff('month', event_date, latest_day) between 1 and 3
        and day(event_date) between day(latest_day) + 1 and day(last_day(latest_day))
    group by all
    having (
        sum(line_count) >= 20
{% if shape in ('months', 'invoices') %}
        -- Payments that are due on those days have not had the chance to be renewed.
        or sum(line_count) filter (date_diff('month', stop_month, latest_day) = 0) >= 3
{% endif %}
    )
{% if shape == 'months' %}
        -- Snapshots on each month's last working day are not payments.
        and (select count(distinct line_date) > 2 * count(distinct first_month) from spans)
{% endif %}
{% if shape in ('periods', 'movements') %}
    -- Where events are few, a month counts only if they reach its last week or the missing days are usually idle.
    union all
    select {{ month_of('latest_day') }} as month
    from {{ ref('export_cutoff') }}, {{ ref('revenue_spans') }}
    where date_diff('month', event_date, latest_day) between 1 and 24
        and day(event_date) between day(latest_day) + 1 and day(last_day(latest_day))
    group by latest_day
    having sum(event_count) filter (date_diff('month', event_date, latest_day) <= 3) >= 9
        or sum(event_count) >= 6 and last_day(latest_day) - latest_day >= 7
{% endif %}
{% if shape == 'periods' and 'has_ended' in raw %}
    -- Subscriptions that are still active, with terms that end later in the month, have not had that chance either.
    union all
    select {{ month_of('latest_day') }} as month
    from {{ ref('export_cutoff') }}, (
        select max(line_end) as last_end, max(stop_month) as stop_month
        from {{ ref('revenue_lines') }}
        where coalesce(code = 'no_month_end', true) and amount > 0
        group by customer_id
        having count(line_end) = count(*) and not arg_max(is_non_renewing, line_end)
    )
    where last_end >= latest_day and stop_month = {{ month_of('latest_day') }}
    group by all
    having count(*) >= 2
{% endif %}
)

select
    month,
    line_count,
    -- Movements state every loss, and among a few customers a decline is no evidence.
    month in (from partial_month) or coalesce(
        {{ shape != 'movements' }} and previous_count >= 8
        and decline > least(0.9, 0.1 + 1 / sqrt(previous_count) + 1.5 * max(decline) over earlier)
        and coalesce(max(line_count) over later, 0) <= previous_count / 4,
        false
    ) as is_truncated
from declines
window
    earlier as (order by month rows between 24 preceding and 1 preceding),
    later as (order by month rows between 1 following and unbounded following)
