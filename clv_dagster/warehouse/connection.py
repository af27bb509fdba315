"""The connection to the DuckDB work database."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import duckdb

from clv_dagster.errors import UserError
from clv_dagster.schemas import SCHEMAS
from clv_dagster.settings import Settings
from clv_dagster.warehouse.customer_ranges import split_query
from clv_dagster.warehouse.sql_models import load_sql_models, quote_identifier, quote_literal

if TYPE_CHECKING:
    import pandas as pd

STEP_CATALOG = "step_inputs"
MEMORY_PER_THREAD_GB = 0.125  # DuckDB's documented minimum; with less, joins fail instead of spilling
# DuckDB compresses an insert of whole row groups at once, and holds a smaller one in memory.
ROW_GROUP_ROWS = 32_768
DEFAULT_THREADS = "select current_setting('threads')"


class Warehouse:
    """A work database, in memory unless `path` is given, and the settings that its SQL models read.

    `is_training` is false in a run that only scores. Long steps call `report_progress`, and may write
    temporary files to `directory`.
    """

    def __init__(
        self,
        settings: Settings,
        path: Path | None = None,
        *,
        is_training: bool = True,
        report_progress: Callable[[str], None] = lambda message: None,
    ) -> None:
        self.settings = settings
        self.directory = path.parent if path else None
        self.is_training = is_training
        self.report_progress = report_progress
        self.connection = duckdb.connect(
            config={"autoinstall_known_extensions": False, "memory_limit": f"{settings.memory_limit_gb}GiB"}
        )
        max_threads = int(settings.memory_limit_gb / MEMORY_PER_THREAD_GB)
        self.execute_sql(
            f"set threads = {min(max_threads, self.fetch_scalar(DEFAULT_THREADS))}; "
            "set enable_progress_bar = false; set global TimeZone = 'UTC'"
        )
        if path:
            # Without a write-ahead log, a killed run leaves the tables of the last checkpoint.
            self.execute_sql(
                f"set temp_directory = {quote_literal(path.with_suffix('.tmp'))}; "
                f"attach {quote_literal(path)} as work "
                f"(type duckdb, recovery_mode 'no_wal_writes', row_group_size {ROW_GROUP_ROWS}); use work"
            )
        self.catalog = self.fetch_scalar("select current_database()")
        self._step_output: str | None = None
        self._versions: dict[str, int] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def execute_sql(self, sql: str, *parameters: Any) -> None:
        # An undrained result would block the next statement and hide its own errors.
        self.fetch_rows(sql, *parameters)

    def fetch_rows(self, sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql, parameters).fetchall()

    def fetch_scalar(self, sql: str, *parameters: Any) -> Any:
        return self.fetch_rows(sql, *parameters)[0][0]

    def frame(self, sql: str, *parameters: Any) -> pd.DataFrame:
        """The result of `sql` as a DataFrame."""
        return self.connection.execute(sql, parameters).df()

    def open_cursor(self) -> duckdb.DuckDBPyConnection:
        """A second connection that sees the same tables, to stream a result while the first one writes."""
        cursor = self.connection.cursor()
        cursor.execute(f"use {quote_identifier(self.fetch_scalar('select current_database()'))}")
        return cursor

    def list_tables(self) -> set[str]:
        return {name for (name,) in self.fetch_rows("show tables")}

    def is_view(self, name: str) -> bool:
        sql = "from duckdb_views() where database_name = ? and view_name = ?"
        return bool(self.fetch_rows(sql, self.catalog, name))

    def get_columns(self, table: str) -> dict[str, str]:
        """Column names and DuckDB types, in order."""
        return {row[0]: row[1] for row in self.fetch_rows(f"describe {quote_identifier(table)}")}

    def get_version(self, table: str) -> int:
        """How often this connection has replaced `table`: a cache key for objects derived from it."""
        return self._versions.get(table, 0)

    def store_table(self, table: str, sql: str, *parameters: Any, append: bool = False) -> None:
        """Write the result of `sql` to `table`. A step may write only the table of its own name."""
        if self._step_output not in (None, table):
            raise RuntimeError(f"The step {self._step_output} cannot write the table {table}.")
        name = self._qualify_name(table)
        self.execute_sql(
            f"insert into {name}\n{sql}" if append else f"create or replace table {name} as\n{sql}",
            *parameters,
        )
        self._versions[table] = self.get_version(table) + 1
        if self._step_output:
            self._expose_tables([table])

    def store_frame(self, table: str, frame: pd.DataFrame, append: bool = False) -> None:
        """Write `frame` to `table`, with the types that `schemas` declares for its columns, if any.

        A frame with no rows needs no columns: the declared ones are added.
        """
        casts = _cast_columns(table)
        if frame.empty:
            frame = frame.assign(**{name: None for name in casts if name not in frame})
        columns = ", ".join(casts.get(name, quote_identifier(name)) for name in frame)
        self.connection.register("new_rows", frame)
        try:
            self.store_table(table, f"select {columns} from new_rows", append=append)
        finally:
            self.connection.unregister("new_rows")

    def render_sql(self, name: str) -> str:
        """The SQL model of that name in `dbt_like_sql`, rendered for this database and these settings."""
        return load_sql_models()[name].render(var=self._get_variable, columns=self.get_columns)

    def build_sql_model(self, name: str) -> None:
        """Create the model's table, or a view if its SQL has the line `-- materialized: view`.

        Columns get the types that `schemas` declares.
        """
        sql = self.render_sql(name)
        if name in SCHEMAS:
            sql = f"select * replace ({', '.join(_cast_columns(name).values())}) from (\n{sql}\n)"
        self.execute_sql(
            f"drop {'view' if self.is_view(name) else 'table'} if exists {quote_identifier(name)}"
        )
        kind = "view" if "\n-- materialized: view\n" in sql else "table"
        first, *others = split_query(
            self.connection,
            sql,
            load_sql_models()[name].list_field("partitioned"),
            memory_limit_gb=self.settings.memory_limit_gb,
        )
        self.execute_sql(f"create {kind} {quote_identifier(name)} as\n{first}")
        for query in others:
            self.execute_sql(f"insert into {quote_identifier(name)}\n{query}")
        self._versions[name] = self.get_version(name) + 1

    @contextmanager
    def restrict_to(self, inputs: Iterable[str], setting_names: Iterable[str], output: str) -> Iterator[None]:
        """Resolve table names in a catalog that holds only `inputs` and, once written, `output`.

        Reading a setting that is not in `setting_names` raises an AttributeError.
        """
        self.execute_sql(f"attach ':memory:' as {STEP_CATALOG}; use {STEP_CATALOG}")
        self._step_output, settings = output, self.settings
        self.settings = settings.model_copy()
        for name in Settings.model_fields.keys() - set(setting_names):
            del vars(self.settings)[name]
        try:
            self._expose_tables(inputs)
            yield
        finally:
            self._step_output, self.settings = None, settings
            self.execute_sql(f"use {quote_identifier(self.catalog)}; detach {STEP_CATALOG}")

    def _expose_tables(self, tables: Iterable[str]) -> None:
        for table in tables:
            self.execute_sql(
                f"create or replace view {quote_identifier(table)} as from {self._qualify_name(table)}"
            )

    def _qualify_name(self, table: str) -> str:
        return f"{quote_identifier(self.catalog)}.main.{quote_identifier(table)}"

    def _get_variable(self, name: str) -> Any:
        return self.is_training if name == "training" else getattr(self.settings, name)


def _cast_columns(table: str) -> dict[str, str]:
    """For each declared column of `table`, SQL that casts it to its type."""
    return {name: f'"{name}"::{column.type} as "{name}"' for name, column in SCHEMAS.get(table, {}).items()}


@contextmanager
def translate_storage_errors(directory: Path, *other_types: type[Exception]) -> Iterator[None]:
    """Turn out-of-memory and I/O errors into a `UserError`. `other_types` are treated as I/O errors too."""
    other_types += OSError, duckdb.IOException, duckdb.TransactionException, duckdb.FatalException
    try:
        yield
    except duckdb.OutOfMemoryException as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"{cause}. Raise the setting memory_limit_gb, or free some disk space.") from None
    except other_types as error:
        cause = str(error).partition("\n")[0]
        raise UserError(
            f"{cause}\nCheck that {directory} is writable, that its disk has room and that no other "
            "program has locked its files, then run again. Nothing already published is lost."
        ) from None
