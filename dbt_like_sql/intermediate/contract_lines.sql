-- Each contract line with its term as it was first agreed. An export overwrites the end date when a customer
-- cancels or upgrades, so an end date counts as the end of a term only if live lines show such ends in advance.
-- A term either stops at `term_stop_month`, or renews every `term_months` from `cycle_start_month`.
-- grain: one row per contract line of each customer with a term, a notice or a line signed in advance
-- ephemeral: true
{% set min_live_lines, min_open_share, min_irregular_share = 3, 0.05, 0.1 %}
{% set max_installment_months, max_cancellation_months, max_signed_years = 3, 3, 15 %}
{% macro month_bit(month) %}(1 << month({{ month }})){% endmacro %}
with contracts as not materialized (
    select
        contracts.* replace (
            -- A subscription that is billed every n months renews at most that often.
            round(coalesce(term_months, if(source = 'period', billing_months, null)))::integer as term_months,
            -- Systems write a distant date, such as 2099-12-31, for no end.
            if(stop_month > last_month + to_years({{ max_signed_years }}), null, stop_month) as stop_month
        ),
        last_month,
        is_censored_until
    from {{ ref('stg_contracts') }} as contracts, {{ ref('calendar') }}
),

lines as (
    select
        contracts.* replace (if(term_months > 0, term_months, null) as term_months),
        date_diff('month', contracts.first_month, stop_month)::integer as duration,
        contracts.first_month <= last_month and coalesce(stop_month > last_month, true) as is_live,
        contracts.first_month <= last_month - to_months(12)
            and coalesce(stop_month > last_month - to_months(12), true) as was_live_last_year
    from contracts
    where coalesce(duration > 0, true)
        -- Past monthly invoices commit nothing, and can be most of the rows.
        and not (
            source = 'invoice' and duration = 1 and stop_month <= last_month
            and term_months is null and coalesce(signed_date, notice_date) is null
        )
),

-- Without a stated term, a duration is a term if it is about as common among live lines as it was a year ago.
-- The durations of cancelled open-ended lines appear only in hindsight.
standard_terms as (
    select source, duration, true as is_standard
    from lines
    where term_months is null
    group by source, duration
    qualify (duration in (1, 3, 6) or duration % 12 = 0)
        and count_if(is_live) >= {{ min_live_lines }}
        and 2 * count_if(is_live) * sum(count_if(was_live_last_year)) over (partition by source)
            >= count_if(was_live_last_year) * sum(count_if(is_live)) over (partition by source)
),

aligned as (
    select
        lines.*,
        coalesce(is_standard, false) as is_standard,
        min(first_month) over (partition by source, customer_id, term_months) as anchor_month,
        -- Co-termed: it ends on the anniversary of an annual line of its customer.
        coalesce(
            bit_or(if(duration % 12 = 0 and (is_standard or term_months >= 12), {{ month_bit('first_month') }}, 0))
                over (partition by source, customer_id order by first_month) & {{ month_bit('stop_month') }} > 0,
            false
        ) as is_cotermed
    from lines
    left join standard_terms using (source, duration)
),

conventions as (
    select
        source,
        term_months,
        count_if(is_live and stop_month is null) as open_count,
        count_if(
            is_live and stop_month is not null and (term_months is not null or not (is_standard or is_cotermed))
        ) as dated_count,
        open_count >= greatest(dated_count, 1, {{ min_open_share }} * count_if(is_live)) as is_open_ended,
        dated_count >= {{ min_irregular_share }} * count_if(is_live) as has_irregular_terms,
        count_if(is_live and is_standard and duration >= 12) > open_count as has_mostly_terms,
        median(duration) <= {{ max_installment_months }} as has_installments
    from aligned
    group by all
),

classified as (
    select
        aligned.*,
        is_open_ended,
        case
            when aligned.term_months = 1 and aligned.source != 'invoice' then 'no_term'
            when duration < aligned.term_months and (aligned.source = 'invoice' or has_installments)
                then if(anchor_month > is_censored_until, 'installment', 'prepaid')
            when aligned.source = 'invoice' then 'prepaid'
            when aligned.term_months <= coalesce(duration, aligned.term_months) then 'recurring'
            when is_standard or is_cotermed then 'as_dated'
            -- Among fixed terms, a distant end is an unusual term, not an open-ended line's cancellation.
            when has_mostly_terms and stop_month > last_month + to_months({{ max_cancellation_months }}) then 'as_dated'
            when aligned.term_months is null and (is_open_ended or stop_month is null) then 'no_term'
            when stop_month > last_month and not is_open_ended then 'as_dated'
            when aligned.term_months is null and has_irregular_terms then 'as_dated'
            else 'truncated'
        end as term_kind
    from aligned
    join conventions
        on conventions.source = aligned.source and conventions.term_months is not distinct from aligned.term_months
),

terms as (
    select
        source,
        customer_id,
        product,
        mrr,
        first_month,
        stop_month,
        least(first_month, coalesce(date_trunc('month', signed_date)::date, last_month)) as known_month,
        case
            when stop_month is null then null
            when notice_date is not null then date_trunc('month', notice_date)::date
            -- An undated notice is known only on the day of the export.
            when stop_month > last_month and (is_non_renewing or is_open_ended and term_kind != 'as_dated')
                then last_month
        end as notice_month,
        notice_date is not null as has_notice_date,
        case
            when term_kind = 'no_term' then 1
            when term_kind = 'prepaid' then duration
            -- One undated year of a longer term: the export does not say which year it is.
            when term_kind = 'as_dated' and signed_date is null and duration % 12 = 0 then duration
            when term_months is not null then term_months
            when is_standard or (term_kind = 'as_dated' and not is_cotermed) then duration
            else 12 * ceil(duration / 12)::integer
        end as term_months,
        case term_kind when 'installment' then anchor_month when 'recurring' then first_month end as cycle_start_month,
        case
            when term_kind in ('prepaid', 'as_dated') then stop_month
            when term_kind != 'truncated' then null
            when month(first_month) = month(anchor_month) and term_months is not null or term_months < 12
                then first_month + to_months(term_months)
            else stop_month + to_months((12 + month(anchor_month) - month(stop_month))::integer % 12)
        end::date as term_stop_month
    from classified
)

from terms
-- A line that a signed successor replaces is needed too, whatever its own term.
qualify bool_or(term_months > 1 or notice_month is not null or known_month < first_month)
    over (partition by source, customer_id)
