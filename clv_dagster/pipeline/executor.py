"""The one way to run a node, for the command line, Dagster, `clv check` and Python."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from clv_dagster import ingest
from clv_dagster.errors import UserError
from clv_dagster.pipeline.graph import Check, Node
from clv_dagster.pipeline.step import Metadata, load_steps
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.results_database import LAST_PUBLISHED

if TYPE_CHECKING:
    import pandas as pd

    from clv_dagster.pipeline.build_cache import BuildCache

    InputData = Path | Mapping[str, pd.DataFrame]


@dataclass(frozen=True)
class CheckResult:
    check: Check
    failure: str | None

    @property
    def stops_run(self) -> bool:
        return self.check.is_blocking and self.failure is not None


@dataclass(frozen=True)
class NodeResult:
    node: Node
    metadata: Metadata
    check_results: list[CheckResult] = field(default_factory=list)
    seconds: float = 0.0
    is_reused: bool = False


@dataclass(frozen=True)
class Executor:
    """Builds nodes in `warehouse` from `data`.

    With a `cache`, which a run on an output directory has, unchanged nodes are reused. Without one there is
    no earlier publication and no reader for warnings, so only blocking checks on this run's tables apply.
    """

    warehouse: Warehouse
    data: InputData
    cache: BuildCache | None = None

    def execute_nodes(self, nodes: Iterable[Node], *, rebuild: Iterable[str] = ()) -> Iterator[NodeResult]:
        """Yield each node's result. After yielding one whose blocking check failed, raise its message.

        The nodes in `rebuild` are built even if they are unchanged.
        """
        for node in nodes:
            result = self._execute_node(node, may_reuse=node.name not in rebuild)
            yield result
            for check_result in result.check_results:
                if check_result.stops_run:
                    raise UserError(check_result.failure)

    def evaluate_checks(self, node: Node) -> list[CheckResult]:
        """The results of the node's checks, up to the first that stops the run."""
        results = []
        for check in node.checks:
            if self.cache:
                results.append(CheckResult(check, self.cache.evaluate_check(node, check)))
            elif check.is_blocking and LAST_PUBLISHED not in check.inputs:
                results.append(CheckResult(check, check.evaluate(self.warehouse)))
            if results and results[-1].stops_run:
                break
        return results

    def _execute_node(self, node: Node, may_reuse: bool) -> NodeResult:
        start = time.perf_counter()
        if self.cache:
            metadata, is_reused = self.cache.build_node(node, self._build_table, may_reuse=may_reuse)
        else:
            metadata, is_reused = self._build_table(node), False
        check_results = self.evaluate_checks(node)
        return NodeResult(node, metadata, check_results, time.perf_counter() - start, is_reused)

    def _build_table(self, node: Node) -> Metadata:
        if node.kind == "input":
            return self._load_input(node.name.removeprefix("raw_"))
        if node.kind == "step":
            step = load_steps()[node.name]
            with self.warehouse.restrict_to(step.inputs, step.settings, step.name):
                return step.run(self.warehouse)
        self.warehouse.build_sql_model(node.name)
        return {}

    def _load_input(self, table: str) -> Metadata:
        states_before = get_file_states(self.data)
        metadata = ingest.load_input(self.warehouse, self.data, table)
        if get_file_states(self.data) != states_before:
            raise UserError(f"{self.data} changed while it was read. Run again once it is written.")
        return dict(metadata)


def get_file_states(data: InputData, *other_paths: Path) -> dict[str, list[int]]:
    """The size and modification time of each input file, and of those `other_paths` that exist."""
    paths = [*(ingest.find_input_files(data).values() if isinstance(data, Path) else ()), *other_paths]
    return {path.name: [path.stat().st_size, path.stat().st_mtime_ns] for path in paths if path.exists()}
