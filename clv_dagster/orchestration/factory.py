"""The one factory of definitions, for the UI, the command line, host projects and tests."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import dagster as dg

from clv_dagster.errors import UserError
from clv_dagster.orchestration import schedules
from clv_dagster.orchestration.assets import create_assets
from clv_dagster.orchestration.jobs import create_asset_jobs, create_backfill_job
from clv_dagster.orchestration.naming import NO_PREFIX, Namespace
from clv_dagster.orchestration.partitions import create_partitioned_spec, create_partitions
from clv_dagster.orchestration.resources import create_settings_resource
from clv_dagster.orchestration.specs import create_asset_specs
from clv_dagster.pipeline.run_config import RunConfig
from clv_dagster.settings import INPUT_TABLES, Settings, get_explicit_values


def build_definitions(
    data: Path | str,
    output_directory: Path | str,
    *,
    settings: Settings | None = None,
    key_prefix: str | Sequence[str] | None = None,
    upstream: Mapping[str, Any] | None = None,
) -> dg.Definitions:
    """Definitions to merge into a Dagster project. Their schedules and sensor start stopped.

    Args:
        data: The input directory, or the revenue file. It need not exist until a run starts.
        output_directory: Where results are published.
        settings: Values that override those in the `clv.toml` of `data`.
        key_prefix: With "clv", assets are named like `clv/raw_revenue` and jobs like `clv_train`.
        upstream: For an input such as "revenue", the `AssetKey` of the host's asset that writes it.
    """
    upstream = upstream or {}
    if unknown := sorted(upstream.keys() - set(INPUT_TABLES)):
        raise UserError(f"upstream names {unknown}. The inputs are {', '.join(INPUT_TABLES)}.")
    prefix = key_prefix.split("/") if isinstance(key_prefix, str) else key_prefix or ()
    return create_definitions(
        RunConfig(Path(data), Path(output_directory), overrides=get_explicit_values(settings)),
        namespace=Namespace(tuple(filter(None, prefix))),
        upstream={
            f"raw_{table}": dg.AssetKey.from_user_string(key)
            if isinstance(key, str)
            else dg.AssetDep(key).asset_key
            for table, key in upstream.items()
        },
    )


def create_definitions(
    config: RunConfig,
    *,
    namespace: Namespace = NO_PREFIX,
    upstream: Mapping[str, dg.AssetKey] | None = None,
    starts_automation: bool = False,
) -> dg.Definitions:
    settings = config.load_settings() if starts_automation else _load_settings_or_warn(config)
    schedules.validate_schedule_settings(settings)
    specs = create_asset_specs(namespace, upstream or {}, schedules.create_freshness_policies(settings))
    jobs, partitions = create_asset_jobs(namespace), create_partitions(settings)
    return dg.Definitions(
        assets=[create_assets(config, namespace, specs), create_partitioned_spec(namespace, partitions)],
        jobs=[*jobs.values(), create_backfill_job(config, namespace, partitions)],
        resources={namespace.resource_key: create_settings_resource(config)},
        schedules=schedules.create_schedules(settings, namespace, jobs, is_running=starts_automation),
        sensors=[
            schedules.create_input_sensor(
                config, namespace, jobs, settle_seconds=settings.settle_seconds, is_running=starts_automation
            )
        ],
    )


def _load_settings_or_warn(config: RunConfig) -> Settings:
    """A mistake in `clv.toml` fails our runs, but must not stop a host's other definitions from loading."""
    try:
        return config.load_settings()
    except UserError as error:
        warnings.warn(f"{error} Until then, the schedules ignore that file.", stacklevel=1)
        return Settings(**config.overrides)
