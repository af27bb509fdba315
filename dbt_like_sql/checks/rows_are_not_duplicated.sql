-- Many revenue rows are exact copies of one another, as if they were pasted or exported twice. To count each once,
-- put overlapping_rows = "deduplicate" at the top of clv.toml. If they are separate subscriptions, put
-- overlapping_rows = "add" there. These months have copies:
-- asset: repeating_customers
{% from 'macros/revenue.sql' import shape_of, month_of %}
{% set raw = columns('raw_revenue') %}
{% set date = ['month', 'date', 'start_date', 'period_start'] | select('in', raw) | first %}
{% set amount = ['mrr', 'arr', 'mrr_change', 'arr_change', 'amount'] | select('in', raw) | first %}
{# A table of months numbers its rows as they are loaded, so a copy has an id of its own. #}
{% set has_row_ids = 'line_id' in raw and shape_of(raw) == 'months' %}
{% if var('overlapping_rows') or 'version' in raw or ('line_id' in raw and not has_row_ids) %}
select 1 where false
{% else %}
with copies as (
    select {{ month_of(date) }} as month, sum(row_count) as copied_count, count(*) as original_count
    from (
        select * exclude (input_row{{ ', line_id' if has_row_ids }}), count({{ 'distinct line_id' if has_row_ids else '*' }}) as row_count
        from {{ source('raw_revenue') }}
    {% if shape_of(raw) != 'movements' %}
        semi join {{ ref('repeating_customers') }} using (customer_id)
    {% endif %}
        where {{ amount }} != 0 {{ 'and exclusion is null' if 'exclusion' in raw }}
    {% if shape_of(raw) != 'invoices' %}
            {% for name in ('subscription_id', 'item_id') if name in raw %}and {{ name }} is null {% endfor %}
    {% endif %}
        group by all
        having row_count > 1
    )
    group by all
),

shares as (
    select month, original_count, coalesce(copied_count, 0) / row_count as share
    from (
        select {{ month_of(date) }} as month, count(*) as row_count
        from {{ source('raw_revenue') }}
        where {{ amount }} != 0 {{ 'and exclusion is null' if 'exclusion' in raw }}
        group by all
    )
    left join copies using (month)
)

-- Parallel subscriptions at one price are a steady minority. A paste is most of a file, or stands out in a month.
select strftime(month, '%Y-%m') as month, original_count as rows_copied
from shares
qualify share > 3 * quantile_disc(share, 0.5) over () and (share >= 0.3 and original_count >= 3 or share = 1 and original_count >= 2)
    or share >= 0.9 and original_count >= 3
    or min(share) over () = 1 and sum(original_count) over () >= 3
order by all
{% endif %}
