"""Choosing the reader for a file by its suffix."""

import csv
import zipfile
from pathlib import Path

from python_calamine import CalamineError

from clv_dagster.errors import UserError
from clv_dagster.ingest.readers.csv import read_csv
from clv_dagster.ingest.readers.excel import read_excel
from clv_dagster.ingest.readers.parquet import read_parquet
from clv_dagster.ingest.readers.raw_table import HeaderScorer, MeasureSelector, RawTable, validate_size
from clv_dagster.warehouse.connection import Warehouse


def read_file(
    warehouse: Warehouse,
    path: Path,
    score_header: HeaderScorer,
    *,
    table: str,
    select_measures: MeasureSelector = lambda header: (),
) -> RawTable:
    suffix = path.suffix.lower()
    try:
        validate_size(path.stat().st_size, suffix)
        if suffix == ".parquet":
            return read_parquet(warehouse, path)
        if suffix == ".xlsx":
            return read_excel(warehouse, path, score_header, table=table)
        return read_csv(warehouse, path, score_header, select_measures=select_measures)
    except (CalamineError, zipfile.BadZipFile, csv.Error, UnicodeError, PermissionError) as error:
        raise UserError(f"{error}. Check that it opens, and save it again as UTF-8 CSV or xlsx.") from None


def read_unmapped_file(warehouse: Warehouse, path: Path) -> RawTable:
    """Read a file of no known shape. Its header is its first row of full width."""
    return read_file(warehouse, path, lambda row, is_widest: (any(row) and is_widest, 0), table=path.stem)
