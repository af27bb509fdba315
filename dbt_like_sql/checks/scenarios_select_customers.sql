-- A scenario's `where` names an unknown column or a value that no customer has. Correct it in clv.toml.
-- asset: customer_attributes
{% from 'macros/attributes.sql' import scenario_predicate, segment_name %}
{% set forecast_columns = ['value_segment', 'contract_status', 'mrr'] %}
{% set attributes = columns('customer_attributes') %}
{% set known = attributes | list + ['product'] + forecast_columns %}
select null as scenario, null as "where", null as known_columns, null as known_values where false
{% for name, scenario in var('scenarios').items() if scenario.where and scenario.condition.column not in forecast_columns %}
    {% set condition = scenario.condition %}
    {% set table, table_columns = (ref('stg_revenue'), {'product': 'VARCHAR'}) if condition.column == 'product'
        else (ref('customer_attributes'), attributes) %}
union all
select {{ name | literal }}, {{ scenario.where | literal }},
    {% for column, type in table_columns.items() if column | lower == condition.column %}
    null, array_to_string(list_sort(list(distinct {{ segment_name(column, type, 'candidates') }}))[:20], ', ')
from {{ table }} as candidates
        {# A misspelt value after != would select everyone. #}
        {% set equality = condition._replace(operator='=') if condition.operator == '!=' else condition %}
having bool_or({{ scenario_predicate(equality, table_columns, 'candidates') }}) is not true
    {% else %}
    {{ known | join(', ') | literal }}, null
    {% endfor %}
{% endfor %}
