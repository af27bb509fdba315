{# The label of each code for why a row of revenue, or a part of one, is not MRR. Logic branches on the codes. #}
{% set LABELS = {
    'no_customer': 'no customer id',
    'no_amount': 'no amount',
    'no_date': 'no date',
    'zero_amount': 'zero amount',
    'subtotal': 'subtotal',
    'test': 'test mode',
    'deleted': 'deleted',
    'void': 'void or draft',
    'pending': 'never started',
    'unpaid': 'failed, refunded or written off',
    'paused': 'paused or unpaid',
    'inactive': 'not active in that month',
    'ended': 'cancelled with no end date',
    'trial': 'trial',
    'tax': 'tax',
    'usage': 'usage charge',
    'proration': 'proration',
    'one_off': 'one-off',
    'credit': 'credit or refund',
    'repeated': 'repeated line',
    'superseded': 'replaced by a later version',
    'negative_balance': 'balance below zero',
    'no_month_end': 'in force at no month end',
    'incomplete_month': 'after the last complete month',
    'deferred': 'deferred',
    'rounding': 'rounding and part months',
} %}

{% macro label_exclusion(code) %}
case {{ code }} {% for key, label in LABELS.items() %}when '{{ key }}' then '{{ label }}' {% endfor %}end
{% endmacro %}

{# The code of a row of raw revenue that is not MRR whatever its dates, or null. Loading gives `exclusion`. #}
{% macro classify_row(raw, date, amount, shape) %}
case
    when customer_id is null then 'no_customer'
    when {{ amount }} is null then 'no_amount'
{% if 'exclusion' in raw %}
    when exclusion = 'one_off' and {{ amount }} < 0 then 'credit'
    when exclusion is not null then exclusion
{% endif %}
{% if shape == 'invoices' %}
    when {{ date }} is null then if({{ amount }} < 0, 'credit', 'one_off')
{% else %}
    when {{ date }} is null then 'no_date'
{% endif %}
{% if shape != 'movements' %}
    when {{ amount }} = 0 then 'zero_amount'
{% endif %}
end
{% endmacro %}
