-- What each customer had signed at each snapshot, from the lines, ends and notices known by then. `changes` lists
-- the steps of two paths by month ahead: committed MRR, which starts from zero, and scheduled MRR, which starts
-- from the snapshot's MRR and assumes that every undecided line renews unchanged.
-- grain: one row per customer and snapshot month with a known contract line
-- key: customer_id, month
-- ephemeral: true
{% set max_renewal_offset_months = 3 %}
{% macro months_ahead(target) %}date_diff('month', month, {{ target }})::integer{% endmacro %}
with known as (
    select
        lines.*,
        month,
        snapshot.mrr as customer_mrr,
        first_month <= month as is_in_force,
        coalesce(notice_month <= month, false) as has_notice
    from {{ ref('snapshot_months') }} as snapshot
    join {{ ref('contract_lines') }} as lines using (customer_id)
    where known_month <= month and coalesce(stop_month > month, true)
        -- Terms from a licence table that lists only current customers would reveal who stayed.
        and (
            source != 'license' or has_notice
            or 'license_term_months' not in (select feature from {{ source('feature_screen') }})
        )
    window snapshot_lines as (partition by customer_id, month)
    -- Billing lines take precedence over licences, unless only the licences state a term or a notice.
    qualify (source = 'license') = (
        coalesce(max((has_notice, term_months)) filter (source = 'license') over snapshot_lines, (false, 0))
        > coalesce(max((has_notice, term_months)) filter (source != 'license') over snapshot_lines, (false, 0))
    )
),

-- A licence has no price. It takes its product's MRR, and licences of unbilled products share the remainder.
license_prices as (
    select
        customer_id,
        month,
        product,
        any_value(revenue.mrr) as product_mrr,
        count_if(is_in_force) as license_count,
        coalesce(
            product_mrr / nullif(license_count, 0),
            sign(license_count) * (any_value(customer_mrr) - coalesce(sum(product_mrr) over snapshot_products, 0))
                / nullif(sum(license_count) filter (product_mrr is null) over snapshot_products, 0),
            0
        ) as license_mrr
    from known
    left join {{ ref('stg_revenue') }} as revenue using (customer_id, product, month)
    where source = 'license'
    group by customer_id, month, product
    window snapshot_products as (partition by customer_id, month)
),

priced as (
    select
        known.* replace (coalesce(mrr, license_mrr)::decimal(18, 4) as mrr),
        bool_or(is_in_force) over (partition by customer_id, month, product) as is_product_held
    from known
    left join license_prices using (customer_id, month, product)
),

pending as (
    from priced where not is_in_force and mrr > 0
),

endings as (
    select customer_id, month, product, stop_month as ending_month, sum(mrr) as ending_mrr
    from priced
    semi join pending using (customer_id, month)
    group by all
),

-- A renewal can also overlap the term before it, or leave a gap. An add-on is smaller, or ends with that term.
nearest_endings as (
    select pending.*, coalesce(ending_month, first_month) as predecessor_stop_month
    from pending
    left join endings
        on endings.customer_id = pending.customer_id and endings.month = pending.month
        and endings.product is not distinct from pending.product
        and (
            ending_month = first_month
            or abs(date_diff('month', ending_month, first_month)) <= {{ max_renewal_offset_months }}
            and coalesce(stop_month > ending_month + to_months({{ max_renewal_offset_months }}), true)
            and 2 * mrr >= ending_mrr
        )
    qualify rank() over (
        partition by pending.customer_id, pending.month, pending.product, first_month
        order by abs(date_diff('month', ending_month, first_month))
    ) = 1
),

-- A line is replaced when another starts as it stops: of the same product, or of a new one (a change of plan).
successors as (
    select
        customer_id,
        month,
        predecessor_stop_month as stop_month,
        list(product) as successor_products,
        not bool_and(is_product_held) as has_new_product
    from nearest_endings
    group by all
),

spans as (
    select
        priced.*,
        has_notice or coalesce(has_new_product or list_contains(successor_products, product), false) as is_end_known,
        greatest({{ months_ahead('first_month') }}, 1) as start_index,
        case
            when is_end_known and (has_notice or term_months > 1) then {{ months_ahead('stop_month') }}
            when term_months = 1 then null
            else coalesce(
                {{ months_ahead('term_stop_month') }},
                {{ months_ahead('cycle_start_month') }}
                    + term_months * (1 + date_diff('month', cycle_start_month, greatest(month, first_month)) // term_months)
            )
        end::integer as stop_index
    from priced
    left join successors using (customer_id, month, stop_month)
),

summaries as (
    select
        customer_id,
        month,
        max((stop_index, term_months)) filter (stop_index is not null and mrr > 0) as last_term,
        any_value(customer_mrr) + coalesce(sum(mrr) filter (not is_in_force), 0)
            - coalesce(sum(mrr) filter (is_end_known), 0) <= 0.005 * any_value(customer_mrr) as is_ending,
        -- The later steps of a ramp are signed with its first, so they are no renewal.
        max(known_month) filter (not is_in_force and term_months > 1 and is_product_held)
            > max(first_month) filter (is_in_force) as has_later_signature,
        max(stop_index) filter (not is_in_force) > max(stop_index) filter (is_in_force) as is_extended,
        (coalesce(sum(mrr) filter (has_notice), 0) / any_value(customer_mrr))::float as notice_share,
        flatten(list([
            {months_ahead: start_index, committed: if(stop_index is null, 0, mrr), scheduled: if(is_in_force, 0, mrr)},
            {months_ahead: stop_index, committed: -mrr, scheduled: 0},
            {months_ahead: if(is_end_known, {{ months_ahead('stop_month') }}, null), committed: 0, scheduled: -mrr}
        ]))::struct(months_ahead integer, committed double, scheduled double)[] as steps
    from spans
    group by customer_id, month
)

select
    customer_id,
    month,
    case
        when is_ending then 'notice_given'
        when last_term is null or last_term[2] = 1 then 'month_to_month'
        when has_later_signature and is_extended then 'renewed'
        else 'in_term'
    end as contract_status,
    if(contract_status = 'month_to_month', 1, coalesce(last_term[2], 1)) as term_months,
    if(contract_status = 'month_to_month', 1, coalesce(last_term[1], 1)) as months_to_renewal,
    notice_share,
    list_sort([
        step for step in steps if step.months_ahead is not null and (step.committed != 0 or step.scheduled != 0)
    ]) as changes
from summaries
