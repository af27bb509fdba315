-- These customers' monthly paths do not discount to their values, or commit more than they expect. This is a fault
-- in the model: nothing was published. Please report it.
-- asset: customer_forecast
{% macro discount(path) %}margin * coalesce(list_dot_product({{ path }}, factors), 0){% endmacro %}
with discounting as (
    select [{{ 1 + var('discount_rate') }}::double ** (-month / 12) for month in generate_series(1, horizon_months)] as factors
    from {{ ref('origins') }}
    where purpose = 'forecast'
),

paths as (
    select
        customer_id,
        {{ discount('expected_mrr') }} + {{ discount('expected_usage_revenue') }} as path_value,
        {{ discount('committed_mrr') }} as path_committed_value
    from {{ ref('customer_forecasts') }}, discounting
)

select customer_id, clv, path_value, committed_value, path_committed_value
from (select customer_id, clv, committed_value from {{ ref('customer_clv') }})
full join paths using (customer_id)
where (
    abs(clv - path_value) <= 0.01 + 1e-9 * clv
    and abs(committed_value - path_committed_value) <= 0.01 + 1e-9 * clv
    and committed_value <= clv
) is not true
