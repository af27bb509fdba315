-- Why a planning or marketing table is empty or partly null, and what would fill it.
-- grain: one row per note
-- ephemeral: true
with notes(code, applies, note) as (
    values
    (
        'no_renewals',
        not exists (from {{ ref('renewals') }}),
        'No term contract is known to end within 12 months, so renewals is empty. Contract lines with start_date, '
        || 'end_date or term_months, in revenue or in licenses, would fill it.'
    ),
    (
        'no_retention_rates',
        not exists (from {{ ref('retention') }} where nrr is not null),
        'NRR, GRR and logo retention need 13 months of history that includes the customers who left.'
    ),
    (
        'survivor_attributes',
        exists (from {{ ref('survivor_attributes') }}),
        format(
            'Retention rates are not cut by {}: former customers mostly have no value there, so the rates would be '
            || 'too high. Export former customers in firmographics too.',
            (select string_agg(segment_by, ', ' order by segment_by) from {{ ref('survivor_attributes') }})
        )
    ),
    (
        'no_cohorts',
        not exists (from {{ ref('cohorts') }}),
        'No customer is known to have been won during this history, so cohorts is empty. A longer history would fill it.'
    ),
    (
        'no_cross_sell',
        not exists (from {{ ref('cross_sell') }}),
        'No customer has added a product that others lack, so cross_sell is empty. Revenue by product, with such '
        || 'additions in its history, would fill it.'
    ),
    (
        'no_scenarios',
        not exists (from {{ ref('scenarios') }}),
        'No scenario is set, so scenarios is empty. A section such as [scenarios.price_rise] with price = 0.05 in '
        || 'clv.toml would fill it.'
    ),
    (
        'no_marketing_data',
        not exists (from {{ ref('stg_marketing') }}, {{ ref('calendar') }} as calendar where date <= last_day(calendar.as_of_month)),
        'There is no marketing data up to the as-of month. A marketing table (date, spend) would add CAC and payback, '
        || 'and with purchases by day, advice on where to spend more or less.'
    ),
    (
        'stale_marketing_data',
        exists (from {{ source('marketing_roi') }} where is_stale),
        format(
            'The marketing data ends in {}, so it gives no current advice, and CAC describes that time. Export it again.',
            (select strftime(max(date), '%Y-%m') from {{ source('projected_value') }})
        )
    ),
    (
        'no_unit_economics',
        not exists (from {{ source('unit_economics') }}),
        'No whole month has both marketing spend and new customers in billing, so unit_economics is empty.'
    )
)

select code, note
from notes
where applies and (code != 'no_unit_economics' or not (select applies from notes where code = 'no_marketing_data'))
