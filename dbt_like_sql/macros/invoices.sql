{# From the `lines` of revenue_lines, for invoices, to the months that each covers and its monthly amount. #}
{% from 'macros/revenue.sql' import month_of %}
{% from 'macros/shapes.sql' import add_stop_month %}

{# Prorations are computed by the second, the day or the month, which differ by up to this fraction. #}
{% set PRORATION_TOLERANCE = 0.03 %}

{% macro spread_invoices(raw) %}
-- A credit that mirrors a void or unpaid line, and no other, reverses what is already excluded.
with reversals as (
    select customer_id, line_date, line_end, -amount as amount, true as reverses_excluded
    from lines
    where {{ 'exclusion' in raw }} and amount > 0 and customer_id in (select customer_id from lines where amount < 0)
    group by customer_id, line_date, line_end, lines.amount
    having bool_and(coalesce(row_code in ('void', 'unpaid'), false))
),

unreversed as (
    select * replace (coalesce(row_code, if(reverses_excluded, 'credit', null)) as row_code)
    from lines left join reversals using (customer_id, line_date, line_end, amount)
),

measured as (
    select
        *,
        amount - tax as net_amount,
        line_end - line_date as days,
        round(days * 12 / 365.25)::integer as whole_months,
        -- An end may be the last day served or the first day not served, and short months shift anniversaries.
        coalesce(whole_months > 0 and (
            abs(line_end - (line_date + to_months(whole_months))::date) <= if(line_date = last_day(line_date), 3, 1)
            or days between 29 and 31
        ), false) as is_whole,
        days + (days % 7 = 6 or line_end = last_day(line_end) and days % 7 != 0)::integer as days_served,
        -- Under a month, only weekly billing recurs: it adjoins a line of the same length.
        coalesce(not is_whole and days < 29 and days_served % 7 = 0 and not is_proration and (
            line_date - lag(line_date) over series = days_served or lead(line_date) over series - line_date = days_served
        ), false) as is_weekly,
        case
{% if 'interval' in raw %}
            when "interval" > 0 then "interval"
{% endif %}
            when is_whole then whole_months
            when is_weekly then days_served / 7 * 12 / 52
            else greatest(days_served, 1) * 12 / 365.25
        end as plain_months,
        (is_whole or is_weekly{{ ' or "interval" > 0' if 'interval' in raw }}) as is_regular
    from ({{ add_stop_month('unreversed') }})
    window series as (partition by customer_id, product, days, row_code, amount < 0 order by line_date, amount)
),

terms as (
    select customer_id, line_date, net_amount / plain_months as rate
    from measured
    where row_code is null and is_whole and amount > 0 and not is_proration
),

-- A credit refunds one line of a term, or the term's net of discounts.
term_rates as (
    select customer_id, line_date, line_end, whole_months, (line_date + to_months(whole_months))::date as renewal_date,
        unnest(list_append(list(net_amount) filter (amount > 0), sum(net_amount))) / whole_months as rate
    from measured semi join (select customer_id from measured where amount < 0 or is_proration or not is_regular) using (customer_id)
    where row_code is null and is_whole and not is_proration
    group by customer_id, line_date, line_end, whole_months
),

-- The periods of credits, prorations and other lines that may adjust a term.
adjustments as (
    select customer_id, line_date, line_end, bool_or(amount < 0) as has_credit, min(net_amount) as largest_credit,
        bool_and(is_whole and net_amount * 100 % greatest(whole_months, 1) = 0) as divides_evenly
    from measured
    where row_code is null and days > 0 and (amount < 0 or is_proration or not is_regular)
    group by all
),

-- A period that runs to the end of an earlier term is a fraction of it. A credit that is close to that
-- fraction of the term's amount refunds it, and so shows the exact fraction.
remainders as (
    select customer_id, line_date, line_end, arg_min(months, (mismatch, months)) as remaining_months,
        max(rate) as term_rate
    from (
        select
            adjustments.*,
            terms.rate,
            whole_months * (renewal_date - adjustments.line_date) / (renewal_date - terms.line_date) as by_day,
            abs(-largest_credit / terms.rate / by_day - 1) as mismatch,
            case
                when abs(largest_credit + terms.rate * by_day) <= 0.01 then -largest_credit / terms.rate
                when divides_evenly then null
                when mismatch < {{ PRORATION_TOLERANCE }} + 1 / (renewal_date - adjustments.line_date)
                    then -largest_credit / terms.rate
                else by_day
            end as months
        from adjustments
        join term_rates as terms on terms.rate > 0 and terms.customer_id = adjustments.customer_id and terms.line_date < adjustments.line_date
            and abs(terms.line_end - adjustments.line_end) <= 1 and renewal_date > adjustments.line_date
    )
    group by all
),

renewals as (
    select adjustments.customer_id, adjustments.line_date, adjustments.line_end, list(rate order by rate) as renewal_rates
    from adjustments
    join terms on terms.customer_id = adjustments.customer_id and terms.line_date - adjustments.line_end in (0, 1)
    group by all
),

estimated as (
    select
        *,
        term_rate is not null as is_remainder,
        net_amount / coalesce(remaining_months, plain_months) as estimate,
        -- An upgrade or a first part month that is within rounding of the next invoice's rate has that rate.
        list_filter(renewal_rates, lambda rate: abs(estimate / rate - 1) < case
            when remaining_months is not null then 0.011 * (1 / rate + 1 / term_rate) / remaining_months
            when not is_regular and days < 29 then {{ PRORATION_TOLERANCE }} + 1 / days
        end)[1] as renewal_rate,
        list_sum(renewal_rates) > 1.001 * term_rate as is_renewed_higher
    from measured
    left join adjustments using (customer_id, line_date, line_end)
    left join remainders using (customer_id, line_date, line_end)
    left join renewals using (customer_id, line_date, line_end)
)

select
    *,
    {{ month_of('line_date') }} as first_month,
    period_stop_month as stop_month,
    coalesce(renewal_rate, estimate) as local_mrr,
    coalesce(row_code, case
        when coalesce(days, 0) <= 1 and not coalesce(days = 1 and is_remainder and has_credit, false)
            then if(amount < 0, 'credit', 'one_off')
        -- Under a month, a line counts if it is paired, or if the next invoice does not contradict it.
        when not is_regular and days < 29 and not coalesce(
            if(is_remainder, has_credit or coalesce(is_renewed_higher, is_proration), renewal_rate is not null), false
        ) then if(amount < 0, 'credit', 'proration')
        when stop_month <= first_month then 'no_month_end'
    end) as code
from estimated
{% endmacro %}
