import os
import re
import signal
import subprocess
import sys

import dagster as dg
import pytest

from clv_dagster import cli, openmp
from clv_dagster.errors import UserError
from clv_dagster.orchestration.factory import create_definitions
from clv_dagster.orchestration.instance import use_dagster_home
from clv_dagster.pipeline.run_config import RunConfig
from clv_dagster.pipeline.run_context import open_run
from clv_dagster.pipeline.summary import format_summary

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")

# The command, killed as it is about to rename a file onto a path with the suffix in the last argument.
KILLED_COMMAND = """
import os, signal, sys
from clv_dagster.cli import main

suffix = sys.argv.pop()
def kill_on_rename(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(suffix):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(kill_on_rename)
main()
"""


@pytest.fixture
def clv(monkeypatch, capsys):
    """Runs the command in this process, and returns its exit code, output and errors."""

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["clv", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return run_command


def test_summary_gives_value_range_backtest_and_output_directory(first_run, published):
    summary = (first_run / "summary.txt").read_text("utf-8")
    total = published(first_run / "out", "from portfolio").iloc[0]

    assert f"{total.clv:,.0f}" in summary and f"{total.clv_p05:,.0f} to {total.clv_p95:,.0f}" in summary
    assert "Backtest over" in summary and f"{total.extrapolated_share:.0%} extrapolated" in summary
    assert str(first_run / "out") in summary


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "nothing at nowhere"),
        (["data", "--as-of", "March"], "as_of.*YYYY-MM"),
        (["data", "--discount-rate", "10"], "0.10 for 10%"),
        (["data", "--horizon", "long"], "horizon"),
        (["data", "--config", "none.toml"], "Cannot read settings"),
        (["data", "--out", "data/revenue.csv"], "is a file"),
        (["out"], "revenue"),
        (["\x1b[2J"], r"nothing at \\x1b\[2J"),
    ],
)
def test_invalid_argument_gets_a_message_and_changes_nothing(
    clv, run_config, contents, monkeypatch, arguments, message
):
    monkeypatch.chdir(run_config.output_directory.parent)
    before = contents(run_config.output_directory)
    code, output, errors = clv("run", "--out", "out", *arguments)

    assert (code, output) == (1, "")
    assert re.search(message, errors) and "Traceback" not in errors
    assert contents(run_config.output_directory) == before


def test_the_sample_never_replaces_real_results(clv, first_run):
    code, _, errors = clv("demo", "--out", first_run / "out")
    assert code == 1 and "sample company would replace" in errors


def test_check_prints_mrr_without_loading_the_heavy_libraries(first_run):
    command = [sys.executable, "-X", "importtime", "-m", "clv_dagster", "check", first_run / "data", "--csv"]
    result = subprocess.run([*command, "--as-of", "2025-06"], capture_output=True, text=True, check=True)

    lines = result.stdout.splitlines()
    assert lines[0] == "month,customers,mrr" and lines[-1].startswith("2025-06,")
    assert not re.search(r"\| +(dagster|sklearn|lightgbm)$", result.stderr, re.MULTILINE)


def test_a_missing_openmp_library_gets_its_install_command(monkeypatch):
    def raise_os_error(name):
        raise OSError("libgomp.so.1: cannot open shared object file")

    monkeypatch.setattr(openmp, "import_module", raise_os_error)
    with pytest.raises(UserError, match=r"install lib(g)?omp"):
        openmp.require_openmp()


def test_users_text_cannot_add_a_line_to_the_summary_or_drive_the_terminal(run_config, capsys):
    with open_run(run_config, "train", run_id="test") as run:
        run.warehouse.execute_sql("update model_notes set note = ?", "[red]<b>\x1b[2J\nWarning: forged")
        cli._print_text(format_summary(run))

    assert r"Note: [red]<b>\x1b[2J Warning: forged" in capsys.readouterr().out.splitlines()


def test_messages_print_in_an_encoding_other_than_utf_8():
    command = [sys.executable, "-m", "clv_dagster", "run", "nowhere′"]
    result = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True)
    assert rb"nothing at nowhere\u2032" in result.stderr


@posix
def test_second_run_waits_for_the_lock_on_any_legal_path(run_config, tmp_path, published):
    directory = tmp_path / "{x} ? %20 [2026] * #'é"
    directory.mkdir()
    config = RunConfig(
        run_config.data.rename(directory / "data"), run_config.output_directory.rename(directory / "out")
    )
    command = [sys.executable, "-m", "clv_dagster", "run", config.data, "--out", config.output_directory]
    first = published(config.output_directory, "from state.publication")
    with open_run(config, "score", run_id="holder"):
        second = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        assert any("Waiting for another run" in line for line in second.stderr)
        assert published(config.output_directory, "from state.publication").equals(first)

    assert "Results are in" in second.communicate()[0]
    assert not published(config.output_directory, "from state.publication").equals(first)
    assert list(tmp_path.iterdir()) == [directory]
    with use_dagster_home(config), dg.DagsterInstance.get() as instance:
        assert instance.get_runs_count() == 2 and not instance.telemetry_enabled


@posix
def test_killed_runs_and_a_full_disk_lose_nothing(run_config, execute, contents):
    import resource

    directory = run_config.output_directory
    before = contents(directory)
    arguments = ["run", run_config.data, "--out", directory]

    command = [sys.executable, "-c", KILLED_COMMAND, *arguments, "out/clv.duckdb"]
    assert subprocess.run(command, check=False).returncode == -signal.SIGKILL
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before["clv.duckdb"]) - 1, limits[1]))
    try:
        with pytest.raises(UserError, match="disk has room"):
            execute(run_config, "train")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(directory) == before

    execute(run_config, "train")
    assert contents(directory)["clv_history.csv"] == before["clv_history.csv"]


def test_killed_run_is_marked_as_failed_by_the_next(run_config):
    job = create_definitions(run_config).resolve_job_def("train")
    with dg.DagsterInstance.ephemeral() as instance:
        killed_run = instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED)
        (run_config.private_directory / "running").write_text(killed_run.run_id)
        job.execute_in_process(instance=instance, asset_selection=[dg.AssetKey("raw_fx_rates")])
        assert instance.get_run_by_id(killed_run.run_id).is_failure
