"""The staging database: a private copy of `clv.duckdb`, verified, migrated and with lost history restored.

The published file itself is never opened, so a reader who has it open cannot block a run.
"""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import duckdb

from clv_dagster.errors import UserError
from clv_dagster.warehouse.migrations import migrate_database
from clv_dagster.warehouse.results_database import (
    FILE_NAME,
    FORMAT_VERSION,
    STORED_TABLES,
    Publication,
    create_missing_tables,
    read_publication,
)
from clv_dagster.warehouse.sql_models import quote_identifier, quote_literal

# The oldest storage version, which the DuckDB inside a BI tool can read too.
STORAGE_VERSION = "v1.0.0"


def create_staging_database(output_directory: Path, path: Path) -> Publication:
    """Write the staging database at `path`, and return the publication that it holds."""
    published_path = output_directory / FILE_NAME
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        attach = f"attach {quote_literal(path)} as staging (type duckdb"
        if published_path.exists():
            shutil.copyfile(published_path, path)
            shutil.copymode(published_path, path)
            migrate_database(connection, _attach_verified(connection, f"{attach})", published_path))
        else:
            connection.execute(f"{attach}, storage_version '{STORAGE_VERSION}'); use staging; begin")
            create_missing_tables(connection)
            connection.execute("commit")
        recovered_month_count = _recover_history(connection, output_directory)
        return replace(read_publication(connection), recovered_month_count=recovered_month_count)


def _attach_verified(connection: duckdb.DuckDBPyConnection, attach: str, published_path: Path) -> int:
    """The format version. Every column is scanned, because DuckDB verifies a checksum only on reading."""
    try:
        connection.execute(f"{attach}; use staging")
        [(format_version,)] = connection.execute("select format_version from state.publication").fetchall()
        tables = connection.execute(
            "select schema_name, table_name from duckdb_tables() where database_name = 'staging'"
        ).fetchall()
        for table in tables:
            name = ".".join(map(quote_identifier, table))
            connection.execute(f"select bit_xor(hash(*columns(*))) from {name}").fetchall()
    except (duckdb.Error, ValueError):
        raise UserError(
            f"{published_path} is damaged, or was not written by clv. It has been left as it is. Restore it "
            "from a backup, or move it away: `clv run` then recovers the history from the Parquet files "
            "beside it. If it is your own file, choose another --out directory."
        ) from None
    if format_version > FORMAT_VERSION:
        raise UserError(
            f"{published_path} has format {format_version}, from a later release. Upgrade clv-dagster."
        )
    return int(format_version)


def _recover_history(connection: duckdb.DuckDBPyConnection, output_directory: Path) -> int:
    """Restore history from Parquet files that a run unknown to this database wrote, and count its months.

    That is the case after `clv.duckdb` was moved away or replaced by an older backup.
    """
    known_run_ids = {run_id for (run_id,) in connection.execute("select run_id from state.runs").fetchall()}
    month_count = 0
    for table in STORED_TABLES["main"]:
        path = output_directory / f"{table}.parquet"
        if not path.exists():
            if not known_run_ids and path.with_suffix(".csv").exists():
                raise _create_recovery_error(path.with_suffix(".csv"))
            continue
        # DuckDB would read *, ? and [ in a path as a glob pattern.
        source = quote_literal(re.sub(r"[*?\[]", r"[\g<0>]", str(path.absolute())))
        rows = f"read_parquet({source}, hive_partitioning = false)"
        try:
            sql = f"select decode(value) from parquet_kv_metadata({source}) where key = 'run_id'"
            if all(run_id in known_run_ids for (run_id,) in connection.execute(sql).fetchall()):
                continue
            connection.execute(f"create or replace temp table recovered as from {rows}")
        except duckdb.Error:
            if known_run_ids:  # the database is intact, and publishing repairs the file
                continue
            raise _create_recovery_error(path) from None
        connection.execute(f"delete from {table} where as_of_month in (select as_of_month from recovered)")
        connection.execute(f"insert into {table} by name from recovered")
        [(count,)] = connection.execute("select count(distinct as_of_month) from recovered").fetchall()
        month_count = max(month_count, count)
    return month_count


def _create_recovery_error(path: Path) -> UserError:
    return UserError(
        f"{path} may hold past forecasts that {FILE_NAME} lacks, and they cannot be recovered from it. "
        f"Restore {FILE_NAME} from a backup, move that file away, or choose another --out directory."
    )
