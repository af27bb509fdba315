"""Running unattended: the schedules, the sensor for changed inputs, and freshness policies."""

import json
from collections.abc import Mapping
from datetime import timedelta
from itertools import pairwise
from time import time
from typing import Any
from zoneinfo import available_timezones

import dagster as dg
from croniter import croniter

from clv_dagster.errors import UserError
from clv_dagster.orchestration.naming import Namespace
from clv_dagster.orchestration.resources import create_run_config
from clv_dagster.pipeline.executor import get_file_states
from clv_dagster.pipeline.graph import PUBLISH, Job, load_graph
from clv_dagster.pipeline.run_config import RunConfig
from clv_dagster.schemas import PUBLISHED
from clv_dagster.settings import Settings
from clv_dagster.warehouse.results_database import FILE_NAME

WARN_DELAY, FAIL_DELAY = timedelta(days=1), timedelta(days=7)
MAX_SENSOR_INTERVAL_SECONDS = 30


def validate_schedule_settings(settings: Settings) -> None:
    for name in ("scoring_cron", "training_cron"):
        cron = getattr(settings, name)
        if not croniter.is_valid(cron) or len(cron.split()) > 5:
            raise UserError(f"Bad setting '{name}'. Give five cron fields, such as '0 6 3 * *'.")
    if settings.time_zone not in available_timezones():
        raise UserError("Bad setting 'time_zone'. Give a name such as UTC or Europe/Paris.")


def create_schedules(
    settings: Settings, namespace: Namespace, jobs: Mapping[Job, Any], *, is_running: bool
) -> list[dg.ScheduleDefinition]:
    return [
        dg.ScheduleDefinition(
            name=namespace.qualify_name(name),
            job=job,
            cron_schedule=cron,
            run_config=create_run_config(namespace, retrain_if_needed=True),
            execution_timezone=settings.time_zone,
            default_status=dg.DefaultScheduleStatus("RUNNING" if is_running else "STOPPED"),
            description=job.description,
        )
        for name, job, cron in (
            ("scoring_schedule", jobs["score"], settings.scoring_cron),
            ("training_schedule", jobs["train"], settings.training_cron),
        )
    ]


def create_input_sensor(
    config: RunConfig, namespace: Namespace, jobs: Mapping[Job, Any], *, settle_seconds: int, is_running: bool
) -> dg.SensorDefinition:
    @dg.sensor(
        name=namespace.qualify_name("input_sensor"),
        jobs=[jobs["score"], jobs["train"]],
        minimum_interval_seconds=min(MAX_SENSOR_INTERVAL_SECONDS, settle_seconds),
        default_status=dg.DefaultSensorStatus("RUNNING" if is_running else "STOPPED"),
        description="Scores once the input files or the settings file have changed and then settled. "
        "Trains if no stored model applies.",
    )
    def input_sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        if not config.input_path.exists():
            # The first delivery counts as a change, but the sample company, which a run writes, does not.
            context.update_cursor(json.dumps([{}, None]) if config.data else None)
            return dg.SkipReason("The input directory does not exist yet.")
        states, now = get_file_states(config.input_path, config.settings_path), time()
        # The debounce uses our own clock, because a copy in progress may keep its source's modification time.
        last_states, changed_at = json.loads(context.cursor) if context.cursor else (states, None)
        if states != last_states:
            changed_at = now
        is_debounced = changed_at is not None and now - changed_at >= settle_seconds
        context.update_cursor(json.dumps([states, None if is_debounced else changed_at]))
        if not is_debounced:
            return dg.SkipReason("Waiting for the files to settle." if changed_at else "No change.")
        job = jobs["score" if (config.output_directory / FILE_NAME).exists() else "train"]
        return dg.RunRequest(
            job_name=job.name, run_config=create_run_config(namespace, retrain_if_needed=True)
        )

    return input_sensor


def create_freshness_policies(settings: Settings) -> dict[str, dg.FreshnessPolicy]:
    """By asset, a policy that follows the schedule which materializes it."""
    graph = load_graph()
    scored = [name for name in graph.select_assets("score") if name in (*PUBLISHED, PUBLISH)]
    return dict.fromkeys(scored, _create_policy(settings.scoring_cron)) | dict.fromkeys(
        graph.trained_names, _create_policy(settings.training_cron)
    )


def _create_policy(cron: str) -> dg.FreshnessPolicy:
    ticks = croniter(cron, 0)
    gaps = (later - earlier for earlier, later in pairwise(ticks.get_next(float) for _ in range(13)))
    gap = timedelta(seconds=max(gaps))
    return dg.FreshnessPolicy.time_window(fail_window=gap + FAIL_DELAY, warn_window=gap + WARN_DELAY)
