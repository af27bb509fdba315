"""Reading a pandas DataFrame through a Parquet file, so that both give the same table."""

from pathlib import Path
from typing import Any

import pandas as pd

from clv_dagster.errors import UserError
from clv_dagster.ingest.readers.parquet import read_parquet
from clv_dagster.ingest.readers.raw_table import RawTable, format_cell
from clv_dagster.warehouse.connection import Warehouse


def read_dataframe(warehouse: Warehouse, frame: Any, temporary_directory: Path) -> RawTable:
    """Named index levels are read as columns."""
    if not isinstance(frame, pd.DataFrame):
        raise UserError(f"its type is {type(frame).__name__}. Give a pandas DataFrame.")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    table = RawTable([str(name).strip() for name in frame.columns])
    columns = {
        f"c{i}": _convert_column(frame.iloc[:, i].reset_index(drop=True)) for i in range(frame.shape[1])
    }
    path = temporary_directory / "frame.parquet"
    with path.open("wb") as file:
        pd.DataFrame(columns).to_parquet(file, index=False)
    read_parquet(warehouse, path)
    return table


def _convert_column(column: pd.Series) -> pd.Series:
    """Periods become timestamps, and Python objects, which may be of mixed types, become text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    return column.map(format_cell, na_action="ignore").astype("string") if column.dtype == object else column
