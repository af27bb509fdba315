-- The size of each optional input, kept so that the next run can tell if one was cut short.
-- grain: one row per input table
-- group: intermediate
-- ephemeral: true
{% macro size(input, table) %}
select '{{ input }}' as input, count(*) as row_count from {{ table }}
{% endmacro %}
{{ size('usage', ref('stg_usage')) }}
union all {{ size('licenses', ref('stg_licenses')) }}
union all {{ size('firmographics', ref('stg_firmographics')) }}
union all {{ size('marketing', ref('stg_marketing')) }}
