-- One constant rate for each currency in use, so that exchange rates never look like expansion or churn. It is
-- the latest given by the as-of month, or else the earliest after it.
-- grain: one row per currency
-- key: currency
-- ephemeral: true
with used as (
    select currency from {{ ref('revenue_lines') }} where amount is not null and amount != 0
    union
    select currency from {{ source('raw_marketing') }} where currency is not null
),

provided as (
    select
        fx.currency,
        coalesce(
            arg_max(rate, coalesce(month, '-infinity')) filter (coalesce(month <= last_day(as_of_month), true)),
            arg_min(rate, month)
        ) ** {{ -1 if var('fx_quote') == 'indirect' else 1 }} as rate
    from {{ source('raw_fx_rates') }} as fx, {{ ref('reporting_period') }}
    group by all
)

select
    used.currency,
    case
        when used.currency = period.currency then 1
        -- Rates quoted against another currency are crossed into the reporting one.
        when provided.rate is not null
            then provided.rate / coalesce((select rate from provided where provided.currency = period.currency), 1)
        -- With no rates, amounts can be added only if they are all in one currency.
        when (select count(currency) = 1 from used) and not exists (from provided)
            and (used.currency is null or period.currency is null) then 1
        when used.currency is null and not exists (from {{ ref('revenue_lines') }} where currency is not null) then 1
    end as rate
from used
cross join {{ ref('reporting_period') }} as period
left join provided on provided.currency = used.currency
