"""A published table as Parquet and CSV files."""

import re
from pathlib import Path

from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.results_database import LAST_PUBLISHED
from clv_dagster.warehouse.sql_models import quote_identifier, quote_literal

FORMULA_PREFIX = r"^(\s*[=+\-@]|[\t\r])"
MONTHLY_TABLES = ("customer_mrr", "customer_forecast", "cohorts")
MAX_MONTHLY_CSV_ROWS = 1_048_575  # what a spreadsheet holds under its header


def export_table(warehouse: Warehouse, table: str, directory: Path, *, run_id: str) -> None:
    """Write a table of the staging database to `directory`. The Parquet file's metadata names the run."""
    source, path = f"{LAST_PUBLISHED}.main.{quote_identifier(table)}", directory / table
    options = f"kv_metadata {{run_id: {quote_literal(run_id)}}}"
    warehouse.execute_sql(f"copy {source} to {quote_literal(f'{path}.parquet')} ({options})")
    if (
        table in MONTHLY_TABLES
        and warehouse.fetch_scalar(f"select count(*) from {source}") > MAX_MONTHLY_CSV_ROWS
    ):
        return
    columns = ", ".join(
        _escape_formulas(name, column_type)
        for name, column_type, *_ in warehouse.fetch_rows(f"describe {source}")
    )
    warehouse.execute_sql(f"copy (select {columns} from {source}) to {quote_literal(f'{path}.csv')}")


def _escape_formulas(name: str, column_type: str) -> str:
    """SQL for a column, with an apostrophe before any header or text that a spreadsheet would evaluate."""
    value = quote_identifier(name)
    if column_type.startswith(("VARCHAR", "ENUM")):
        value = f"regexp_replace({value}::varchar, '{FORMULA_PREFIX}', '''\\1')"
    header = re.sub(FORMULA_PREFIX, r"'\1", name)
    return f"{value} as {quote_identifier(header)}"
