{# The user's columns in `customer_attributes`, each with a leading comma, for the end of a select list. #}
{% macro attribute_columns(table_columns, alias) %}
{% for column in table_columns if column != 'customer_id' %}
    , {{ alias }}.{{ column | name }}
{% endfor %}
{% endmacro %}

{# An attribute's value as a segment name. A whole number has no decimal point. #}
{% macro segment_name(column, type, alias) -%}
{% set text %}{{ alias }}.{{ column | name }}::varchar{% endset %}
coalesce({{ "regexp_replace(%s, '\\.0$', '')" % text if type == 'DOUBLE' else text }}, '(blank)')
{%- endmacro %}

{# A scenario's `where` as a predicate on `table_columns`, or nothing if they lack its column. Text matches in any case. #}
{% macro scenario_predicate(condition, table_columns, alias) %}
{% for column, type in table_columns.items() if column | lower == condition.column %}
    {% if condition.value is number %}
try_cast({{ alias }}.{{ column | name }} as double) {{ condition.operator }} {{ condition.value }}
    {% else %}
lower({{ segment_name(column, type, alias) }}) {{ condition.operator }} lower({{ condition.value | literal }})
    {% endif %}
{% endfor %}
{% endmacro %}
