-- What a reader of the results must know about the inputs, in plain sentences.
-- grain: one row per note
{% from 'macros/ingest_metadata.sql' import select_ingest_metadata %}
{% from 'macros/revenue.sql' import shape_of, month_of %}
{% set raw = columns('raw_revenue') %}
with latest as (
    select max({{ month_of('line_date') }}) as month from {{ ref('revenue_spans') }}
),

coverage as (
    from {{ ref('calendar') }}, {{ ref('history_coverage') }}
),

notes(position, code, note) as (
    select 1, 'later_revenue', format(
        'Revenue after {} is left out of past MRR because {}. If a later month is complete, declare it with --as-of.',
        strftime(last_month, '%Y-%m'),
        if(
            exists (from {{ ref('revenue_months') }} where is_truncated and month > last_month),
            'the next month looks partial or cut short',
            'it lies in the current month, or after the export was made'
        )
    )
    from coverage, latest
    where latest.month > last_month

    union all
    select 1, 'stale_revenue', format(
        'The last start or change in revenue is in {}, before the as-of month. Check that the export is up to date.',
        strftime(latest.month, '%Y-%m')
    )
    from coverage, latest
    where latest.month < as_of_month

    union all
    select 2, 'no_departures', 'The revenue table dates almost no departures, so churn cannot be learned from it. If it '
        || 'holds only live customers, export the former ones too, with their end dates.'
    from coverage
    where lacks_departures

    union all
    select 2, 'recent_departures_only', format(
        'Almost no customer leaves before {}, and many do from then on. The export seems to omit earlier leavers, so '
        || 'churn is learned from the later months alone, and earlier MRR and retention are those of survivors.',
        strftime(first_departure_month, '%Y-%m')
    )
    from coverage
    where first_departure_month is not null and not lacks_departures

    union all
    select 2, 'id_migration', format(
        'Many customer ids end in {} as about as many begin, which looks like a change of ids. Churn is learned from '
        || 'the later months alone. Map the old ids to the new to use all of history.',
        strftime(migration_month, '%Y-%m')
    )
    from coverage
    where migration_month is not null

    union all
    select 2, 'left_censored', format(
        'Customers who were invoiced before the export starts first appear at their next invoice. Up to {}, MRR may '
        || 'be too low, and a first invoice may not be new business.',
        strftime(is_censored_until, '%Y-%m')
    )
    from coverage
    where is_censored_until > first_month and migration_month is null

    union all
    select 2, 'undated_stops', format(
        'Subscriptions that have ended or are paused, with no date for it, are in no month''s MRR: {}. Past MRR and '
        || 'churn are too low by that much. Export their end dates.',
        count(*)
    )
    from {{ ref('revenue_lines') }}
    where {{ shape_of(raw) == 'periods' }} and code in ('ended', 'paused') and line_end is null
    having count(*) > 0

{% if 'exclusion' in raw %}
    union all
    select 3, 'usage_only', 'Revenue holds only usage charges, so each month''s charges stand in for MRR.'
    where exists (from {{ ref('revenue_lines') }} where is_usage and code is null)
{% endif %}

{% if shape_of(raw) == 'months' %}
    union all
    select 3, 'invoiced_months', format(
        '{:.1f}% of revenue is paid every 3, 6 or 12 months with nothing in between. If those are annual or '
        || 'quarterly invoices, they are not MRR: export invoice lines with their periods.',
        100 * sum(revenue) filter (looks_invoiced) / sum(revenue)
    )
    from {{ ref('revenue_histories') }}
    having sum(revenue) filter (looks_invoiced) > 0.002 * sum(revenue)
{% endif %}

    union all
    select 4, 'constant_rates', format(
        'Amounts are converted to {} at constant rates: {}.',
        coalesce(any_value(coverage.currency), 'the reporting currency'),
        string_agg(format('{} {:.6g}', rates.currency, rate), ', ' order by rates.currency)
    )
    from {{ ref('currency_rates') }} as rates, coverage
    where rate != 1
    having count(*) > 0

    union all
    select 5, code, 'Some customers'' movements add up to less than zero, and count as zero. The export may start after they did.'
    from {{ ref('excluded_revenue') }}
    where code = 'negative_balance' and amount < -0.01 * rows

    union all
    select 6, 'unmatched_ids', format(
        'Only {} of the {} ids in {} match revenue. Check that both use the same ids.', ids_matched, ids, input
    )
    from {{ ref('input_summary') }}
    where input != 'revenue' and ids_matched < ids / 2

{% for input, table, is_incomplete in [
    ('usage', source('raw_usage'), 'customer_id is null or month is null'),
    ('licenses', source('raw_licenses'), 'customer_id is null or start_date is null'),
    ('firmographics', source('raw_firmographics'), 'customer_id is null'),
    ('marketing', source('raw_marketing'), 'date is null'),
] %}
    union all
    select 7, 'incomplete_rows', format('Rows of {{ input }} left out for lack of an id or date: {}.', count(*))
    from {{ table }}
    where {{ is_incomplete }}
    having count(*) > 0
{% endfor %}

    union all
    select 7, 'repeated_firmographics', format('Rows of firmographics left out as repeats of a customer and date: {}.', repeat_count)
    from (
        select count(customer_id) - (select count(*) from {{ ref('stg_firmographics') }}) as repeat_count
        from {{ source('raw_firmographics') }}
    )
    where repeat_count > 0

    union all
    select 8, entry ->> 'code', entry ->> 'note'
    from (select unnest((metadata -> 'notes')::json[]) as entry from {{ select_ingest_metadata() }})
)

select note, code from notes order by position, note
