"""Splitting a SQL model into ranges of customer_id, so that its joins and aggregates fit in memory.

A model opts in with `-- partitioned:` and the inputs to split. Each output row must depend only on one
customer's rows of those inputs, or be a partial sum that its consumer adds up.
"""

from itertools import pairwise

import duckdb

from clv_dagster.warehouse.sql_models import quote_identifier, quote_literal

ROWS_PER_GB = 2_000_000  # input rows whose joins and aggregates fit in 1 GiB of DuckDB's memory
SAMPLE_ROWS = 10_000


def split_query(
    connection: duckdb.DuckDBPyConnection, sql: str, tables: list[str], *, memory_limit_gb: float
) -> list[str]:
    """`sql` once for each range, in order of customer_id. The first of `tables` determines the ranges."""
    if not tables or not (bounds := _find_bounds(connection, tables[0], ROWS_PER_GB * memory_limit_gb)):
        return [sql]
    queries = []
    for lower, upper in pairwise(["", *bounds, None]):
        condition = f"customer_id >= {quote_literal(lower)}"
        if upper is not None:
            condition += f" and customer_id < {quote_literal(upper)}"
        ranges = ", ".join(
            f"{table} as not materialized (from main.{table} where {condition})"
            for table in map(quote_identifier, tables)
        )
        queries.append(f"with {ranges} from (\n{sql}\n)")
    return queries


def _find_bounds(connection: duckdb.DuckDBPyConnection, table: str, range_rows: float) -> list[str]:
    """The values of customer_id that divide `table` into ranges of about `range_rows` rows or fewer."""
    name = quote_identifier(table)
    [(row_count,)] = connection.execute(f"select count(*) from {name}").fetchall()
    if (range_count := int(row_count // range_rows) + 1) == 1:
        return []
    [(bounds,)] = connection.execute(
        f"select quantile_disc(customer_id, ?) from {name} "
        f"using sample reservoir({SAMPLE_ROWS} rows) repeatable (0)",
        [[index / range_count for index in range(1, range_count)]],
    ).fetchall()
    return sorted(set(bounds))
