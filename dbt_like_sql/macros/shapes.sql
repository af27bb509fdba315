{# Each macro takes the `lines` of revenue_lines to the months that a line covers and its monthly amount. #}
{% from 'macros/revenue.sql' import month_of, stop_month %}

{% macro spread_months(raw, months_per_amount) %}
select *, {{ month_of('line_date') }} as first_month, (first_month + to_months(1))::date as stop_month,
    amount{{ ' / 12' if months_per_amount == 12 }} as local_mrr, row_code as code
from lines
{% endmacro %}

{# An end on a month's last day may be the last day served or the first day not served. Where a line of the same
   customer starts on that day or the next, the period stops exactly where that line starts. #}
{% macro add_stop_month(rows) %}
with late_starters as (
    select distinct customer_id from {{ rows }} where day(line_date) >= 28
),

starts as (
    select distinct customer_id, product, line_date, last_day(line_date - 1) as month_end
    from {{ rows }} semi join late_starters using (customer_id)
    where row_code is null and amount > 0 and coalesce(line_end > line_date + 1, true)
        and (day(line_date) = 1 or line_date = last_day(line_date))
),

product_successors as (
    select customer_id, product, month_end as line_end, max(line_date) as product_successor from starts group by all
),

customer_successors as (
    select customer_id, month_end as line_end, max(line_date) as customer_successor from starts group by all
)

select
    * exclude (product_successor, customer_successor),
    coalesce(
        {{ month_of('coalesce(product_successor, customer_successor)') }}, {{ stop_month('line_date', 'line_end') }}
    ) as period_stop_month
from {{ rows }}
left join product_successors using (customer_id, product, line_end)
left join customer_successors using (customer_id, line_end)
{% endmacro %}

{% macro spread_periods(raw, months_per_amount) %}
select
    *,
    {{ month_of('greatest(line_date, trial_end)' if 'trial_end' in raw else 'line_date') }} as first_month,
    period_stop_month as stop_month,
    amount / {{ 'if("interval" > 0, "interval", 1)' if 'interval' in raw else months_per_amount }} as local_mrr,
    coalesce(row_code, case
    {% if 'interval' in raw %}
        when not coalesce("interval" > 0, false) then if(amount < 0, 'credit', 'one_off')
    {% endif %}
    {% if 'trial_end' in raw %}
        when line_end <= trial_end then 'trial'
    {% endif %}
        when stop_month <= first_month then 'no_month_end'
    end) as code
from ({{ add_stop_month('lines') }})
{% endmacro %}

{# A change of plan is often booked on the new plan alone, leaving one product positive for ever and another
   negative. So the customer's balance is what counts, and it is shared among the products above zero. #}
{% macro spread_movements(raw, months_per_amount) %}
with changes as (
    select customer_id, currency, product, {{ month_of('line_date') }} as first_month, sum(amount) as change,
        max(line_date) as line_date, min(input_row) as input_row
    from lines
    where row_code is null
    group by all
),

events as (
    select customer_id, currency, first_month, max(line_date) as line_date, min(input_row) as input_row,
        lead(first_month) over (partition by customer_id, currency order by first_month) as stop_month
    from changes
    group by customer_id, currency, first_month
),

balances as (
    select events.*, held.product, coalesce(sum(change) over (
        partition by events.customer_id, events.currency, held.product order by events.first_month
    ), 0) as balance
    from events
    join (select customer_id, currency, product, min(first_month) as since from changes group by all) as held
        on (held.customer_id, held.currency) is not distinct from (events.customer_id, events.currency)
        and since <= events.first_month
    left join changes
        on (changes.customer_id, changes.currency, changes.product, changes.first_month)
        is not distinct from (events.customer_id, events.currency, held.product, events.first_month)
),

shares as (
    select
        *,
        sum(balance) over event as total,
        sum(greatest(balance, 0)) over event as positive,
        sum(greatest(balance, 0)) over (event order by product) as cumulative_balance,
        case
            when total = positive then cumulative_balance
            when total <= 0 or cumulative_balance = positive then total
            else (total * (cumulative_balance / positive))::decimal(18, 2)
        end as cumulative_share
    from balances
    window event as (partition by customer_id, currency, first_month)
)

select
    *,
    cumulative_share - lag(cumulative_share, 1, 0) over (
        partition by customer_id, currency, first_month order by product
    ) as amount,
    amount / {{ months_per_amount }} as local_mrr,
    0 as tax,
    null::date as line_end,
    if(amount < 0, 'negative_balance', null) as code
from shares
union all by name
select *, amount / {{ months_per_amount }} as local_mrr, row_code as code from lines where row_code is not null
{% endmacro %}
