"""`clv.duckdb`, the one file that holds everything a later run needs.

Its schemas are `main` (the published tables), `state` (what the next run compares itself with) and `model`
(what scoring reuses). `STORED_TABLES` are users' stored data: a change to one needs a new format version and
a function in `migrations`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date

import duckdb

from clv_dagster.schemas import SCHEMAS
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.sql_models import quote_identifier

FILE_NAME = "clv.duckdb"
FORMAT_VERSION = 2
LAST_PUBLISHED = "last_published"  # the catalog name under which SQL models read it
STORED_TABLES = {
    "main": ("clv_history", "clv_history_superseded", "forecast_path_history", "forecast_track_record"),
    "state": ("publication", "runs", "revenue_totals", "input_sizes"),
    "model": ("model_card",),
}


@dataclass(frozen=True)
class Publication:
    """The row of `state.publication`. The defaults describe an output directory with no results."""

    run_id: str | None = None
    as_of_month: date | None = None  # of the current results
    files: list[str] = field(default_factory=list)
    report: str | None = None
    recovered_month_count: int = 0  # months of history that only the Parquet files held

    @property
    def version(self) -> str:
        return (
            f"{self.run_id}+{self.recovered_month_count}" if self.recovered_month_count else str(self.run_id)
        )


def create_missing_tables(connection: duckdb.DuckDBPyConnection) -> None:
    """Add the stored tables, and those of their declared columns, that the database lacks."""
    for schema, tables in STORED_TABLES.items():
        connection.execute(f"create schema if not exists {schema}")
        for table in tables:
            columns = {name: f'"{name}" {column.type}' for name, column in SCHEMAS[table].items()}
            connection.execute(f"create table if not exists {schema}.{table} ({', '.join(columns.values())})")
            existing = {row[0] for row in connection.execute(f"describe {schema}.{table}").fetchall()}
            for name in (name for name in columns if name not in existing):
                connection.execute(f"alter table {schema}.{table} add column {columns[name]}")


def read_publication(connection: duckdb.DuckDBPyConnection) -> Publication:
    rows = connection.execute("select run_id, as_of_month, files, report from state.publication").fetchall()
    return Publication(*rows[0]) if rows else Publication()


def write_publication(warehouse: Warehouse, publication: Publication, forecast_month: date) -> None:
    """Replace `state.publication`, and log that its run forecast from `forecast_month`."""
    warehouse.execute_sql(f"delete from {LAST_PUBLISHED}.state.publication")
    warehouse.execute_sql(
        f"insert into {LAST_PUBLISHED}.state.publication values (?, ?, now(), ?, ?, ?)",
        *(FORMAT_VERSION, publication.run_id, publication.as_of_month, publication.files, publication.report),
    )
    warehouse.execute_sql(
        f"insert into {LAST_PUBLISHED}.state.runs values (?, now(), ?)", publication.run_id, forecast_month
    )


def copy_tables(warehouse: Warehouse, schema: str, tables: Iterable[str]) -> None:
    """Copy work tables into a schema of the attached staging database."""
    for table in map(quote_identifier, tables):
        warehouse.execute_sql(f"create or replace table {LAST_PUBLISHED}.{schema}.{table} as from {table}")
