-- Marketing spend in the reporting currency, and what it brought. A measure that the input lacks is null.
-- grain: one row per date and segment
select
    marketing.date,
    coalesce(sum((marketing.spend * if(marketing.currency is null, 1, rates.rate))::decimal(18, 4)), 0)::double as spend,
{% for measure in ('signups', 'purchases') %}
    sum(coalesce(marketing.{{ measure }}, missing.{{ measure }})::decimal(18, 4))::double as {{ measure }}{{ ',' if loop.first }}
{% endfor %}
{% for column, type in columns('raw_marketing').items() if type == 'VARCHAR' and column != 'currency' %}
    , marketing.{{ column | name }}
{% endfor %}
from {{ source('raw_marketing') }} as marketing
cross join (select 0 * max(columns(['signups', 'purchases'])) as "\0" from {{ source('raw_marketing') }}) as missing
left join {{ ref('currency_rates') }} as rates on marketing.currency = rates.currency
where marketing.date is not null
group by all
order by all
