-- The other spelling of each Salesforce account id in revenue. The 18-character form adds a checksum to the
-- 15-character one: a character for each group of five, whose bits mark the capital letters.
-- grain: one row per customer with such an id
-- ephemeral: true
with ids as (
    select distinct customer_id from {{ source('raw_revenue') }}
    where customer_id >= '001' and customer_id < '002' and regexp_full_match(customer_id, '[0-9A-Za-z]{15}([A-Z0-5]{3})?')
),

spellings as (
    select
        customer_id,
        customer_id[:15] || array_to_string([
            'ABCDEFGHIJKLMNOPQRSTUVWXYZ012345'[1 + list_sum([
                (customer_id[5 * part + bit + 1] between 'A' and 'Z')::integer << bit for bit in range(5)
            ])::integer] for part in range(3)
        ], '') as long_id
    from ids
)

select customer_id, if(customer_id = long_id, customer_id[:15], long_id) as other_id
from spellings
where starts_with(long_id, customer_id) and other_id not in (from ids)
