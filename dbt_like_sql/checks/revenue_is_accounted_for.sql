-- Raw revenue does not equal staged plus excluded revenue. Materialize the graph again from the raw tables.
-- asset: revenue_reconciliation
{% from 'macros/revenue.sql' import shape_of %}
select
    (select sum(columns('^(mrr|arr|mrr_change|arr_change|amount)$')) from {{ source('raw_revenue') }}) as raw_amounts,
    (
        select sum(amount) from {{ ref('revenue_lines') }}
        -- Movements add up to the balances that are still open.
        {{ 'where stop_month is null' if shape_of(columns('raw_revenue')) == 'movements' }}
    ) as line_amounts,
    *
from {{ ref('revenue_reconciliation') }}
where raw_amounts is distinct from line_amounts or total != recognised + deferred + excluded
