"""The assets, as one subsettable op. It holds the lock and the DuckDB connection under any executor."""

from collections.abc import Iterator, Sequence

import dagster as dg

from clv_dagster.orchestration.events import AssetEvent, EventTranslator, execute_in_dagster
from clv_dagster.orchestration.naming import Namespace
from clv_dagster.orchestration.specs import create_check_specs
from clv_dagster.pipeline.graph import COMPARISON, PUBLISH, Job, load_graph
from clv_dagster.pipeline.run_config import RunConfig

OP_NAME = "clv_graph"


def create_assets(
    config: RunConfig, namespace: Namespace, specs: Sequence[dg.AssetSpec]
) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=namespace.qualify_name(OP_NAME),
        specs=specs,
        check_specs=create_check_specs(namespace),
        can_subset=True,
        required_resource_keys={namespace.resource_key},
    )
    def materialize_assets(context: dg.AssetExecutionContext) -> Iterator[AssetEvent]:
        selection = {key.path[-1] for key in context.selected_asset_keys}
        job = _infer_job(context.job_def.name, selection, namespace)
        if job != "compare" and {COMPARISON, PUBLISH} <= selection:
            context.log.info(
                f"Skipping {COMPARISON}, which is slow. Run the compare job, or select it alone."
            )
            selection.remove(COMPARISON)
        translator = EventTranslator(
            context.op_execution_context,
            namespace,
            asset_keys=set(context.selected_asset_keys),
            check_keys=set(context.selected_asset_check_keys),
        )
        yield from execute_in_dagster(translator, config, job, selection)

    return materialize_assets


def _infer_job(job_name: str, selection: set[str], namespace: Namespace) -> Job:
    """A user's own job scores if it selects what ours does. Otherwise it works on the training's tables."""
    if job_name == namespace.qualify_name("compare"):
        return "compare"
    if job_name == namespace.qualify_name("score") or selection == set(load_graph().select_assets("score")):
        return "score"
    return "train"
