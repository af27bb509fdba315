"""Reading Parquet, with its column types."""

import re
from pathlib import Path

from clv_dagster.ingest.readers.raw_table import RawTable, quote_path
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.sql_models import quote_literal


def read_parquet(warehouse: Warehouse, path: Path) -> RawTable:
    """The view `cells` reads `path` lazily, so the file must outlive it."""
    source = f"read_parquet({quote_path(path)}, hive_partitioning = false)"
    schema = warehouse.fetch_rows(f"describe from {source}")
    table = RawTable([name.strip() for name, *_ in schema])
    zones = _read_time_zones(path) if any(row[1].endswith("TIME ZONE") for row in schema) else {}
    names = [f"c{index}" for index in range(len(schema))]
    values = [f"{_localize_timestamp(name, zones.get(index))} as {name}" for index, name in enumerate(names)]
    warehouse.execute_sql(
        f"create temp view cells as select {', '.join(values)}, input_row "
        f"from {source} with ordinality as file({', '.join(names)}, input_row)"
    )
    return table


def _read_time_zones(path: Path) -> dict[int, str | None]:
    """Parquet stores instants in UTC. Only the Arrow schema in its metadata has each column's zone."""
    import pyarrow.parquet

    with path.open("rb") as file:
        schema = pyarrow.parquet.read_schema(file)
    return {index: getattr(field.type, "tz", None) for index, field in enumerate(schema)}


def _localize_timestamp(column: str, zone: str | None) -> str:
    if zone in (None, "UTC"):
        return column
    if offset := re.fullmatch(r"([+-])(\d\d):?(\d\d)", zone or ""):
        return f"timezone('UTC', {column}) {offset[1]} to_minutes({60 * int(offset[2]) + int(offset[3])})"
    return f"timezone({quote_literal(zone)}, {column})"
