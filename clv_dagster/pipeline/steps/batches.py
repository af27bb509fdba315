"""Applying a function to a query's rows in batches, so that memory does not grow with their number."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa

from clv_dagster.modeling.parallel import run_parallel
from clv_dagster.warehouse.connection import ROW_GROUP_ROWS, Warehouse

CONCURRENT_BATCHES = 8
BATCH_ROWS = ROW_GROUP_ROWS // CONCURRENT_BATCHES

JobFactory = Callable[[pa.Table], Callable[[], Any]]


def map_batches(warehouse: Warehouse, sql: str, create_job: JobFactory) -> Iterator[list[Any]]:
    """The results of a job for each batch of the rows of `sql`, a few batches at a time and in order."""
    with warehouse.open_cursor() as cursor:
        batches = cursor.sql(sql).to_arrow_reader(BATCH_ROWS)
        while jobs := [create_job(pa.table(batch)) for batch in islice(batches, CONCURRENT_BATCHES)]:
            yield run_parallel(jobs)


def store_batches(warehouse: Warehouse, table: str, sql: str, create_job: JobFactory) -> int:
    """Write the DataFrames of `map_batches` to `table`, and return their row count. `sql` must have rows."""
    row_count = 0
    for frames in map_batches(warehouse, sql, create_job):
        frame = pd.concat(frames)
        warehouse.store_frame(table, frame, append=row_count > 0)
        row_count += len(frame)
        warehouse.report_progress(f"{table}: {row_count:,} rows")
    return row_count
