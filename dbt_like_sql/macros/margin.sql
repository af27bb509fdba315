{# The margin of the row's product. A decimal, so that sums do not depend on row order. #}
{% macro margin() %}
{% if var('margins') %}
case product
    {% for product, share in var('margins').items() %}
    when {{ product | literal }} then {{ share }}
    {% endfor %}
    else 1
end::decimal(7, 6)
{% else %}
1
{% endif %}
{% endmacro %}
