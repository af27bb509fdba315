-- The revenue table holds no MRR in any finished month. Export rows with a customer, a past date and an amount
-- above zero. These are the rows it has:
-- asset: revenue_months
{% from 'macros/exclusions.sql' import label_exclusion %}
with reasons as (
    select coalesce({{ label_exclusion('code') }}, 'zero, or in the current month or later') as reason, count(*) as rows
    from {{ ref('revenue_lines') }}
    where {{ var('as_of') | literal }} is null and not exists (from {{ ref('revenue_months') }})
        or not exists (from {{ ref('revenue_lines') }} where code is null and local_mrr > 0)
    group by all
)

from reasons
union all
select null, 0 where not exists (from {{ source('raw_revenue') }})
order by all
