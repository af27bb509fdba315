-- The segments that each profile of customer_profiles belongs to, one under each cut.
-- grain: one row per profile
-- key: profile_id
-- group: marts
-- ephemeral: true
select customer_id as profile_id, list(segment_id) as segment_ids
from {{ ref('reporting_segments') }}
join {{ ref('segment_ids') }} using (segment_by, segment)
where customer_id in (select profile_id from {{ ref('customer_profiles') }})
group by all
