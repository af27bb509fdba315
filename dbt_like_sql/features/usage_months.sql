-- The months that the usage table covers for any customer.
-- grain: one row per month
-- ephemeral: true
select distinct month from {{ ref('stg_usage') }}
