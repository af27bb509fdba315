-- Some revenue rows end before they start. Correct the dates, or set date_order if days and months are swapped.
-- asset: revenue_lines
{% set raw = columns('raw_revenue') %}
{% set start, end = ('period_start', 'period_end') if 'period_end' in raw else ('start_date', 'end_date') %}
{% if end in raw %}
select input_row as row, customer_id, {{ start }}, {{ end }}
from {{ source('raw_revenue') }}
where {{ end }} < {{ start }} - 1
    and input_row in (select input_row from {{ ref('revenue_lines') }} where code in ('one_off', 'no_month_end'))
order by row
{% else %}
select 1 where false
{% endif %}
