-- The segments of these cuts do not add up to their customers. Materialize customer_clv and all that follows again.
-- asset: segment_clv
{% set sums %}(sum(mrr::decimal(18, 2)), sum(clv::decimal(18, 2))){% endset %}
select segment_by, {{ sums }} as in_segments, (select {{ sums }} from {{ ref('customer_clv') }}) as in_customers
from {{ ref('segment_clv') }}
group by segment_by
having in_segments is distinct from in_customers
    -- A customer may hold several products.
    or segment_by != 'product' and sum(customers) != (select count(*) from {{ ref('customer_clv') }})
order by segment_by
