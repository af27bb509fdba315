-- In some months most customers have a second row, which they lack in other months, as if a month was exported
-- again. To keep the later row, put overlapping_rows = "replace" at the top of clv.toml. If they are separate
-- subscriptions, put overlapping_rows = "add" there. These are the months:
-- asset: revenue_histories
{% set raw = columns('raw_revenue') %}
{% if 'month' in raw and not var('overlapping_rows') and not ['line_id', 'item_id', 'subscription_id'] | select('in', raw) | list %}
with repeats as (
    select first_month as month, sum(line_count) as repeated_count
    from (
        select first_month, count(*) as line_count
        from {{ ref('revenue_lines') }} semi join {{ ref('repeating_customers') }} using (customer_id)
        where code is null and amount > 0
        group by customer_id, product, first_month
        having line_count > 1
    )
    group by all
)

select strftime(month, '%Y-%m') as month
from {{ ref('revenue_months') }} left join repeats using (month)
where line_count > 0
qualify repeated_count >= greatest(6, 0.8 * line_count) and median(coalesce(repeated_count, 0) / line_count) over () < 0.3
order by all
{% else %}
select 1 where false
{% endif %}
