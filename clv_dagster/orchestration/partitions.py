"""Monthly partitions: an asset that shows which as-of months are in history."""

from collections.abc import Sequence

import dagster as dg

from clv_dagster.orchestration.naming import Namespace
from clv_dagster.settings import Settings

MONTHLY_FORECASTS = "monthly_forecasts"
MAX_RECORDS = 1000


def create_partitions(settings: Settings) -> dg.MonthlyPartitionsDefinition:
    return dg.MonthlyPartitionsDefinition(f"{settings.backfill_start}-01", timezone=settings.time_zone)


def create_partitioned_spec(namespace: Namespace, partitions: dg.PartitionsDefinition) -> dg.AssetSpec:
    """It is not executable, so that "Materialize all" asks for no partition.

    It has no parent, because Dagster refuses a job whose `downstream()` selection reaches such an asset.
    """
    return dg.AssetSpec(
        namespace.get_asset_key(MONTHLY_FORECASTS),
        description="The as-of months that have a forecast in clv_history. Every run that publishes reports "
        f"its month. To add earlier ones, launch a backfill of the job {namespace.qualify_name('backfill')}.",
        group_name=namespace.qualify_name("history"),
        partitions_def=partitions,
    )


def report_history_partitions(
    context: dg.OpExecutionContext, namespace: Namespace, months: Sequence[str]
) -> None:
    """Report the published month, the last in `months`, and any other that this instance has not seen."""
    key = namespace.get_asset_key(MONTHLY_FORECASTS)
    records = context.instance.fetch_materializations(key, limit=MAX_RECORDS).records
    known = {record.partition_key for record in records}
    *others, published = months
    for partition in [*(month for month in others if month not in known), published]:
        context.log_event(dg.AssetMaterialization(key, partition=partition))
