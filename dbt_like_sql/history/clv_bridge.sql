-- Why total value changed from each forecast to the next: new and churned customers, changes of MRR, the outlook and
-- changed settings. The parts add up to the cent.
-- grain: one row per as-of month after the first
-- key: as_of_month
select
    as_of_month,
    previous_month,
{% for term in ('opening', 'new', 'churned', 'mrr_change', 'outlook', 'settings', 'closing') %}
    sum({{ term }}) as {{ term }},
{% endfor %}
from {{ ref('forecast_changes') }}
group by all
order by as_of_month
