-- The months that the data covers, the month to forecast from, and the reporting currency.
-- grain: one row
-- ephemeral: true
with complete as (
    select max(month) as month
    from {{ ref('revenue_months') }}
    where month < all (select month from {{ ref('revenue_months') }} where is_truncated)
),

used as (
    select currency, count(*) as line_count from {{ ref('revenue_lines') }} where currency is not null group by all
),

at_par as (
    select currency from {{ source('raw_fx_rates') }} group by all having bool_and(rate = 1)
)

select
    (select min(first_month) from {{ ref('revenue_spans') }} where line_count > 0) as first_month,
    coalesce(({{ var('as_of') | literal }} || '-01')::date, complete.month) as as_of_month,
    greatest(as_of_month, complete.month) as last_month,
    coalesce(
        {{ var('currency') | literal }},
        (select currency from at_par left join used using (currency) order by line_count desc nulls last, currency limit 1),
        -- A table of rates often omits the reporting currency.
        (
            select min(currency)
            from used anti join {{ source('raw_fx_rates') }} using (currency)
            having count(*) = 1 and max(line_count) = (select max(line_count) from used)
        )
    ) as currency
from complete
