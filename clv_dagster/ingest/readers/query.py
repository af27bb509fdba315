"""The `[queries]` setting: DuckDB SQL over the files in DATA, with no other file or network access."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from clv_dagster.errors import UserError
from clv_dagster.ingest.cleaning import skip_rows_without_data
from clv_dagster.ingest.parsing.columns import MISSING, NULLS, ColumnParser
from clv_dagster.ingest.parsing.names import has_word
from clv_dagster.ingest.readers.files import read_unmapped_file
from clv_dagster.ingest.readers.parquet import read_parquet
from clv_dagster.ingest.readers.raw_table import RawTable, drop_cells, quote_path
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.sql_models import quote_identifier, quote_literal

_ID_HEADER = r"\w*id|ids|number|no|code|key|sku|ref|zip|customer|account|client|company|plan|product|month"
_ISO_TIMESTAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?"


def select_query_files(warehouse: Warehouse, query: str, paths: list[Path]) -> list[Path]:
    """Those of `paths` whose stem `query` names as a table."""
    tree = json.loads(warehouse.fetch_scalar("select json_serialize_sql(?::varchar)", query))
    if tree["error"] or len(tree["statements"]) != 1:
        raise UserError(
            f"{tree.get('error_message', 'It is not one statement')}. Write one SELECT statement."
        )
    names = {name.lower() for name in _list_table_names(tree)}
    files: dict[str, Path] = {}
    for path in paths:
        if (stem := path.stem.lower()) in names and files.setdefault(stem, path) != path:
            raise UserError(f"{files[stem].name} and {path.name} are both the table {stem}. Rename one.")
    return list(files.values())


def _list_table_names(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and node.get("type") == "BASE_TABLE":
        yield node["table_name"]
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _list_table_names(child)


def read_query(warehouse: Warehouse, query: str, paths: list[Path], *, temporary_directory: Path) -> RawTable:
    """Run `query` in a separate database that holds a view of each file in `paths` that it names."""
    directory = temporary_directory.resolve()
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "memory_limit": f"{warehouse.settings.memory_limit_gb}GiB",
        "temp_directory": str(directory / "spill"),
        "threads": 1,  # keeps the order of rows, and so their numbers, reproducible
    }
    titles: list[str] = []
    with duckdb.connect(config=config) as sandbox:
        for index, path in enumerate(select_query_files(warehouse, query, paths)):
            titles += _convert_file(warehouse, path, directory / f"{index}.parquet", query=query).titles
            sandbox.execute(
                f"create view {quote_identifier(path.stem)} as "
                f"from read_parquet({quote_path(directory / f'{index}.parquet')}, hive_partitioning = false)"
            )
        allowed = f"[{quote_literal(directory)}, {quote_path(directory)}]"
        sandbox.execute(
            f"set enable_progress_bar = false; set TimeZone = 'UTC'; set allowed_directories = {allowed}; "
            "set enable_external_access = false; set lock_configuration = true"
        )
        try:
            sandbox.sql(query).write_parquet(str(directory / "result.parquet"))
        except (duckdb.ProgrammingError, duckdb.DataError, duckdb.PermissionException) as error:
            cause = str(error).partition("\n\n")[0].strip()
            tables = ", ".join(path.stem for path in paths) or "none"
            raise UserError(f"{cause}\nCorrect the query. It can read these tables: {tables}.") from None
    return replace(read_parquet(warehouse, directory / "result.parquet"), titles=titles)


def _convert_file(warehouse: Warehouse, path: Path, target: Path, *, query: str) -> RawTable:
    """Write `path` as Parquet, with types for the columns that `query` names. The others stay text."""
    try:
        table = read_unmapped_file(warehouse, path)
        parser = ColumnParser(warehouse, table)
        skip_rows_without_data(parser, path.stem, key_index=0, date_index=None)
        values = _type_columns(parser, query)
        columns = ", ".join(
            f"{values[i]} as {quote_identifier(name)}" for i, name in enumerate(table.header) if name
        )
        warehouse.execute_sql(
            f"copy (select {columns} from {parser.relation} order by input_row) to {quote_literal(target)}"
        )
    except UserError as error:
        raise UserError(f"in {path.name}, {error}") from None
    finally:
        drop_cells(warehouse)
    return table


def _type_columns(parser: ColumnParser, query: str) -> dict[int, str]:
    indexes = range(len(parser.header))
    values = {i: parser.get_text(i, NULLS) if parser.is_text(i) else f"c{i}" for i in indexes}
    texts = [i for i in indexes if parser.is_text(i) and parser.sample_values(i)]
    named = {i for i in texts if parser.header[i].replace('"', '""').lower() in query.lower()}
    numbers = [i for i in texts if parser.holds_numbers(i) and not _is_date_with_points(parser, i)]
    dates = [
        i for i in texts if i not in numbers and parser.holds_dates(i) and not _is_id(parser, i, "month")
    ]
    if named.intersection(dates):
        # Every date column takes part, because any one may show the order of day and month.
        parsed = parser.parse_dates({f"date {i}": i for i in dates}, are_optional=True)
        values |= {i: _add_time(parser, i, parsed[f"date {i}"]) for i in dates}
    measures = {
        i: "" for i in numbers if i in named and not _is_id(parser, i) and not _has_lossy_digits(parser, i)
    }
    for index, value in parser.parse_numbers(measures).items():
        is_integer = not parser.has_rows(f"{value} != round({value})")
        values[index] = f"({value})::bigint" if is_integer else value
    return values


def _is_date_with_points(parser: ColumnParser, index: int) -> bool:
    return bool(re.fullmatch(r"\d+\.\d\d?\.\d+", parser.sample_values(index)[0]))


def _is_id(parser: ColumnParser, index: int, exception: str = "") -> bool:
    last_word = parser.header[index].replace("_", " ").split()[-1:] or [""]
    return has_word(last_word[0], _ID_HEADER) and not has_word(
        last_word[0], f"paid|void|{exception or 'valid'}"
    )


def _has_lossy_digits(parser: ColumnParser, index: int) -> bool:
    """Whether a number would lose a leading zero, its 16th digit, or a sign such as %."""
    signs = parser.list_signs([index])
    has_lossy_rows = parser.has_rows(rf"regexp_matches({parser.get_text(index, MISSING)}, '^0\d|^\d{{16}}')")
    return has_lossy_rows or "%" in signs or len(signs) > 1


def _add_time(parser: ColumnParser, index: int, date: str) -> str:
    """An ISO timestamp keeps its local time of day, so that a query can order by it."""
    if not re.match(_ISO_TIMESTAMP, parser.sample_values(index)[0]):
        return date
    return (
        rf"{date} + coalesce(try_cast(regexp_extract(c{index}, '\d\d:\d\d(:\d\d)?') as time), time '00:00')"
    )
