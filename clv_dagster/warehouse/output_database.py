"""Copying the published tables to the user's own database, in one transaction."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa

from clv_dagster.errors import UserError
from clv_dagster.settings import Settings
from clv_dagster.warehouse.database_url import format_missing_driver, redact_secrets, resolve_database_url

BATCH_ROWS = 10_000
REGISTRY = "clv_published_tables"  # lists the tables that we wrote, which alone we may replace
COLUMN_TYPES = {
    pa.types.is_boolean: sa.Boolean,
    pa.types.is_integer: sa.BigInteger,
    pa.types.is_floating: sa.Double,
    pa.types.is_date: sa.Date,
    pa.types.is_timestamp: sa.DateTime,
}


class OutputDatabase:
    """The database that `output_database` names. A relative SQLite path starts at `base_directory`."""

    def __init__(self, settings: Settings, base_directory: Path) -> None:
        self._setting, self._base_directory = settings.output_database or "", base_directory
        self._schema = settings.output_schema

    def write_tables(self, paths: Mapping[str, Path], *, run_id: str) -> None:
        """Replace each named table by the rows of its Parquet file. A reader sees all old or all new rows."""
        with self._begin_transaction() as connection:
            # A SQLite file has no schemas.
            metadata = sa.MetaData(None if connection.dialect.name == "sqlite" else self._schema)
            if metadata.schema and not sa.inspect(connection).has_schema(metadata.schema):
                connection.execute(sa.schema.CreateSchema(metadata.schema))
            registry = sa.Table(
                REGISTRY, metadata, sa.Column("table_name", sa.Text), sa.Column("run_id", sa.Text)
            )
            registry.create(connection, checkfirst=True)
            _refuse_overwrite(connection, registry, list(paths))
            # On SQLite this statement also opens the transaction, which DDL alone does not.
            connection.execute(registry.delete().where(registry.c.table_name.in_(list(paths))))
            connection.execute(registry.insert(), [{"table_name": name, "run_id": run_id} for name in paths])
            for name, path in paths.items():
                with pq.ParquetFile(path) as file:
                    columns = [
                        sa.Column(field.name, _get_column_type(field.type)) for field in file.schema_arrow
                    ]
                    table = sa.Table(name, metadata, *columns)
                    _clear_table(connection, table)
                    for batch in file.iter_batches(BATCH_ROWS):
                        _insert_rows(connection, table, batch)

    @contextmanager
    def _begin_transaction(self) -> Iterator[sa.Connection]:
        try:
            url = resolve_database_url(self._setting, self._base_directory)
        except UserError as error:
            raise _create_error(str(error)) from None
        try:
            with sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True).begin() as connection:
                yield connection
            return
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            cause = format_missing_driver(error, url)
        except Exception as error:  # a driver raises its own types from a bulk copy
            cause = str(getattr(error, "orig", None) or error).strip()
        # Raised outside the handler, so that the driver's error is not chained to it for a log to print.
        raise _create_error(redact_secrets(cause, url))


def _create_error(cause: str) -> UserError:
    return UserError(
        f"Cannot write to output_database: {cause}\nIts tables are unchanged, and the output directory holds "
        "this run's results. Correct the cause, and run again."
    )


def _refuse_overwrite(connection: sa.Connection, registry: sa.Table, names: list[str]) -> None:
    own_tables = set(connection.scalars(sa.select(registry.c.table_name)))
    inspector = sa.inspect(connection)
    if foreign := [
        name for name in names if name not in own_tables and inspector.has_table(name, registry.schema)
    ]:
        raise UserError(
            f"it already holds {', '.join(foreign)}, which clv did not write and will not replace. "
            "Rename them, or set another output_schema."
        )


def _get_column_type(arrow_type: pa.DataType) -> sa.types.TypeEngine:
    if pa.types.is_decimal(arrow_type):
        return sa.Numeric(arrow_type.precision, arrow_type.scale)
    return next(
        (column_type for matches, column_type in COLUMN_TYPES.items() if matches(arrow_type)), sa.Text
    )()


def _clear_table(connection: sa.Connection, table: sa.Table) -> None:
    """Delete the rows if the columns are unchanged, which keeps users' views and grants. Else recreate it."""
    inspector = sa.inspect(connection)
    if inspector.has_table(table.name, table.schema):
        existing = inspector.get_columns(table.name, table.schema)
        actual = [(column["name"], column["type"].python_type) for column in existing]
        if actual == [(column.name, column.type.python_type) for column in table.columns]:
            connection.execute(table.delete())
            return
        table.drop(connection)
    table.create(connection)


def _insert_rows(connection: sa.Connection, table: sa.Table, batch: pa.RecordBatch) -> None:
    if connection.dialect.driver != "psycopg":
        connection.execute(table.insert(), batch.to_pylist())
        return
    # COPY, which SQLAlchemy does not offer, is many times faster than inserts.
    name = connection.dialect.identifier_preparer.format_table(table).replace("%%", "%")
    with connection.connection.cursor().copy(f"copy {name} from stdin") as copy:
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            copy.write_row(row)
