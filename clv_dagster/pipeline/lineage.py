"""Column lineage: the upstream assets' columns that each column of a table comes from."""

import json
import logging
from contextlib import suppress
from functools import lru_cache

from platformdirs import user_cache_path

from clv_dagster.pipeline.graph import load_graph
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.manifest import compute_hash
from clv_dagster.warehouse.sql_models import quote_identifier

ColumnSource = tuple[str, str]  # table and column
MAX_TRACED_COLUMNS = 200

logging.getLogger("sqlglot").setLevel(logging.ERROR)  # it warns about each construct that it cannot trace


def find_column_sources(warehouse: Warehouse, table: str) -> dict[str, list[ColumnSource]]:
    """The sources of each column, followed through ephemeral models until they reach an asset."""
    graph = load_graph()

    def get_direct_sources(name: str) -> dict[str, list[ColumnSource]]:
        return _find_direct_sources(warehouse, name, warehouse.get_version(name))

    def resolve_sources(name: str, column: str) -> set[ColumnSource]:
        return {
            each
            for source in get_direct_sources(name).get(column, [])
            for each in (resolve_sources(*source) if graph[source[0]].is_ephemeral else [source])
        }

    return {column: sorted(resolve_sources(table, column)) for column in get_direct_sources(table)}


@lru_cache(maxsize=256)
def _find_direct_sources(warehouse: Warehouse, table: str, version: int) -> dict[str, list[ColumnSource]]:
    """Sources traced through the SQL, or else the input columns of the same name. Cached by `version`."""
    graph, columns = load_graph(), warehouse.get_columns(table)
    inputs = {name: list(warehouse.get_columns(name)) for name in graph[table].inputs if name in graph}
    traced = {}
    if graph[table].kind == "sql" and len(columns) <= MAX_TRACED_COLUMNS:
        # Tracing takes longer than most queries, and the answer seldom changes from run to run.
        sql = warehouse.render_sql(table)
        path = user_cache_path("clv-dagster") / "lineage" / compute_hash(sql, inputs)
        try:
            traced = json.loads(path.read_bytes())
        except (OSError, ValueError):
            traced = _trace_sql(sql, inputs)
            with suppress(OSError):  # a service account may have no writable home
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(traced), "utf-8")
    return {
        column: [(name, source) for name, source in traced.get(column.lower(), [])]
        or [(name, column) for name in inputs if column in inputs[name]]
        for column in columns
    }


def _trace_sql(sql: str, inputs: dict[str, list[str]]) -> dict[str, list[ColumnSource]]:
    from sqlglot import exp
    from sqlglot.lineage import lineage

    schema = {
        table: dict.fromkeys(map(quote_identifier, columns), "text") for table, columns in inputs.items()
    }
    try:
        roots = lineage(None, sql, schema, dialect="duckdb", trim_selects=False)
    except Exception:  # sqlglot does not parse all of DuckDB's SQL, and lineage is not worth a failed run
        return {}
    spellings = {(table, column.lower()): (table, column) for table in inputs for column in inputs[table]}
    leaves = {
        column: {
            (node.source.name, node.name.partition(".")[2].strip('"'))
            for node in root.walk()
            if isinstance(node.source, exp.Table)
        }
        for column, root in roots.items()
    }
    return {
        column: sorted(spellings[key] for key in keys & spellings.keys()) for column, keys in leaves.items()
    }
