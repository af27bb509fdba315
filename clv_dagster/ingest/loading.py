"""One input to one typed raw table. How it was read is stored as JSON in the table's comment."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from clv_dagster.errors import UserError
from clv_dagster.ingest.attributes import parse_attributes
from clv_dagster.ingest.cleaning import merge_equivalent_values
from clv_dagster.ingest.column_mapping import map_columns, score_header
from clv_dagster.ingest.input_files import find_input_files, list_table_files
from clv_dagster.ingest.parsing.columns import ColumnParser
from clv_dagster.ingest.readers.files import read_file
from clv_dagster.ingest.readers.query import read_query, select_query_files
from clv_dagster.ingest.readers.raw_table import RawTable, drop_cells
from clv_dagster.ingest.remedies import create_error
from clv_dagster.ingest.revenue import build_revenue_query, validate_revenue
from clv_dagster.ingest.revenue.mapping import refine_mapping
from clv_dagster.ingest.revenue.validation import reject_lagging_export
from clv_dagster.ingest.shapes import DATE_COLUMNS, SHAPES, get_column_type
from clv_dagster.ingest.suggestions import create_mapping_error
from clv_dagster.ingest.typed_table import TypedTable
from clv_dagster.settings import INPUT_TABLES
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.sql_models import quote_identifier, quote_literal

InputData = Path | Mapping[str, Any]
# The raw table is replaced only once this one has passed validation.
INCOMING = "incoming_rows"


def load_input(warehouse: Warehouse, data: InputData, table: str) -> dict[str, str | int]:
    """Write `raw_<table>` from a directory, a revenue file or DataFrames by name, and return its metadata."""
    source = _describe_source(warehouse, data, table)
    try:
        metadata = _load_rows(warehouse, data, table) if source else _create_empty_table(warehouse, table)
        warehouse.execute_sql(
            f"drop table if exists raw_{table}; alter table {INCOMING} rename to raw_{table}"
        )
    except UserError as error:
        raise UserError(f"Cannot read {source}: {error}") from None
    except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
        raise UserError(f"Cannot load {source}: {str(error).splitlines()[0]}. Export it again.") from None
    finally:
        drop_cells(warehouse)
        warehouse.execute_sql(f"drop table if exists {INCOMING}")
    metadata = {"source": source or "none"} | metadata
    warehouse.execute_sql(f"comment on table raw_{table} is {quote_literal(json.dumps(metadata))}")
    summary: dict[str, str | int] = {
        name: value for name, value in metadata.items() if isinstance(value, str)
    }
    if source:
        summary["notes"] = "\n".join(note["note"] for note in metadata["notes"])
    return summary | {"rows": warehouse.fetch_scalar(f"select count(*) from raw_{table}")}


def _describe_source(warehouse: Warehouse, data: InputData, table: str) -> str:
    """Where `table` comes from, or '' for an optional input that is not given."""
    settings = warehouse.settings
    if isinstance(data, Mapping) and (unknown := [name for name in data if name not in INPUT_TABLES]):
        raise UserError(f"Unknown input {unknown[0]!r}. The inputs are {', '.join(INPUT_TABLES)}.")
    if isinstance(data, Mapping) and table in data:
        return f"{table} DataFrame"
    if table in settings.database_tables:
        return f"{table} in the database"
    if isinstance(data, Mapping):
        if table == "revenue" or table in settings.queries:
            raise UserError(f"There is no {table} table. Give a DataFrame under the key {table!r}.")
        return ""
    if table in settings.queries:
        return f"queries.{table}"
    if path := find_input_files(data).get(table):
        return path.name
    if table == "revenue" or not data.exists():
        problem = (
            f"There is no revenue table in {data}. Give a directory that holds revenue.csv, revenue.xlsx or "
            "revenue.parquet, or the revenue file itself."
        )
        remedies = {
            f"If it is {path.name}": {"queries": {"revenue": f"select * from {quote_identifier(path.stem)}"}}
            for path in _list_other_tables(data)[:3]
        }
        raise create_error(settings, problem, remedies)
    return ""


def _list_other_tables(data: InputData) -> list[Path]:
    """The tables in `data` that are not inputs."""
    if isinstance(data, Mapping):
        return []
    inputs = [path for name, path in find_input_files(data).items() if name in INPUT_TABLES]
    return [path for path in list_table_files(data) if path not in inputs]


def _create_empty_table(warehouse: Warehouse, table: str) -> dict[str, Any]:
    shape = next(shape for shape in SHAPES if shape.table == table)
    columns = [
        f'"{name}" {get_column_type(name)}'
        for name in (shape.required if table == "usage" else shape.columns)
    ]
    warehouse.execute_sql(f"create or replace table {INCOMING} (input_row bigint, {', '.join(columns)})")
    return {}


def _read_cells(
    warehouse: Warehouse, data: InputData, table: str, *, directory: Path
) -> tuple[RawTable, list[Path]]:
    """Load the source into the view `cells`. Returns its header, and the files that were read."""
    settings = warehouse.settings
    # pandas and SQLAlchemy are slow to import, and most runs read only files.
    if isinstance(data, Mapping) and table in data:
        from clv_dagster.ingest.readers.dataframe import read_dataframe

        return read_dataframe(warehouse, data[table], directory), []
    if isinstance(data, Mapping) or table in settings.database_tables:
        from clv_dagster.ingest.readers.database import read_database

        base_directory = Path() if isinstance(data, Mapping) else data if data.is_dir() else data.parent
        return read_database(warehouse, base_directory, table), []
    if query := settings.queries.get(table):
        paths = list_table_files(data)
        raw_table = read_query(warehouse, query, paths, temporary_directory=directory)
        return raw_table, select_query_files(warehouse, query, paths)
    path = find_input_files(data)[table]
    raw_table = read_file(
        warehouse,
        path,
        partial(score_header, table=table, settings=settings),
        table=table,
        select_measures=lambda header: (
            map_columns(header, table, settings).unmapped_indexes if table == "usage" else ()
        ),
    )
    return raw_table, [path]


def _load_rows(warehouse: Warehouse, data: InputData, name: str) -> dict[str, Any]:
    """Write and validate `INCOMING`, and return its metadata."""
    with TemporaryDirectory(dir=warehouse.directory) as directory:
        raw_table, paths = _read_cells(warehouse, data, name, directory=Path(directory))
        parser, mapping = (
            ColumnParser(warehouse, raw_table),
            map_columns(raw_table.header, name, warehouse.settings),
        )
        reject_lagging_export(mapping)
        mapping = refine_mapping(parser, mapping)
        if mapping.missing:
            is_file = bool(paths) and name not in warehouse.settings.queries
            raise create_mapping_error(parser, mapping, _list_other_tables(data) if is_file else [])
        table = TypedTable(parser, mapping)
        table.labels += [*raw_table.titles, *(path.stem for path in paths)]
        query = build_revenue_query(table) if name == "revenue" else _build_side_table_query(table)
        warehouse.execute_sql(f"create or replace table {INCOMING} as {query}")
        for column in ("customer_id", "product"):
            if column in table:
                merge_equivalent_values(parser, INCOMING, column, table=name)
        if name == "revenue":
            validate_revenue(table, INCOMING)
    return _collect_metadata(table) | {"files": [path.name for path in paths]}


def _build_side_table_query(table: TypedTable) -> str:
    shape = table.mapping.shape
    attributes: dict[str, str] = {}
    table.parse_columns()
    if shape.table != "fx_rates":
        # Rows after the as-of month must not change the types inferred for earlier ones.
        as_of, date = (
            table.settings.as_of,
            next((table[name] for name in DATE_COLUMNS if name in table), None),
        )
        is_known = f"coalesce({date} <= last_day(date '{as_of}-01'), true)" if as_of and date else "true"
        attributes, indexes = parse_attributes(table.parser, table.mapping, is_known)
        table.roles |= dict.fromkeys(indexes, "attribute")
    # Usage can be very large, so it gets only the columns provided.
    names = [name for name in shape.columns if name in table or shape.table != "usage"]
    columns = table.select_values(names) + [
        f"{sql} as {quote_identifier(name)}" for name, sql in attributes.items()
    ]
    return f"select input_row::bigint as input_row, {', '.join(columns)} from {table.parser.relation}"


def _collect_metadata(table: TypedTable) -> dict[str, Any]:
    mapping = table.mapping
    used = [
        repr(header) if role == "attribute" else role if header == role else f"{role} from {header!r}"
        for index, role in table.roles.items()
        for header in [mapping.header[index]]
    ]
    used += [f"{len(mapping.month_indexes)} months"] if mapping.month_indexes else []
    accounted = {*table.roles, *mapping.month_indexes}
    ignored = [
        repr(header) for index, header in enumerate(mapping.header) if header and index not in accounted
    ]
    notes = [("export", mapping.export["note"])] if "note" in mapping.export else []
    return {
        "shape": mapping.shape.name,
        **({"export": mapping.export["title"]} if mapping.export else {}),
        "columns": ", ".join(used),
        **({"ignored_columns": ", ".join(ignored)} if ignored else {}),
        **table.parser.formats,
        "statuses": table.statuses,
        "notes": [{"code": code, "note": note} for code, note in notes + table.parser.notes],
    }
