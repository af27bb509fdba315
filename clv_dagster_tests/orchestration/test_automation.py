"""The schedules, the sensor and the UI, run by Dagster's own processes."""

import json
import os
import runpy
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import dagster as dg
import duckdb
import pytest
from playwright.sync_api import sync_playwright

from clv_dagster.errors import UserError
from clv_dagster.orchestration import schedules
from clv_dagster.orchestration.factory import create_definitions
from clv_dagster.orchestration.instance import use_dagster_home
from clv_dagster.orchestration.launch import get_lineage_url

TIMEOUT_SECONDS = 180


@contextmanager
def start_process(arguments, config, **options):
    """Yield the output directory's instance while a Python process and its children run."""
    with use_dagster_home(config), dg.DagsterInstance.get() as instance:
        command, environment = [sys.executable, *arguments], os.environ | config.to_environment()
        with subprocess.Popen(command, env=environment, start_new_session=True, **options) as process:
            try:
                yield instance
            finally:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(60)
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def wait_until(get_result):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := get_result()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return result


def wait_for_run(instance, **filters):
    return wait_until(
        lambda: [run for run in instance.get_runs(dg.RunsFilter(**filters)) if run.is_finished]
    )[-1]


def test_sensor_debounces_inputs_and_the_settings_file(run_config, monkeypatch):
    sensor = create_definitions(run_config).resolve_sensor_def("input_sensor")
    context = dg.build_sensor_context()

    def tick_at(seconds, append_to=None):
        if append_to:
            with (run_config.data / append_to).open("a") as file:
                file.write("\n")
        monkeypatch.setattr(schedules, "time", lambda: seconds)
        return getattr(sensor(context), "job_name", None)

    requests = [
        tick_at(1),
        tick_at(100),
        tick_at(200, "revenue.csv"),
        tick_at(300, "usage.csv"),
        tick_at(330),
    ]
    assert requests == [None] * 5
    assert [tick_at(360), tick_at(500)] == ["score", None]
    (run_config.output_directory / "clv.duckdb").unlink()
    assert [tick_at(600, "clv.toml"), tick_at(700)] == [None, "train"]
    moved = run_config.data.rename(run_config.data.with_name("moved"))
    assert tick_at(800) is None
    moved.rename(run_config.data)
    assert [tick_at(900), tick_at(1000)] == [None, "train"]


@pytest.mark.parametrize("setting", [{"scoring_cron": "monthly"}, {"time_zone": "Mars/Olympus"}])
def test_bad_schedule_names_its_setting(tmp_path, run_config, setting):
    with pytest.raises(UserError, match=next(iter(setting))):
        create_definitions(replace(run_config, overrides=setting))


@pytest.mark.parametrize(("has_data", "expected"), [(True, "RUNNING"), (False, "STOPPED")])
def test_automation_starts_only_on_the_users_data(tmp_path, monkeypatch, has_data, expected):
    monkeypatch.setenv("CLV_DATA", str(tmp_path) if has_data else "")
    definitions = runpy.run_module("clv_dagster.definitions")["defs"]
    assert {each.default_status.value for each in (*definitions.schedules, *definitions.sensors)} == {
        expected
    }


@pytest.mark.skipif(
    not shutil.which("chromium") and not os.environ.get("CI"), reason="chromium is not on PATH"
)
def test_ui_materializes_and_a_schedule_tick_retrains_after_an_upgrade(run_config, tmp_path, published):
    """One test, because Dagster's processes take long to start and the tick takes up to a minute to come."""
    directory = run_config.output_directory
    config_path = run_config.private_directory / "dagster/dagster.yaml"
    shutil.copy(Path(__file__).with_name("dagster_0.1.0.yaml"), config_path)
    with duckdb.connect(directory / "clv.duckdb") as connection:
        connection.execute(
            "update model.model_card set libraries = ?", [json.dumps({"clv-dagster": "0.1.0"})]
        )
    (run_config.data / "clv.toml").write_text('scoring_cron = "* * * * *"')
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    (tmp_path / ".env").write_text(f"CLV_OUT={tmp_path / 'elsewhere'}\n")
    arguments = ["-m", "clv_dagster", "ui", run_config.data, "--out", directory, "--port", str(port)]

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with start_process(arguments, run_config, cwd=tmp_path) as instance:
        wait_until(is_listening)
        [schedule] = wait_until(
            lambda: [each for each in instance.all_instigator_state() if each.name == "scoring_schedule"]
        )
        wait_until(lambda: instance.get_runs(dg.RunsFilter(job_name="score")))
        instance.stop_schedule(schedule.instigator_origin_id, schedule.selector_id, None)
        scheduled_run = wait_for_run(instance, tags={"dagster/schedule_name": "scoring_schedule"})
        assert scheduled_run.is_success and not instance.telemetry_enabled
        assert isinstance(instance.run_coordinator, dg.QueuedRunCoordinator)
        assert published(directory, "from model.training_run")["run_id"].item() == scheduled_run.run_id

        with sync_playwright() as playwright:
            offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
            page = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=[offline]
            ).new_page()
            page.set_default_timeout(TIMEOUT_SECONDS * 1000)
            page.goto(get_lineage_url(port))
            page.get_by_text("horizon_mapper").first.wait_for()
            page.goto(f"http://127.0.0.1:{port}/asset-groups")
            page.get_by_role("button", name="Materialize all").click()
            run = wait_for_run(instance, job_name="__ASSET_JOB")
            page.goto(f"http://127.0.0.1:{port}/assets/short_horizon_model")
            page.get_by_text("Show Markdown").click()
            page.wait_for_function("() => document.querySelector('img[alt=chart]')?.naturalWidth > 0")

    assert run.is_success
    assert run.run_id in set(published(directory, "from state.runs")["run_id"])
