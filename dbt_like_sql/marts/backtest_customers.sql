-- The backtest's forecasts, with the segments its results are split by.
-- grain: one row per customer tested
-- key: customer_id
-- group: evidence
-- ephemeral: true
{% from 'macros/segments.sql' import value_segment with context %}
select
    *,
    ['small', 'medium', 'large'][1 + floor(3 * (rank() over (order by mrr) - 1) / count(*) over ())::integer] as size,
    case when tenure_months <= 12 then 'first year' when tenure_months <= 36 then 'second or third year' else 'longer' end
        as tenure,
    {{ value_segment('model', 'p05', 'p50', 'p95') }} as value_segment
from {{ ref('backtest_forecasts') }}
