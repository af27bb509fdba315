-- Revenue lines counted by their dates: a small summary from which the as-of month is found.
-- grain: one row per line date, event date, first month and stop month
-- ephemeral: true
{% from 'macros/revenue.sql' import shape_of %}
{% set raw = columns('raw_revenue') %}
{% set is_periods = shape_of(raw) == 'periods' %}
select
    line_date,
    -- When the line shows that the export was already cut. A line that is still pending shows nothing.
    if(
        {{ 'is_pending' if 'is_pending' in raw else 'false' }},
        null,
        {{ 'least(line_date, signed_date)' if is_periods and 'signed_date' in raw else 'line_date' }}
    ) as event_date,
    first_month,
    stop_month,
    count(*) as event_count,
    count_if(code is null and local_mrr > 0) as line_count,
    sum(if(code is null and local_mrr > 0, ln(local_mrr), 0)::decimal(18, 6)) as log_amount_sum
from {{ ref('revenue_lines') }}
where coalesce(code in (
    'zero_amount', 'negative_balance', 'inactive'{{ ", 'no_amount', 'trial', 'ended', 'paused', 'no_month_end'" if is_periods }}
), true) and line_date is not null
group by all
