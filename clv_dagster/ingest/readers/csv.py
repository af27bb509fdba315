"""Reading delimited text. Only measures are loaded as numbers: type inference corrupts ids and dates."""

import csv
import math
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, AnyStr

import charset_normalizer
import duckdb

from clv_dagster.errors import UserError
from clv_dagster.ingest.readers.raw_table import (
    MAX_HEADER_ROW,
    HeaderScorer,
    MeasureSelector,
    RawTable,
    create_cells_view,
    find_header,
    load_delimited,
    open_spool,
    split_header,
)
from clv_dagster.warehouse.connection import Warehouse

# Almost any bytes are valid Windows-1252, so it comes last.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
DELIMITERS = ",;\t|"
BLOCK_SIZE = 2**22


def read_csv(
    warehouse: Warehouse, path: Path, score_header: HeaderScorer, *, select_measures: MeasureSelector
) -> RawTable:
    encoding = _detect_encoding(path)
    with path.open(encoding=encoding) as file:
        lines = islice(iter(lambda: file.readline(BLOCK_SIZE), ""), MAX_HEADER_ROW)
        first_lines = [line.lstrip("\ufeff") for line in lines]
        table, header_row = _detect_header(first_lines, score_header)
        width, delimiter = len(table.header), table.delimiter
        measures = _find_plain_numbers(warehouse, table, first_lines[header_row:], select_measures)
        types = ["double" if index in measures else "varchar" for index in range(width)]
        if encoding == "utf_8" and _load_regular_file(
            warehouse, path, types, table=table, header_row=header_row
        ):
            return table
        with open_spool(warehouse, width=width, delimiter=delimiter, header_row=header_row) as spool:
            for block in chain(first_lines[header_row:], _read_blocks(file)):
                # DuckDB skips empty lines without counting them, which would shift row numbers in messages.
                spool.write(f"\n{block}".replace("\n\n", "\n \n").replace("\n\n", "\n \n")[1:])
    return table


def _load_regular_file(
    warehouse: Warehouse, path: Path, types: list[str], *, table: RawTable, header_row: int
) -> bool:
    """Load `path` into `cells` in parallel and with no copy. False unless each line is one row of `types`."""
    try:
        row_count = load_delimited(
            warehouse, path, types, delimiter=table.delimiter, options=f"skip = {header_row}"
        )
    except (duckdb.InvalidInputException, duckdb.ConversionException):
        return False
    # An empty line, a quoted line break and an unclosed quote each give fewer rows than lines.
    if header_row + row_count != _count_lines(path):
        return False
    create_cells_view(warehouse, width=len(types), header_row=header_row, row_count=row_count)
    return True


def _count_lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(
            len(block.splitlines()) if b"\r" in block else block.count(b"\n", 0, -1) + 1
            for block in _read_blocks(file)
        )


def _find_plain_numbers(
    warehouse: Warehouse, table: RawTable, lines: list[str], select_measures: MeasureSelector
) -> set[int]:
    """The measures that `lines` write as plain numbers, unless the decimal separator may be a comma."""
    if table.delimiter == ";" or warehouse.settings.decimal_mark == ",":
        return set()
    columns = list(zip(*csv.reader(lines, delimiter=table.delimiter), strict=False))
    texts = {i: "\n".join(columns[i]).strip() for i in select_measures(table.header) if i < len(columns)}
    if any("," in text for text in texts.values()):
        return set()
    return {index for index, text in texts.items() if re.fullmatch(r"(-?\d+(\.\d+)?(\n+|\Z))+", text)}


def _detect_header(lines: list[str], score_header: HeaderScorer) -> tuple[RawTable, int]:
    """The header under the delimiter that gives the best match, and the number of its last line."""
    candidates = []
    text = "".join(lines)
    for delimiter in [delimiter for delimiter in DELIMITERS if delimiter in text] or DELIMITERS[:1]:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        numbered = [(row, reader.line_num) for row in reader]
        rows = [row for row, _ in numbered]
        index, match = find_header(rows, score_header)
        candidates.append((match, split_header(rows, index), delimiter, numbered[index][1] if rows else 0))
    _, (header, titles), delimiter, line_number = max(candidates, key=lambda candidate: candidate[0])
    return RawTable(header, titles, delimiter), line_number


def _read_blocks(file: IO[AnyStr]) -> Iterator[AnyStr]:
    """Blocks of whole lines."""
    while block := file.read(BLOCK_SIZE) + file.readline(BLOCK_SIZE):
        yield block


def _detect_encoding(path: Path) -> str:
    with path.open("rb") as file:
        # ASCII is valid in every encoding, and the whole file may not fit in memory.
        block = next((block for block in _read_blocks(file) if not block.isascii()), b"")
    block += b"\0" * (len(block) % 2 if block.startswith(b"\xff\xfe") else 0)
    matches = charset_normalizer.from_bytes(block, cp_isolation=ENCODINGS, threshold=math.inf)
    if not matches:
        raise UserError("it is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 CSV or xlsx.")
    return min((match.encoding for match in matches), key=ENCODINGS.index)
