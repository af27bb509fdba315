-- Customers who may have several revenue lines for one product and month.
-- grain: one row per customer
-- ephemeral: true
{% from 'macros/revenue.sql' import repeating_customers, select_line_months, shape_of %}
select distinct customer_id from (
{{ repeating_customers('(%s)' % select_line_months(ref('priced_lines'), shape_of(columns('raw_revenue'))), 'customer_id, product') }}
)
