{# How each input was read, which loading stores as JSON in the raw table's comment. #}
{% macro select_ingest_metadata() %}
(
    select table_name[5:] as input, comment::json as metadata
    from duckdb_tables()
    where database_name = current_database() and starts_with(table_name, 'raw_') and (metadata ->> 'source') != 'none'
)
{% endmacro %}
