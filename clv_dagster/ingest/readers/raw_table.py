"""What every reader produces: a header, and the rows below it in the temporary view `cells`."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

import duckdb

from clv_dagster.errors import UserError
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.sql_models import quote_literal

MAX_COLUMNS = 1000
MAX_HEADER_ROW = 50
MAX_FILE_GB = {".csv": 20, ".tsv": 20, ".xlsx": 1, ".parquet": 20}
_END_MARKER = "clv-dagster: end of input"


@dataclass(frozen=True)
class RawTable:
    """The view `cells` has the columns input_row, c0, c1 and so on. `titles` is the text above the header."""

    header: Sequence[str]
    titles: Sequence[str] = ()
    delimiter: str = ""

    def __post_init__(self) -> None:
        if not any(self.header):
            raise UserError("it is empty. Export it again, with a header row.")
        if (count := len(self.header)) > MAX_COLUMNS:
            raise UserError(f"it has {count:,} columns and the limit is {MAX_COLUMNS:,}. Remove some.")


@dataclass(frozen=True, order=True)
class HeaderMatch:
    """How well a row serves as the header. A greater match is better."""

    is_complete: bool
    column_count: int
    width: int


# Scores a row, given whether it is the widest of the first rows.
HeaderScorer = Callable[[Sequence[str], bool], tuple[bool, int]]
# Gives the indexes of a header's measures, whose text is not needed if they are plain numbers.
MeasureSelector = Callable[[Sequence[str]], Sequence[int]]


def find_header(rows: Sequence[Sequence[str]], score_header: HeaderScorer) -> tuple[int, HeaderMatch]:
    """The index of the first of `rows` with the best match, and that match."""
    rows = [[cell.strip() for cell in row] for row in rows] or [[]]
    widths = [max((index + 1 for index, cell in enumerate(row) if cell), default=0) for row in rows]
    widest = widths.index(max(widths))
    matches: list[HeaderMatch] = []
    for index, row in enumerate(rows):
        matches.append(HeaderMatch(*score_header(row, index == widest), widths[index]))
        if index == widest + 1 and matches[widest].is_complete and not matches[index].is_complete:
            break  # the data has begun
    return matches.index(max(matches)), max(matches)


def split_header(rows: Sequence[Sequence[str]], index: int) -> tuple[list[str], list[str]]:
    """The header at `index`, and the non-empty cells above it."""
    header = [cell.strip() for cell in rows[index]] if rows else []
    return header, [cell for row in rows[:index] for cell in row if cell.strip()]


def validate_size(byte_count: int, suffix: str) -> None:
    if byte_count > (limit := MAX_FILE_GB.get(suffix, MAX_FILE_GB[".csv"])) * 10**9:
        raise UserError(
            f"it holds {byte_count / 10**9:.1f} GB and the limit is {limit} GB. "
            "Export fewer columns or years, as Parquet."
        )


def quote_path(path: Path) -> str:
    """`path` as a SQL literal for a DuckDB reader, which would take *, ? and [ for a glob pattern."""
    return quote_literal(re.sub(r"[*?\[]", r"[\g<0>]", str(path.resolve())))


def format_cell(value: Any) -> str:
    """A typed value as text that can be parsed in only one way."""
    if isinstance(value, str) or value is None:
        return value or ""
    text = str(value)
    if number := re.fullmatch(r"(-?\d+)\.(\d+)", text):
        # An integer may be an id, and three decimals look like a group of thousands.
        return number[1] if not int(number[2]) else text + "0" * (len(number[2]) == 3)
    return text


def load_rows(warehouse: Warehouse, rows: Iterable[Iterable[Any]], *, width: int, header_row: int) -> None:
    """Stream rows of Python values into `cells`."""
    with open_spool(warehouse, width=width, delimiter=",", header_row=header_row) as spool:
        writer = csv.writer(spool, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerows(map(format_cell, row) for row in rows)


def drop_cells(warehouse: Warehouse) -> None:
    warehouse.execute_sql("drop view if exists temp.cells; drop table if exists temp.file_cells")


def load_delimited(
    warehouse: Warehouse, path: Path, types: Sequence[str], *, delimiter: str, options: str
) -> int:
    """Load `path` into `file_cells`, whose rowid follows the order of the file. Returns the row count."""
    columns = {f"c{index}": sql_type for index, sql_type in enumerate(types)}
    return warehouse.fetch_scalar(
        f"""create or replace temp table file_cells as from read_csv(
            {quote_path(path)}, auto_detect = false, header = false, hive_partitioning = false,
            delim = {quote_literal(delimiter)}, quote = '"', escape = '"', columns = {columns}, {options}
        )"""
    )


def create_cells_view(warehouse: Warehouse, *, width: int, header_row: int, row_count: int) -> None:
    columns = ", ".join(f"c{index}" for index in range(width))
    warehouse.execute_sql(
        f"create temp view cells as select {columns}, rowid + {header_row + 1} as input_row "
        f"from file_cells where rowid < {row_count}"
    )


@contextmanager
def open_spool(warehouse: Warehouse, *, width: int, delimiter: str, header_row: int) -> Iterator[TextIO]:
    """A temporary CSV file for the rows below the header, loaded as text into `cells` when the block ends."""
    with TemporaryDirectory(dir=warehouse.directory) as directory:
        path = Path(directory) / "rows.csv"
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
            # DuckDB drops everything after a quote that is never closed, and this row with it.
            file.write(f"\n{_END_MARKER}\n")
        invalid_row = _load_spool(warehouse, path, width=width, delimiter=delimiter)
    if invalid_row:
        raise UserError(
            f"row {header_row + invalid_row} has more cells than the header's {width}, or a quote that is "
            f"not closed. Put quotes around values that hold {delimiter!r}, and double any quote inside them."
        )
    row_count = warehouse.fetch_scalar("select count(*) - 1 from file_cells")
    create_cells_view(warehouse, width=width, header_row=header_row, row_count=row_count)


def _load_spool(warehouse: Warehouse, path: Path, *, width: int, delimiter: str) -> int | None:
    """Load `path` into `file_cells`, and return the number of its first malformed row, if any."""
    options = r"new_line = '\n', null_padding = true, parallel = false"
    try:
        # One column more than the header has detects rows that an unquoted delimiter has shifted.
        load_delimited(warehouse, path, ["varchar"] * (width + 1), delimiter=delimiter, options=options)
    except duckdb.InvalidInputException as error:
        if not (line := re.search(r"Line: (\d+)", str(error))):
            raise
        return int(line[1])
    return warehouse.fetch_scalar(
        f"""select 1 + coalesce(
            min(rowid) filter (trim(c{width}) != ''),
            if(count(*) filter (c0 = '{_END_MARKER}') = 0, count(*), null)
        ) from file_cells"""
    )
