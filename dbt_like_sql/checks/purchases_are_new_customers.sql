-- The marketing table counts far more purchases than revenue has new customers, so marketing ROI is overstated.
-- Count only first purchases, and each in one segment only.
-- asset: projected_value
-- severity: warn
with counted as (
    select date_trunc('month', date)::date as month, sum(purchases) as purchases
    from {{ ref('stg_marketing') }}, {{ ref('calendar') }}
    where date > last_day(is_censored_until) and date <= last_day(as_of_month)
    group by all
)

-- The allowance is for purchases that start to pay in a later month.
select
    sum(purchases) as purchases,
    (select count(*) from {{ ref('customers') }} where first_month in (select month from counted)) as new_customers
from counted
having sum(purchases) > 1.25 * new_customers + 10
