"""Streaming a table or query from a user's database, with its secrets kept out of every message."""

import re
from pathlib import Path

import sqlalchemy

from clv_dagster.errors import UserError
from clv_dagster.ingest.readers.raw_table import RawTable, load_rows
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.database_url import format_missing_driver, redact_secrets, resolve_database_url

BATCH_ROWS = 10_000


def read_database(warehouse: Warehouse, base_directory: Path, table: str) -> RawTable:
    url = resolve_database_url(warehouse.settings.database or "", base_directory)
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
        raise UserError(f"there is no SQLite file at {url.database}. Correct the setting database.")
    try:
        return _stream_rows(warehouse, url, warehouse.settings.database_tables[table].strip())
    except (ImportError, sqlalchemy.exc.NoSuchModuleError) as error:
        raise UserError(format_missing_driver(error, url)) from None
    except (sqlalchemy.exc.SQLAlchemyError, ValueError, TypeError) as error:
        cause = redact_secrets(str(getattr(error, "orig", None) or error).strip(), url)
    # Raised outside the handler, so that the driver's error is not chained to it for a log to print.
    raise UserError(f"{cause}\nCheck the settings database and database_tables.{table}.")


def _stream_rows(warehouse: Warehouse, url: sqlalchemy.URL, source: str) -> RawTable:
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    if re.fullmatch(r"[\w.$-]+", source):
        source = "select * from " + ".".join(map(engine.dialect.identifier_preparer.quote, source.split(".")))
    # The transaction is never committed.
    with engine.connect().execution_options(yield_per=BATCH_ROWS, no_parameters=True) as connection:
        if engine.driver == "psycopg":
            _load_dates_as_text(connection)
        result = connection.exec_driver_sql(source)
        table = RawTable([name.strip() for name in result.keys()])  # noqa: SIM118
        load_rows(warehouse, result, width=len(table.header), header_row=0)
    return table


def _load_dates_as_text(connection: sqlalchemy.Connection) -> None:
    """psycopg raises on the date `infinity`, which Python cannot represent."""
    from psycopg.types.string import TextLoader

    for type_name in ("date", "timestamp", "timestamptz"):
        connection.connection.adapters.register_loader(type_name, TextLoader)
