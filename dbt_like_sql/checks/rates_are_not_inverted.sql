-- A rate in fx_rates looks inverted: it must be the reporting currency per unit, such as 0.007 dollars per yen. If
-- all rates are units per reporting currency, put fx_quote = "indirect" at the top of clv.toml. If they are right,
-- put fx_quote = "direct" there.
-- asset: currency_rates
{% from 'macros/currencies.sql' import select_typical_rates %}
with typical(currency, dollars) as {{ select_typical_rates() }}

select rates.currency, rate, round(typical.dollars / reporting.dollars, 5) as usual_rate
from {{ ref('currency_rates') }} as rates
join typical using (currency)
join typical as reporting on reporting.currency = coalesce((select currency from {{ ref('reporting_period') }}), 'USD')
-- Near parity, the direction of a quote cannot be told from its size.
where {{ not var('fx_quote') }} and rate != 1 and abs(ln(typical.dollars / reporting.dollars)) > 0.2
    and abs(ln(rate * typical.dollars / reporting.dollars)) < 0.6 * abs(ln(typical.dollars / reporting.dollars))
order by all
