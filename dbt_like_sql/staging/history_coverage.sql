-- Where the history of departures is incomplete: an export with only recent leavers, or a change of all ids.
-- grain: one row
-- ephemeral: true
with period as (
    from {{ ref('reporting_period') }}
),

-- A customer departs in the month after its last payment.
cohorts as (
    select first_paid, (last_paid + to_months(1))::date as departure_month, count(*) as customer_count
    from (
        select min(first_paid) as first_paid, max(last_paid) as last_paid from {{ ref('revenue_histories') }} group by customer_id
    )
    group by all
),

exposure as (
    select
        month,
        date_diff('month', first_paid, month) as tenure,
        sum(customer_count) as at_risk,
        coalesce(sum(customer_count) filter (month = departure_month), 0) as departures
    from (
        select *, unnest(generate_series(first_paid + to_months(1), least(departure_month, as_of_month), to_months(1)))::date as month
        from cohorts, period
    )
    group by all
),

months as (
    select
        month,
        sum(at_risk) as at_risk,
        sum(departures) as departures,
        (select coalesce(sum(customer_count), 0) from cohorts where first_paid = month) as arrivals
    from exposure
    group by month
),

-- New ids replace old ones: many customers depart, about as many arrive within a month, and neither is usual or
-- recurs yearly. Under two years of history cannot show a recurrence, so it takes half of all customers.
migration as (
    select max(if(arrivals >= next_arrivals, month, month + to_months(1)))::date as month
    from (
        select
            *,
            departures / at_risk as share,
            lead(arrivals, 1, 0) over (order by month) as next_arrivals,
            greatest(arrivals, next_arrivals, lag(arrivals) over (order by month)) as nearby_arrivals,
            median(departures / at_risk) over () as usual_share,
            median(arrivals) over () as usual_arrivals,
            greatest(lag(share, 12) over (order by month), lead(share, 12) over (order by month)) as yearly_share
        from months
    )
    where departures >= 8 and share >= greatest(if(yearly_share is null, 0.5, 0.2), 5 * usual_share, 3 * yearly_share)
        and nearby_arrivals >= greatest(0.7 * departures, 3 * usual_arrivals)
),

-- The month by which all but a stray 3% of departures have begun.
onset as (
    select min(month) as month
    from (select month, sum(departures) over (order by month) / sum(departures) over () as share from months where departures > 0)
    where share > 0.03
),

-- The hazard by tenure since the onset predicts the departures before it, so a first term with none is no sign.
hazards as (
    select tenure, sum(departures) / sum(at_risk) as hazard from exposure where month >= (from onset) group by all
),

before_onset as (
    select
        sum(departures) as actual,
        sum(at_risk * coalesce(hazard, (
            select sum(departures) / sum(at_risk) from exposure where month >= (from onset) and tenure % 12 != 0
        ), 0)) as expected
    from exposure left join hazards using (tenure)
    where month < (from onset)
),

totals as (
    select
        coalesce(sum(departures), 0) as departures,
        12 * sum(departures) / sum(at_risk) as annual_rate,
        bool_and(departures = 0 or month = as_of_month and departures <= 0.01 * at_risk) as are_only_late,
        -- Renewals on one calendar date leave most months with none.
        avg((departures > 0)::integer) filter (month >= (from onset)) >= 0.5
            and (count_if(departures > 0) > 1 or count(*) > 12) as are_steady
    from months, period
),

undated as (
    select count(distinct customer_id) as customer_count
    from {{ ref('revenue_lines') }} anti join {{ ref('revenue_histories') }} using (customer_id)
    where {{ 'has_ended' in columns('raw_revenue') }} and code = 'ended'
)

select
    if({{ var('trust_months') }}, null, migration.month) as migration_month,
    -- Fewer than four departures give no usable hazard.
    if(totals.departures >= 4 and expected >= 12 and actual <= 0.1 * expected and are_steady, onset.month, null) as first_departure_month,
    -- Half a per cent a year is below the churn of any real customer base.
    totals.departures = 0 or are_only_late or annual_rate < 0.005 or undated.customer_count > totals.departures
        as lacks_departures
from migration, onset, before_onset, totals, undated
