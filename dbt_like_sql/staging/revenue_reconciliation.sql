-- The revenue input's total in the reporting currency, and where it went.
-- grain: one row
-- ephemeral: true
select
    (select sum(value) from {{ ref('priced_lines') }}) as total,
    (select coalesce(sum(mrr), 0) from {{ ref('stg_revenue') }}) as recognised,
    coalesce(sum(amount) filter (code = 'deferred'), 0) as deferred,
    coalesce(sum(amount) filter (code != 'deferred'), 0) as excluded
from {{ ref('excluded_revenue') }}
