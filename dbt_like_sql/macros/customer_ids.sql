{# The rows of a side table, with each Salesforce id spelled as revenue spells it: reports give 15 characters
   and the API adds three. `ids` is the model salesforce_ids. #}
{% macro align_customer_ids(rows, ids, names=['customer_id']) %}
(
    select side.* replace (
{% for name in names %}
        coalesce(match_{{ loop.index }}.customer_id, side.{{ name }}) as {{ name }}{{ ',' if not loop.last }}
{% endfor %}
    )
    from {{ rows }} as side
{% for name in names %}
    left join {{ ids }} as match_{{ loop.index }} on match_{{ loop.index }}.other_id = side.{{ name }}
{% endfor %}
)
{% endmacro %}
