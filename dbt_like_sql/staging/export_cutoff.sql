-- The last month that the export reaches, by its starts, the cancellations that have happened and the side
-- tables, and another month where that evidence disagrees. The end of a term is not evidence.
-- grain: one row
-- ephemeral: true
{% from 'macros/revenue.sql' import shape_of, month_of %}
{% set raw = columns('raw_revenue') %}
{% set shape = shape_of(raw) %}
with starts as (
    from {{ ref('last_event_month') }}
),

-- A customer's last line of each product. Where live lines are open, or a status says so, its end is a cancellation.
final_lines as (
    select
        max(line_end) as last_end,
        bool_or(line_end is null) as is_open,
        bool_or({{ 'has_ended' if 'has_ended' in raw else 'false' }}) as has_ended,
        {{ 'max(notice_date)' if 'notice_date' in raw else 'null::date' }} as notice_date,
        list(distinct line_date) as start_dates
    from {{ ref('revenue_lines') }}
    where {{ shape == 'periods' }} and coalesce(code = 'no_month_end', true) and amount > 0
    group by customer_id, product
),

cancellations as (
    select least(last_end, notice_date) as day, {{ month_of('day') }} as month, has_ended or notice_date is not null as is_certain
    from final_lines
    where not is_open and day < {{ month_of('current_date') }} and (notice_date is not null or (
        (has_ended or (select count_if(is_open) >= 0.25 * count_if({{ month_of('last_end') }} > starts.month) from final_lines, starts))
        and (has_ended or strftime(last_end, '%m-%d') != '12-31')
        and len(list_filter(start_dates, lambda start: last_end - start > 300 and (
            month(last_end) = month(start) or month(last_end + 1) = month(start)
        ))) = 0
    ))
),

-- Cancellations go on if they keep half of their earlier rate. At over twice that rate they are ends of terms.
later_cancellations as (
    select max(month) as month, arg_max(certain_share, month) > 0.5 as is_certain
    from (
        select
            cancellations.month,
            date_diff('month', any_value(starts.month), cancellations.month) as month_count,
            any_value(has_frequent_starts) as has_frequent_starts,
            sum(count(*)) over (order by cancellations.month) as cancellation_count,
            sum(count_if(is_certain)) over (order by cancellations.month) / cancellation_count as certain_share
        from cancellations, starts
        where cancellations.month > starts.month
        group by cancellations.month
    ), (
        select count(*) / 6 as usual_count from cancellations, starts
        where date_diff('month', cancellations.month, starts.month) between 0 and 5
    )
    where if(
        has_frequent_starts,
        cancellation_count between greatest(if(certain_share > 0.5, 2, 3), usual_count * month_count / 2) and 2 * usual_count * month_count + 3,
        certain_share > 0.5 or cancellation_count >= 2 and month_count >= 2
    )
),

-- A side table of days is complete only up to its last whole month.
side_tables as (
    select max(if(day(day) in (1, day(last_day(day))), {{ month_of('day') }}, {{ month_of('day') }} - to_months(1)))::date as month
    from (
        select max(month) as day from {{ source('raw_usage') }}
        union all
        select max(date) from {{ source('raw_marketing') }} where greatest(signups, purchases) > 0
    )
    where {{ shape in ('periods', 'movements') }}
),

-- An invoice line with no period shows that the export reaches its date, but not that a renewal was missed.
undated_lines as (
    select max(day) as undated_day
    from (
        select {{ 'invoice_date' if 'invoice_date' in raw else 'null::date' }} as day
        from {{ ref('revenue_lines') }}
        where {{ shape == 'invoices' }} and code in ('one_off', 'credit')
    ), starts
    where day > last_day(starts.month) and day < {{ month_of('current_date') }}
        and day < all (select stop_month from {{ ref('revenue_spans') }} where line_count > 0 and stop_month > starts.month)
),

evidence as (
    select
        starts.*,
        later_cancellations.month as cancellation_month,
        is_certain,
        undated_day,
        least(side_tables.month, if(side_tables.month is null, null, {{ month_of('current_date') }} - to_months(1)))::date as side_month,
        date_diff('month', starts.month, cancellation_month) as cancellation_lead,
        date_diff('month', starts.month, side_month) as side_lead
    from starts, later_cancellations, side_tables, undated_lines
),

decision as (
    select
        *,
        -- Up to three months of notice can follow the cut.
        greatest(
            -- In an export with future-dated lines, the first months of them can look like any other.
            if(month < last_start_month and side_lead between -3 and -1, side_month, month),
            if(is_certain and (cancellation_lead > 3 or not has_frequent_starts), cancellation_month, null),
            if(not has_frequent_starts or side_month = cancellation_month, side_month, null),
            if(month = last_start_month, {{ month_of('undated_day') }}, null)
        ) as latest_month,
        case
            when cancellation_month > latest_month and coalesce(side_month != latest_month, true)
                and cancellation_lead > if(is_certain or not has_frequent_starts, 1, 3) then cancellation_month
            when side_month > latest_month and side_lead > 1 then side_month
            when side_lead between -12 and -2 and side_month < latest_month and not has_frequent_starts and (
                select sum(event_count) <= 2 from {{ ref('revenue_spans') }} where event_date > last_day(side_month)
            ) then side_month
            when is_weak_evidence and last_start_month > latest_month and coalesce(side_month != latest_month, true)
                then last_start_month
            when side_month is null then earlier_month
        end as rival_month
    from evidence
)

select
    latest_month,
    rival_month,
    (
        select max(day) filter (day <= last_day(latest_month) or latest_month = last_start_month)
        from (
            select event_date as day from {{ ref('revenue_spans') }}
            union all
            select day from cancellations where cancellations.month = latest_month and (
                latest_month > decision.month
                -- If none is scheduled for a later month, those within this one have happened.
                or day < last_day(day) and latest_month = (select max(month) from cancellations)
            )
            union all
            select undated_day
            union all
            select last_day(side_month) where side_month = latest_month and latest_month > decision.month
        )
    ) as latest_day
from decision
