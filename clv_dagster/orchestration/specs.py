"""The graph as Dagster sees it: asset and check specs, with ephemeral nodes folded into their consumers."""

from collections.abc import Mapping
from functools import cache

import dagster as dg

from clv_dagster.orchestration.naming import Namespace
from clv_dagster.pipeline.build_cache import compute_code_version
from clv_dagster.pipeline.graph import COMPARISON, KEY_CHECK, Check, Node, load_graph
from clv_dagster.settings import INPUT_TABLES
from clv_dagster.warehouse.manifest import compute_hash
from clv_dagster.warehouse.sql_models import load_sql_models

KINDS = {"input": {"file"}, "sql": {"sql", "duckdb"}, "step": {"python"}, "publish": {"duckdb", "parquet"}}
MAIN_CHAIN_TAG = "clv_main_chain"
MAIN_CHAIN = (
    *(f"raw_{table}" for table in INPUT_TABLES),
    *("customer_features", "short_horizon_model", "segment_ensemble", "horizon_mapper", "customer_clv"),
)


def create_asset_specs(
    namespace: Namespace, upstream: Mapping[str, dg.AssetKey], policies: Mapping[str, dg.FreshnessPolicy]
) -> list[dg.AssetSpec]:
    """`upstream` gives a host's asset for some of the raw tables, and `policies` freshness by asset."""
    graph = load_graph()
    return [
        dg.AssetSpec(
            namespace.get_asset_key(name),
            deps=[upstream[name]] if name in upstream else list(map(namespace.get_asset_key, parents)),
            description=_describe_asset(graph[name]),
            group_name=namespace.qualify_name(graph[name].group),
            kinds=KINDS[graph[name].kind],
            tags={MAIN_CHAIN_TAG: ""} if name in MAIN_CHAIN else {},
            code_version=compute_hash(
                [compute_code_version(graph[each].kind, each) for each in graph.list_with_helpers([name])]
            ),
            freshness_policy=policies.get(name),
            skippable=True,
        )
        for name, parents in find_asset_parents().items()
    ]


def create_check_specs(namespace: Namespace) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(
            check.name,
            asset=namespace.get_asset_key(asset),
            description=check.description,
            blocking=check.is_blocking,
        )
        for asset, checks in assign_checks().items()
        for _, check in checks
    ]


@cache
def assign_checks() -> dict[str, list[tuple[Node, Check]]]:
    """Each asset's checks: its own, and those of the helpers of which it is the first consumer.

    The key checks are enforced but not listed: only a fault of ours fails one, and each costs three events.
    """
    graph, assigned = load_graph(), {}
    seen: set[str] = set()
    for asset in find_asset_parents():
        nodes = [graph[name] for name in graph.list_with_helpers([asset]) if name not in seen]
        seen.update(node.name for node in nodes)
        assigned[asset] = [
            (node, check) for node in nodes for check in node.checks if check.name != KEY_CHECK
        ]
    return assigned


@cache
def find_asset_parents() -> dict[str, list[str]]:
    """Each asset's parents, in build order: the transitive reduction of its dependencies.

    The main chain is reduced on its own as well, so that a view of those assets alone is connected.
    """
    graph = load_graph()
    ancestors = {
        name: {each for each in graph.list_ancestors([name]) if not graph[each].is_ephemeral} - {name}
        for name in graph.build_order
        if not graph[name].is_ephemeral
    }

    def find_nearest(names: set[str]) -> set[str]:
        return names.difference(*(ancestors[name] for name in names))

    return {
        name: sorted(
            find_nearest(names) | find_nearest(names & set(MAIN_CHAIN if name in MAIN_CHAIN else ()))
        )
        for name, names in ancestors.items()
    }


def _describe_asset(node: Node) -> str:
    paragraphs = [
        "Only the compare job materializes this, because it is slow." if node.name == COMPARISON else "",
        node.description,
        f"Reads {', '.join(f'`{name}`' for name in node.inputs)}." if node.inputs else "",
        f"```sql\n{load_sql_models()[node.name].text}```" if node.kind == "sql" else "",
    ]
    return "\n\n".join(filter(None, paragraphs))
