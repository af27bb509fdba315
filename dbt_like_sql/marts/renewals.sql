-- The worklist of term contracts that end within 12 months, ranked by ARR at risk. One that is already renewed has
-- nothing at risk, and one on notice has everything.
-- grain: one row per customer
-- key: customer_id
-- group: planning
{% from 'macros/attributes.sql' import attribute_columns %}
with current_terms as (
    select customer_id, max(coalesce(term_stop_month, stop_month)) as stop_month
    from {{ ref('contract_lines') }} as lines, (select as_of_month from {{ ref('calendar') }})
    where term_months > 1 and lines.first_month <= as_of_month and coalesce(lines.stop_month > as_of_month, true)
    group by all
),

due as (
    select
        customer_id,
        -- A renewed customer's contract_end_month is the end of its next term.
        if(
            contract_status = 'renewed',
            coalesce(stop_month, contract_end_month + to_months(1 - term_months)),
            contract_end_month + to_months(1)
        ) as renewal_month,
        case contract_status when 'renewed' then 1 when 'notice_given' then 0 else renewal_probability end as probability
    from {{ ref('customer_values') }}
    join (select customer_id, term_months from {{ source('customer_forecasts') }} where term_months > 1) using (customer_id)
    left join current_terms using (customer_id)
    where renewal_month - to_months(1) <= as_of_month + to_months(12)
)

select
    customers.customer_id,
    customers.name,
    due.renewal_month,
    round(12 * customers.mrr, 2) as arr,
    customers.contract_status,
    due.probability as renewal_probability,
    round(12 * customers.mrr * (1 - due.probability), 2) as arr_at_risk,
    customers.risk_reasons
{{ attribute_columns(columns('customer_attributes'), 'customers') }}
from due
join {{ ref('customer_clv') }} as customers using (customer_id)
order by arr_at_risk desc, due.renewal_month, customers.customer_id
