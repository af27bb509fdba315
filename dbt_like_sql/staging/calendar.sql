-- The reporting period, and how much of its history is sound. churn_observed_from is the first month after
-- which every departure is in the data and real, or null if departures are missing altogether. Up to
-- is_censored_until, a customer's first month may be an existing customer's and not new business.
-- grain: one row
-- ephemeral: true
with period as (
    from {{ ref('reporting_period') }}
),

-- An invoice export meets a customer who is billed every n months within its first n months.
first_invoices as (
    select date_diff('month', period.first_month, start_month) as month_index, billing_months
    from (
        select min(first_month) as start_month, arg_min(billing_months, (first_month, -billing_months)) as billing_months
        from {{ ref('stg_contracts') }}
        where source = 'invoice' and mrr > 0
        group by customer_id
    ), period
    where start_month <= as_of_month
),

cycle as (
    select least(12, quantile_disc(billing_months, 0.95) filter (month_index < 12))::integer as months, count(*) as customer_count
    from first_invoices
),

-- A business that starts with its export gains such customers no faster in that first cycle than after it.
censoring as (
    select if(
        any_value(later_months) >= 3 and count_if(month_index < months) / any_value(months)
            <= 1.2 * count_if(month_index >= months and month_index < months + 12) / any_value(later_months),
        0,
        coalesce(any_value(months) - 1, 0)
    ) as month_count
    from first_invoices, (
        select months, least(12, date_diff('month', first_month, as_of_month) + 1 - months) as later_months from cycle, period
    )
    where billing_months >= months
)

select
    period.*,
    if(
        lacks_departures, null, greatest(first_month, migration_month, first_departure_month - to_months(1))
    )::date as churn_observed_from,
    greatest(least(first_month + to_months(month_count), as_of_month), migration_month)::date as is_censored_until
from period, censoring, {{ ref('history_coverage') }}
