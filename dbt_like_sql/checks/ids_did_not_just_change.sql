-- Many customer ids were replaced by new ones within the last six months, which leaves too little history to learn
-- churn from. Map the old ids to the new under [queries] in clv.toml, or set --as-of to a month before the change.
-- If those customers really left, put trust_months = true at the top of clv.toml.
-- asset: history_coverage
select strftime(migration_month, '%Y-%m') as ids_changed_in
from {{ ref('history_coverage') }}, {{ ref('reporting_period') }}
where date_diff('month', migration_month, as_of_month) < 6
