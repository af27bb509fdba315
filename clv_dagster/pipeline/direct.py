"""Building tables in memory, without Dagster or publishing: for notebooks, benchmarks and `clv check`."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from clv_dagster.errors import UserError
from clv_dagster.pipeline.executor import Executor
from clv_dagster.pipeline.graph import COMPARISON, PUBLISH, load_graph, load_sql_graph
from clv_dagster.schemas import PUBLISHED
from clv_dagster.settings import Settings, get_explicit_values, load_settings
from clv_dagster.warehouse.connection import Warehouse

if TYPE_CHECKING:
    import pandas as pd

    from clv_dagster.pipeline.executor import InputData


def compute_tables(
    data: InputData | str, tables: Iterable[str] | None = None, settings: Settings | None = None
) -> dict[str, pd.DataFrame]:
    """Result tables by name, with the values that `clv run` gives. Nothing is written.

    Args:
        data: An input directory, a revenue file, or DataFrames by input name, such as `{"revenue": frame}`.
        tables: The tables to compute. Default: all that `clv run` publishes, except those of history.
        settings: Values that override those in the `clv.toml` of a directory or file.
    """
    if tables is None:
        tables = [name for name in PUBLISHED if name not in {*load_graph().history_names, COMPARISON}]
    names = [tables] if isinstance(tables, str) else list(tables)
    with build(data, names, settings) as warehouse:
        return {name: warehouse.frame(f"from {name}") for name in names}


def build(data: InputData | str, names: Iterable[str], settings: Settings | None = None) -> Warehouse:
    """A warehouse with the staging layer, the tables `names` and their ancestors. See `compute_tables`."""
    if isinstance(data, Mapping):
        settings = settings or Settings()
    else:
        data = Path(data)
        settings = load_settings(data, **get_explicit_values(settings))
    warehouse = Warehouse(settings)
    try:
        build_missing_tables(warehouse, [*load_sql_graph().staging_names, *names], data)
    except BaseException:
        warehouse.connection.close()
        raise
    return warehouse


def stage_inputs(warehouse: Warehouse, data: InputData) -> None:
    """Load every input, then build and check the staging layer."""
    build_missing_tables(warehouse, load_sql_graph().staging_names, data)


def build_missing_tables(warehouse: Warehouse, names: Iterable[str], data: InputData | None = None) -> None:
    """Build those of `names` and their ancestors that `warehouse` does not hold yet."""
    names, existing = list(names), warehouse.list_tables()
    graph = load_sql_graph()
    needs_models = not graph.keys() >= set(graph.list_ancestors(names, exclude=existing))
    graph = load_graph() if needs_models else graph
    if invalid := [name for name in names if name not in graph or name in {*graph.history_names, PUBLISH}]:
        raise UserError(
            f"Cannot build {', '.join(map(repr, invalid))}. Name any asset but those of history, which need "
            f"a run: {', '.join(name for name in PUBLISHED if name not in graph.history_names)}."
        )
    nodes = [graph[name] for name in graph.list_ancestors(names, exclude=existing)]
    results = Executor(warehouse, data or {}).execute_nodes(nodes)
    if needs_models:
        from clv_dagster.pipeline.compute import use_compute_resources

        with use_compute_resources(warehouse.settings, is_comparing=COMPARISON in names):
            deque(results, maxlen=0)
    else:
        deque(results, maxlen=0)
