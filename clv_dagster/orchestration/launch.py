"""Starting a job or the UI from the command line."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable

import dagster as dg
from sqlalchemy.exc import OperationalError

from clv_dagster.errors import UserError
from clv_dagster.orchestration.assets import OP_NAME
from clv_dagster.orchestration.events import PROGRESS_LISTENER
from clv_dagster.orchestration.factory import create_definitions
from clv_dagster.orchestration.instance import keep_run_log_open, use_dagster_home
from clv_dagster.orchestration.schedules import validate_schedule_settings
from clv_dagster.orchestration.specs import MAIN_CHAIN, MAIN_CHAIN_TAG
from clv_dagster.pipeline.graph import PUBLISH, Job, load_graph
from clv_dagster.pipeline.run_config import RunConfig
from clv_dagster.warehouse.connection import translate_storage_errors

QUIET_RUN_CONFIG = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
HOST = "127.0.0.1"  # loopback only, because the UI has no login


def run_job(
    config: RunConfig, job: Job, report_progress: Callable[[str, int], None] = lambda message, level: None
) -> str:
    """Run a job in this process, record it for the UI, and return its summary.

    `report_progress` is given each log message and its level.
    """
    PROGRESS_LISTENER.set(report_progress)
    job_definition = create_definitions(config).resolve_job_def(job)
    with (
        translate_storage_errors(config.output_directory, OperationalError),
        use_dagster_home(config) as home,
        keep_run_log_open(home),
        dg.DagsterInstance.get() as instance,
    ):
        try:
            result = job_definition.execute_in_process(QUIET_RUN_CONFIG, instance=instance)
        except dg.Failure as failure:
            raise UserError(failure.description) from None
        except dg.DagsterExecutionInterruptedError:
            raise UserError("The run was stopped. Nothing already published is lost.") from None
    events: list[dg.AssetMaterialization | dg.AssetObservation]
    events = [*result.asset_materializations_for_node(OP_NAME), *result.asset_observations_for_node(OP_NAME)]
    return next(
        str(event.metadata["summary"].value) for event in events if event.asset_key == dg.AssetKey(PUBLISH)
    )


def get_lineage_url(port: int) -> str:
    """The view of the main chain, from the raw tables to `customer_clv`."""
    groups = sorted({f"global@global:{load_graph()[name].group}" for name in MAIN_CHAIN})
    return f"http://{HOST}:{port}/asset-groups~tag:{MAIN_CHAIN_TAG}?expanded={','.join(groups)}"


def serve_ui(config: RunConfig, port: int) -> int:
    """Run Dagster's web server and daemon until they are stopped, and return their exit code."""
    validate_schedule_settings(config.load_settings())
    command = [sys.executable, "-W", "ignore:Function `dev_command`", "-m", "dagster", "dev"]
    command += ["-m", "clv_dagster.definitions", "--host", HOST, "--port", str(port)]
    # A shell starts background jobs with SIGINT ignored, and Dagster would then ignore SIGTERM too.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with (
        translate_storage_errors(config.output_directory, OperationalError),
        use_dagster_home(config) as home,
        # Dagster loads any .env in its working directory over the environment.
        subprocess.Popen(command, cwd=home, env=os.environ | config.to_environment()) as process,
    ):
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: process.terminate())
        return process.wait()
