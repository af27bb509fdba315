-- An integer id for each segment of reporting_segments, which aggregates several times faster than its two names.
-- grain: one row per segment
-- key: segment_id
-- group: marts
-- ephemeral: true
select (row_number() over (order by segment_by != 'all', segment_by, segment))::smallint as segment_id, *
from (select distinct segment_by, segment from {{ ref('reporting_segments') }})
