"""Upgrading a copy of `clv.duckdb` from an earlier format version."""

import duckdb

from clv_dagster.warehouse.results_database import FORMAT_VERSION, create_missing_tables


def migrate_database(connection: duckdb.DuckDBPyConnection, format_version: int) -> None:
    if format_version < FORMAT_VERSION:
        create_missing_tables(connection)
    for version in range(format_version, FORMAT_VERSION):
        _MIGRATIONS[version](connection)


def _migrate_from_version_1(connection: duckdb.DuckDBPyConnection) -> None:
    """Publish the forecast paths, and give each forecast those of its settings that version 1 stored."""
    connection.execute(
        """
        insert into forecast_path_history by name from state.forecast_paths;
        drop table state.forecast_paths;

        update clv_history
        set settings = json_object(
            'discount_rate', discount_rate, 'horizon', horizon_months, 'margins', margins::json
        )
        from (select distinct as_of_month, discount_rate, margins from forecast_path_history) as terms
        where terms.as_of_month = clv_history.as_of_month;

        insert into state.runs select run_id, published_at, as_of_month from state.publication;
        """
    )


_MIGRATIONS = {1: _migrate_from_version_1}
