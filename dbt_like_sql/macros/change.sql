{# Symmetric growth from `before` to `now`, bounded by -1 and 1 even for a tiny base. It is rounded, because
   sums of floats differ in their last digits from run to run, and trees would split on that noise around zero. #}
{% macro change(now, before) -%}
round(({{ now }} - {{ before }}) / nullif(abs({{ now }}) + abs({{ before }}), 0), 9)::float
{%- endmacro %}
