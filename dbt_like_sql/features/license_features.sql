-- Terms, renewal timing and attributes of the licences in force at each snapshot. An end date later than
-- the snapshot is never read: renewals follow from the start date and the term.
-- grain: one row per customer and snapshot month with a licence
-- key: customer_id, month
-- ephemeral: true
{% set contract_columns = ('customer_id', 'product', 'start_date', 'end_date', 'term_months') %}
with in_force as (
    select
        snapshot.month as "snapshot month",
        license.*
    from {{ ref('snapshot_months') }} as snapshot
    join {{ ref('stg_licenses') }} as license using (customer_id)
    where license.start_date <= last_day(snapshot.month)
        and coalesce(license.end_date >= last_day(snapshot.month), true)
)

select
    customer_id,
    "snapshot month" as month,
    count(*)::float as license_count,
    max(term_months)::float as license_term_months,
    -- The longest contract's renewal decides whether the customer churns.
    min((
        -term_months,
        term_months - date_diff('month', start_date, "snapshot month") % nullif(term_months, 0)
    ))[2]::float as license_months_to_renewal
{% for column, type in columns('stg_licenses').items() if column not in contract_columns %}
    {% if type == 'DOUBLE' %}
    , avg({{ column | name }})::float
    {% else %}
    , min((start_date, {{ column | name }}))[2]
    {% endif %}
    as {{ ('license:' ~ column) | name }}
{% endfor %}
from in_force
group by customer_id, "snapshot month"
