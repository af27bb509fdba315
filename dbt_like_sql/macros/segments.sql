{# Value against risk, cut where the settings say. Risk is the range's width relative to value, since width
   in money only repeats value. #}
{% macro value_segment(mean, low, median, high) %}
{% set cut = 0.8 if var('segment_cut') == '80/20' else 0.5 %}
{% set risk %}round(({{ high }} - {{ low }}) / greatest({{ mean }}, 0.01), 4){% endset %}
if({{ median }} > quantile_disc({{ median }}, {{ cut }}) over (), 'high', 'low') || '_value_'
    || if({{ risk }} > quantile_disc({{ risk }}, {{ cut }}) over (), 'high', 'low') || '_risk'
{%- endmacro %}

{# The 90% range of a total, as the columns `name`_p05 and `name`_p95: log-normal, and never below `minimum`.
   Past a log variance of 2.7, the upper bound would come down again. #}
{% macro lognormal_range(name, total, variance, minimum) %}
{% set log_variance %}least(ln(1 + ({{ variance }}) / greatest({{ total }}, 0.01) ** 2), 2.7){% endset %}
{% macro quantile(z) %}{{ total }} * exp({{ z }} * sqrt({{ log_variance }}) - {{ log_variance }} / 2){% endmacro %}
round(least(greatest({{ quantile(-1.6449) }}, {{ minimum }}), {{ total }}), 2) as {{ name }}_p05,
round({{ quantile(1.6449) }}, 2) as {{ name }}_p95
{%- endmacro %}

{# Sums are decimal, so that they do not depend on row order. #}
{% macro sum_exactly(amount) %}sum(({{ amount }})::decimal(38, 2))::double{% endmacro %}

{# The total of a column of customer_values over a group, and its range. Customers' own errors add in squares,
   and the error that they share adds in full. #}
{% macro total_with_range(value) %}
{% set variance %}{{ sum_exactly(value ~ '_sd ** 2 * family_variance_factor') }} + {{ sum_exactly(value ~ '_shared_sd') }} ** 2{% endset %}
{{ sum_exactly(value) }} as {{ value }},
{{ lognormal_range(value, sum_exactly('customer_values.' ~ value), variance, sum_exactly(value ~ '_minimum')) }}
{%- endmacro %}

{% macro totals() %}
count(*) as customers,
{{ sum_exactly('mrr') }} as mrr,
{{ total_with_range('clv_short') }},
{{ total_with_range('clv') }}
{%- endmacro %}
