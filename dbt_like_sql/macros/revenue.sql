{# The raw table's date column tells its shape. A wide table is loaded as months. #}
{% macro shape_of(raw) -%}
{{ 'months' if 'month' in raw else 'movements' if 'date' in raw else 'periods' if 'start_date' in raw else 'invoices' }}
{%- endmacro %}

{% macro month_of(day) %}date_trunc('month', {{ day }})::date{% endmacro %}

{# The first step removes floating-point error, so that an exact half cent always rounds up. #}
{% macro cents(amount) %}({{ amount }})::decimal(18, 4)::decimal(18, 2){% endmacro %}

{# The first month at whose end a period is no longer in force. An end on a month's last day includes that
   month, unless the period began on a last day or the end is a monthly anniversary of its start. #}
{% macro stop_month(start, end) %}
({{ month_of(end) }} + to_months((
    {{ end }} = last_day({{ end }}) and {{ start }} != last_day({{ start }}) and day({{ start }}) < day({{ end }})
)::integer))::date
{% endmacro %}

{# Customers who may have two rows for one month and key. Only they need grouping, which on a large table would
   spill to disk. Months 127 apart share a bit, which gives false positives and costs only time. #}
{% macro repeating_customers(rows, key) %}
select customer_id
from {{ rows }}
group by {{ key }}
having count(*) > bit_count(bit_or(1::hugeint << (date_diff('month', date '1970-01-01', month) % 127)))
{% endmacro %}

{# A row for each month in which a row of priced_lines, given as `lines`, is staged. #}
{% macro select_line_months(lines, shape) %}
select
    input_row,
    customer_id,
    product,
    {{ 'first_month' if shape == 'months' else '(first_month + to_months(unnest(range(months_staged))::integer))::date' }} as month,
    mrr
from {{ lines }}
where months_staged > 0 and mrr != 0
{% endmacro %}
