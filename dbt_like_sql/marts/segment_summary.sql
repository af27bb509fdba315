-- The count, value and range of each value segment. A range allows for customers' errors moving together.
-- grain: one row per value segment that has customers
-- key: value_segment
{% from 'macros/segments.sql' import totals %}
select
    value_segment,
    {{ totals() }},
    round(sum(clv::decimal(18, 2)) / nullif(sum(sum(clv::decimal(18, 2))) over (), 0), 6) as share_of_value,
    round(avg(churn_probability::decimal(5, 4)), 4) as churn_probability
from {{ ref('customer_values') }}
group by value_segment
order by value_segment
