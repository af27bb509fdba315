"""The jobs. Each sets its own executor, because one on `Definitions` would apply to a host's jobs too."""

from dataclasses import replace
from typing import Any

import dagster as dg

from clv_dagster.orchestration.events import EventTranslator, execute_in_dagster
from clv_dagster.orchestration.naming import Namespace
from clv_dagster.orchestration.resources import create_launchpad_defaults
from clv_dagster.pipeline.graph import Job, load_graph
from clv_dagster.pipeline.run_config import RunConfig

DESCRIPTIONS: dict[Job, str] = {
    "train": "Train the models, score every customer and publish.",
    "score": "Score every customer with the stored model and publish.",
    "compare": "Train, score and publish, with the full comparison of model families.",
}


def create_asset_jobs(namespace: Namespace) -> dict[Job, Any]:
    return {
        job: dg.define_asset_job(
            namespace.qualify_name(job),
            dg.AssetSelection.assets(*map(namespace.get_asset_key, load_graph().select_assets(job))),
            description=description,
            config=create_launchpad_defaults(namespace),
            executor_def=dg.in_process_executor,
        )
        for job, description in DESCRIPTIONS.items()
    }


def create_backfill_job(
    config: RunConfig, namespace: Namespace, partitions: dg.PartitionsDefinition
) -> dg.JobDefinition:
    @dg.op(name=namespace.qualify_name("clv_forecast_month"), required_resource_keys={namespace.resource_key})
    def forecast_month(context: dg.OpExecutionContext) -> None:
        month_config = replace(config, run_overrides={"as_of": context.partition_key[:7]})
        # The op has no asset outputs, so the translator logs every event and yields none.
        list(execute_in_dagster(EventTranslator(context, namespace), month_config, "train"))

    @dg.job(
        name=namespace.qualify_name("backfill"),
        description="Train as of the partition's month and add that forecast to history. "
        "The results of a later month stay current.",
        partitions_def=partitions,
        executor_def=dg.in_process_executor,
    )
    def backfill() -> None:
        forecast_month()

    return backfill
