-- Firmographic cuts that are blank far more often for former customers than for current ones, as when a CRM export
-- lists only current customers. Their named segments hold mostly survivors, so retention rates would be overstated.
-- grain: one row per attribute
-- key: segment_by
-- ephemeral: true
{% set min_share_difference, min_former_customers = 0.25, 5 %}
with paying as (
    select distinct customer_id, true as is_paying
    from {{ ref('stg_revenue') }}
    where month = (select as_of_month from {{ ref('calendar') }})
),

segments as (
    select segment_by, (segment = '(blank)')::integer as is_blank, is_paying
    from {{ ref('customer_segments') }}
    left join paying using (customer_id)
)

select segment_by
from segments
group by all
having avg(is_blank) filter (is_paying is null) - avg(is_blank) filter (is_paying) > {{ min_share_difference }}
    and sum(is_blank) filter (is_paying is null) >= {{ min_former_customers }}
