-- Each customer's attributes as they stood at the end of the snapshot month. Undated rows always apply.
-- grain: one row per customer and snapshot month with firmographics
-- key: customer_id, month
-- ephemeral: true
{% set identifiers = ('customer_id', 'name', 'parent_id', 'valid_from') %}
select
    snapshot.customer_id,
    snapshot.month
{% for column, type in columns('stg_firmographics').items() if column not in identifiers %}
    , firmographics.{{ column | name }}{{ '::float' if type == 'DOUBLE' }} as {{ ('firmographics:' ~ column) | name }}
{% endfor %}
from {{ ref('snapshot_months') }} as snapshot
asof join {{ ref('stg_firmographics') }} as firmographics
    on firmographics.customer_id = snapshot.customer_id
    and last_day(snapshot.month) >= coalesce(firmographics.valid_from, date '0001-01-01')
