-- In the marketing table, a segment has more purchases than signups over its whole history. Check that the two
-- columns are not swapped, and that every purchaser is counted as a signup. These rows have more:
-- asset: stg_marketing
{% set raw = columns('raw_marketing') %}
select *
from {{ source('raw_marketing') }}
where exists (from {{ source('raw_marketing') }} where signups is not null)
window segment as (
    partition by true
{% for column, type in raw.items() if type == 'VARCHAR' and column != 'currency' %}
        , {{ column | name }}
{% endfor %}
)
qualify purchases > coalesce(signups, 0) and sum(purchases) over segment > coalesce(sum(signups) over segment, 0)
order by input_row
