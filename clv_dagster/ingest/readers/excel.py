"""Reading one sheet of an xlsx workbook."""

import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook, CellError

from clv_dagster.errors import UserError
from clv_dagster.ingest.parsing.names import normalize_name
from clv_dagster.ingest.readers.raw_table import (
    MAX_HEADER_ROW,
    HeaderScorer,
    RawTable,
    find_header,
    format_cell,
    load_rows,
    split_header,
    validate_size,
)
from clv_dagster.warehouse.connection import Warehouse


def read_excel(warehouse: Warehouse, path: Path, score_header: HeaderScorer, *, table: str) -> RawTable:
    """Read the sheet named `table`, or else the one whose header matches best."""
    with zipfile.ZipFile(path) as archive:
        validate_size(sum(member.file_size for member in archive.infolist()), ".xlsx")
    with CalamineWorkbook.from_path(path) as workbook:
        names = [name for name in workbook.sheet_names if normalize_name(name) == normalize_name(table)]
        sheets = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False)
            for name in names or workbook.sheet_names
        }
    first_rows = {
        name: [list(map(format_cell, row)) for row in islice(sheet.iter_rows(), MAX_HEADER_ROW)]
        if sheet.height
        else []
        for name, sheet in sheets.items()
    }
    headers = {name: find_header(rows, score_header) for name, rows in first_rows.items()}
    if len(complete := [name for name, (_, match) in headers.items() if match.is_complete]) > 1:
        raise UserError(f"the sheets {complete} could each be the table. Name the right one {table!r}.")
    name = max(headers, key=lambda name: headers[name][1])
    index = headers[name][0]
    header, titles = split_header(first_rows[name], index)
    raw_table = RawTable(header, [name, *titles])
    rows: Iterator[Any] = islice(sheets[name].iter_rows(preserve_errors=True), index + 1, None)
    cells = ((cell.value if isinstance(cell, CellError) else cell for cell in row) for row in rows)
    load_rows(warehouse, cells, width=len(header), header_row=index + 1)
    return raw_table
