-- What a reader must know about how far the forecast could be learned and tested.
-- grain: one row per note
-- group: publishing
with facts as (
    select
        facts.*, portfolio.short_horizon_months, portfolio.horizon_months, extrapolated_share,
        (select max(horizon_months) from {{ ref('backtest') }}) as tested_months,
        (select history_months from {{ ref('origins') }} where purpose = 'forecast') as history_months,
        (
            select count(*) from {{ ref('contract_lines') }}, {{ ref('calendar') }}
            where notice_month = as_of_month and not has_notice_date
        ) as undated_notices,
        (select count(*) from {{ ref('acquisition_clv') }}) as acquisition_groups,
        (select count(*) from {{ ref('feature_screen') }}) as screened,
        (
            select array_to_string(list_sort(list(distinct split_part(feature, ':', 2)))[:5], ', ')
            from {{ ref('feature_screen') }}
            where feature like '%:%'
        ) as screened_names
    from {{ ref('model_facts') }} as facts, {{ ref('portfolio') }} as portfolio
),

notes as (
    select unnest([
        'assumed_churn', 'extrapolated', 'short_backtest', 'one_off_events', 'baseline_fallback', 'unseen_notices',
        'leaking_features',
        'no_acquisition_value'
    ]) as code,
    unnest([
        if(
            assumed_churn > 0,
            format(
                'With no leavers to learn from, the forecast assumes that {:g}% leave each year (the setting assumed_churn). '
                'The backtest holds only customers who stayed, so it makes that forecast look too low.',
                100 * assumed_churn
            ),
            null
        ),
        if(
            extrapolated_share > 0,
            format(
                'History supports {} of the {} months. The rest, {:.0f}% of value, is extrapolated from the observed trend.',
                fitted_months, horizon_months, 100 * extrapolated_share
            ),
            null
        ),
        if(
            tested_months < short_horizon_months,
            format(
                'The history is too short to backtest {} months ahead, so the backtest has a {}-month horizon.',
                short_horizon_months, tested_months
            ),
            null
        ),
        if(
            len(one_off_months) > 0,
            format(
                'Prices or customers moved all at once in {}. The forecast treats that as a one-off, not as a trend.',
                array_to_string([strftime(month, '%Y-%m') for month in list_sort(one_off_months)], ', ')
            ),
            null
        ),
        if(
            fallback_method is not null,
            format(
                'The baseline {} was clearly more accurate than the model in the backtest, so the forecast follows it '
                'over the tested months.',
                fallback_method
            ),
            null
        ),
        if(
            undated_notices > 0,
            format(
                'The forecast ends {} contract lines whose notice has no date. The backtest could not see such notices. '
                'A notice_date column would let it.',
                undated_notices
            ),
            null
        ),
        if(
            screened > 0,
            format(
                'Inputs that describe customers as they are today were left out of the models, because they give the '
                'outcome away: {}. The table feature_screen says why.',
                coalesce(screened_names, 'licences')
            ),
            null
        ),
        if(
            acquisition_groups = 0,
            'Too few customers were won during this history to value a new one, so acquisition_clv is empty.',
            null
        )
    ]) as note
    from facts
)

from notes where note is not null
union all
from {{ ref('planning_notes') }}
