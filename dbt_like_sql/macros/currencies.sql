{# Approximate US dollars per unit in the 2020s. They only show the direction of a quote, and convert nothing. #}
{% set DOLLARS_PER_UNIT = {
    'USD': 1, 'EUR': 1.1, 'GBP': 1.3, 'CHF': 1.1, 'CAD': 0.75, 'AUD': 0.68, 'NZD': 0.62, 'SGD': 0.75, 'JPY': 0.0075,
    'CNY': 0.14, 'HKD': 0.128, 'INR': 0.012, 'KRW': 0.00077, 'SEK': 0.1, 'NOK': 0.1, 'DKK': 0.148, 'PLN': 0.25,
    'CZK': 0.044, 'HUF': 0.0028, 'RON': 0.22, 'BRL': 0.19, 'MXN': 0.053, 'CLP': 0.0011, 'COP': 0.00025, 'ZAR': 0.056,
    'ILS': 0.28, 'AED': 0.272, 'SAR': 0.267, 'TRY': 0.04, 'THB': 0.029, 'MYR': 0.23, 'IDR': 0.000065, 'PHP': 0.018,
    'TWD': 0.032, 'VND': 0.000041, 'KWD': 3.26,
} %}

{% macro select_typical_rates() %}
(
    values {% for code, rate in DOLLARS_PER_UNIT.items() %}('{{ code }}', {{ rate }}::double){{ ', ' if not loop.last }}{% endfor %}
)
{% endmacro %}
