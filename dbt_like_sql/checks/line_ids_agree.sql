-- Revenue has rows with one line id, customer, product and date but different amounts. Keep the current version of
-- each line, or export the time of each. If separate lines share the id, set line_id = "" under [columns] in clv.toml.
-- asset: revenue_lines
{% set raw = columns('raw_revenue') %}
{% if 'line_id' in raw and 'date' not in raw %}
select line_id, lines.customer_id, line_date, min(lines.amount) as lowest, max(lines.amount) as highest
from {{ ref('revenue_lines') }} as lines
join {{ source('raw_revenue') }} using (input_row)
where code is null and lines.amount > 0 and line_id is not null
group by line_id, lines.customer_id, lines.product, line_date
having lowest != highest
order by all
{% else %}
select 1 where false
{% endif %}
