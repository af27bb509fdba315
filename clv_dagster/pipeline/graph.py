"""The one graph: a node for each input, SQL model and Python step, and each job's part of it."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Literal

from clv_dagster.pipeline.step import load_steps
from clv_dagster.schemas import PUBLISHED
from clv_dagster.settings import INPUT_TABLES
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.data_tests import find_duplicate_keys, get_data_tests, run_data_test
from clv_dagster.warehouse.results_database import LAST_PUBLISHED
from clv_dagster.warehouse.sql_models import SqlModel, load_sql_models, sort_topologically

Job = Literal["train", "score", "compare"]

PUBLISH = "published_results"
FEATURES = "customer_features"
COMPARISON = "model_comparison"
KEY_CHECK = "key_is_unique"
STATE_TABLES = ("revenue_totals", "input_sizes")  # what the next run's inputs are compared with


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    is_blocking: bool
    evaluate: Callable[[Warehouse], str | None]  # returns the failure message, if any
    inputs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Node:
    """An ephemeral node is built like any other, but Dagster shows it as part of the assets that read it."""

    name: str
    kind: Literal["input", "sql", "step", "publish"]
    group: str
    description: str
    inputs: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    is_ephemeral: bool = False
    is_trained: bool = False

    @property
    def dependencies(self) -> list[str]:
        """The tables that the node or its checks read."""
        names = {*self.inputs, *(name for check in self.checks for name in check.inputs)}
        return sorted(names - {self.name, LAST_PUBLISHED})


class Graph(dict[str, Node]):
    """Nodes by name."""

    def list_ancestors(self, names: Iterable[str], *, exclude: Collection[str] = ()) -> list[str]:
        """`names` and all that they depend on, in build order. The search does not enter `exclude`.

        Nodes that need no model come first, so that a check on the inputs fails before any fit starts.
        """

        def get_dependencies(name: str) -> list[str]:
            return self[name].dependencies if name in self and name not in exclude else []

        ordered = [name for name in sort_topologically(names, get_dependencies) if name not in exclude]
        return sorted(ordered, key=lambda name: name in self._modelled_names)

    def list_with_helpers(self, names: Collection[str], *, exclude: Collection[str] = ()) -> list[str]:
        """`names` and the ephemeral nodes that they read, directly or through one another, in build order."""
        other_assets = {name for name, node in self.items() if not node.is_ephemeral and name not in names}
        members = set(self.list_ancestors(names, exclude={*other_assets, *exclude}))
        return [name for name in self.build_order if name in members]

    def select_nodes(self, job: Job) -> list[str]:
        """The nodes that `job` builds. Scoring restores the trained ones from the stored model."""
        targets = [PUBLISH, COMPARISON] if job == "compare" else [PUBLISH]
        members = set(self.list_ancestors(targets, exclude=self.trained_names if job == "score" else ()))
        return [name for name in self.build_order if name in members]

    def select_assets(self, job: Job) -> list[str]:
        return [name for name in self.select_nodes(job) if not self[name].is_ephemeral]

    def find_descendants(self, is_source: Callable[[Node], bool]) -> set[str]:
        """The nodes for which `is_source` holds, and all that depend on them."""
        names: set[str] = set()
        for name in sort_topologically(self, lambda name: self[name].dependencies if name in self else ()):
            if name in self and (is_source(self[name]) or names.intersection(self[name].dependencies)):
                names.add(name)
        return names

    @cached_property
    def build_order(self) -> list[str]:
        return sorted(self.list_ancestors(self), key=lambda name: name == PUBLISH)

    @cached_property
    def staging_names(self) -> list[str]:
        """The staging layer, whose checks decide whether the inputs can be used."""
        models = load_sql_models()
        return [name for name in self if name in models and models[name].layer == "staging"]

    @cached_property
    def trained_names(self) -> list[str]:
        """The tables that are stored as the model."""
        return [name for name in self.list_ancestors([PUBLISH]) if self[name].is_trained]

    @cached_property
    def history_names(self) -> set[str]:
        """The nodes whose content depends on earlier publications."""
        return self.find_descendants(lambda node: LAST_PUBLISHED in node.inputs) - {PUBLISH}

    @cached_property
    def _modelled_names(self) -> set[str]:
        return self.find_descendants(lambda node: node.kind == "step")


@cache
def load_sql_graph() -> Graph:
    """The inputs and SQL models alone, which need none of the modelling libraries."""
    inputs = [
        Node(f"raw_{table}", "input", "inputs", f"The {table} input as it was read, with typed columns.")
        for table in INPUT_TABLES
    ]
    models = [_create_sql_node(model) for model in load_sql_models().values() if model.layer != "checks"]
    return Graph({node.name: _add_data_tests(node) for node in (*inputs, *models)})


@cache
def load_graph() -> Graph:
    from clv_dagster.pipeline.steps.monitoring import check_feature_drift
    from clv_dagster.warehouse.model_card import has_stored_model

    nodes = dict(load_sql_graph())
    for step in load_steps().values():
        node = Node(step.name, "step", step.group, step.description, step.inputs)
        nodes[step.name] = _add_data_tests(
            replace(node, is_ephemeral=step.is_ephemeral, is_trained=step.trains)
        )
    drift_check = Check(
        "features_have_not_drifted",
        check_feature_drift.__doc__ or "",
        is_blocking=False,
        evaluate=lambda warehouse: check_feature_drift(warehouse) if has_stored_model(warehouse) else None,
        inputs=("calendar", LAST_PUBLISHED),
    )
    nodes[FEATURES] = replace(nodes[FEATURES], checks=(*nodes[FEATURES].checks, drift_check))
    return Graph(nodes | {PUBLISH: _create_publish_node(Graph(nodes))})


def _create_sql_node(model: SqlModel) -> Node:
    grain = f"\n\nGrain: {model.fields['grain']}." if "grain" in model.fields else ""
    description = f"No two rows share {', '.join(model.key)}."
    key_check = Check(KEY_CHECK, description, True, partial(find_duplicate_keys, model=model))
    return Node(
        model.name,
        kind="sql",
        group=model.fields.get("group", model.layer),
        description=model.description + grain,
        inputs=model.inputs,
        checks=(key_check,) if model.key else (),
        is_ephemeral="ephemeral" in model.fields,
    )


def _add_data_tests(node: Node) -> Node:
    checks = [
        Check(
            test.name,
            f"On failure: {test.description}",
            is_blocking=test.fields.get("severity") != "warn",
            evaluate=partial(run_data_test, check=test),
            inputs=test.inputs,
        )
        for test in get_data_tests(node.name)
    ]
    return replace(node, checks=(*node.checks, *checks))


def _create_publish_node(graph: Graph) -> Node:
    """It reads the published tables, and every node that nothing else reads, so that all checks run."""
    consumed = {name for node in graph.values() for name in node.inputs}
    comparison_nodes = graph.find_descendants(lambda node: node.group == "comparison")
    inputs = [
        name
        for name in graph
        if (name in PUBLISHED or name in STATE_TABLES or name not in consumed)
        and name not in comparison_nodes
    ]
    description = (
        "The output directory: clv.duckdb, each result as Parquet and CSV, and the report. "
        "It changes only when every table comes from the same inputs and settings."
    )
    return Node(PUBLISH, "publish", "publishing", description, tuple(inputs))
