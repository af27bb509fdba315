"""Processes timed end to end on simulated companies, printed as Markdown tables."""

import shutil
import socket
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

import dagster as dg
import numpy as np
from dagster_graphql import DagsterGraphQLClient
from forms import AWKWARD_FORMS, REVENUE_FORMS, Form, remove_usage

from clv_dagster.modeling.evaluation.paper_baseline import tune_paper_baseline
from clv_dagster.orchestration.instance import use_dagster_home
from clv_dagster.pipeline.direct import build
from clv_dagster.pipeline.run_config import RunConfig
from clv_dagster.pipeline.steps.comparison import load_cohorts
from clv_dagster.pipeline.steps.samples import SAMPLE_TABLES

CLV = (sys.executable, "-m", "clv_dagster")
# Only what the paper lists. Our other features would make its study slower.
PAPER_COLUMNS = r"^(mrr$|lag_|mrr_growth|tenure_months|firmographics:)|product_(mix|count)|:level$"
IMPORTS = "import dagster, duckdb, lightgbm, optuna, pandas, sklearn"
FEATURE_SIZES = (500, 20_000)
TEMPORARY_DIRECTORY = TemporaryDirectory()
Row = tuple[str, ...]


class ResourceUsage(NamedTuple):
    seconds: float
    cpu_seconds: float
    gib: float
    written_gib: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gib:.1f} GiB"

    def format_cpu_time(self) -> str:
        return f"{self.cpu_seconds:.1f} s, {self.gib:.1f} GiB"


def time_command(*command: str | Path) -> ResourceUsage:
    print(*command, file=sys.stderr)
    # A child's peak starts at its parent's size, so a small process stands between.
    measure = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "usage = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(time.perf_counter() - start, sum(usage[:2]), usage.ru_maxrss, usage.ru_oublock)"
    )
    output = subprocess.check_output([sys.executable, "-c", measure, *command])
    seconds, cpu_seconds, peak, block_count = map(float, output.split())
    return ResourceUsage(
        seconds, cpu_seconds, peak / 2 ** (30 if sys.platform == "darwin" else 20), 512 * block_count / 2**30
    )


def create_directory() -> Path:
    return Path(mkdtemp(dir=TEMPORARY_DIRECTORY.name))


@cache
def write_company(customers: int, months: int = 72, form: Form | None = None) -> Path:
    directory = create_directory()
    if form:
        form(write_company(customers, months), directory)
    else:
        write = f"from clv_dagster.sample import Company; Company({customers}, {months}, 7).write('.')"
        subprocess.run([sys.executable, "-c", write], cwd=directory, check=True)
    return directory


@cache
def run_training(data: Path) -> tuple[ResourceUsage, Path]:
    output_directory = create_directory()
    return time_command(*CLV, "run", data, "--out", output_directory), output_directory


def time_paper_study(data: Path) -> float:
    """The paper's 50 trials on every core, with its table already made."""
    with build(data, [*SAMPLE_TABLES, "comparison_snapshots"]) as tables:
        _, latest = load_cohorts(tables)
    table, start = latest.lagged_features.filter(regex=PAPER_COLUMNS), time.perf_counter()
    tune_paper_baseline(table, latest.actual_value, trial_count=50, seed=0)
    return time.perf_counter() - start


def time_job_from_ui(data: Path) -> float:
    """Start the UI's server, launch the training job through it, and return the run's duration."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    config = RunConfig(data, create_directory())
    command = [*CLV, "ui", data, "--out", config.output_directory, "--port", str(port)]
    with (
        use_dagster_home(config),
        dg.DagsterInstance.get() as instance,
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server,
    ):
        try:
            while socket.socket().connect_ex(("127.0.0.1", port)) and server.poll() is None:
                time.sleep(1)
            run_id = DagsterGraphQLClient("127.0.0.1", port).submit_job_execution("train")
            while not (record := instance.get_run_record_by_id(run_id)).dagster_run.is_finished:
                time.sleep(2)
        finally:
            server.terminate()
    if not record.dagster_run.is_success:
        sys.exit("The run launched from the UI failed.")
    return record.end_time - record.start_time


def format_ratio(case: str, seconds: float, reference_seconds: float) -> Row:
    return case, f"{seconds / reference_seconds:.2f}x ({seconds:.1f} s / {reference_seconds:.1f} s)"


def measure_small() -> Iterator[Row]:
    yield "Case", "Measured"
    data = write_company(650)
    rounds = [
        (
            time_command(*CLV, "run", data, "--out", create_directory()),
            time_command(sys.executable, "-c", IMPORTS),
        )
        for _ in range(3)
    ]
    yield format_ratio("`clv run`, 650 accounts / importing the libraries", *np.median(rounds, axis=0)[:, 0])


def measure_ratios() -> Iterator[Row]:
    yield "Case, 50,000 accounts", "Measured"
    data = write_company(50_000)
    training, output_directory = run_training(data)
    study_seconds = time_paper_study(data)
    yield format_ratio("`clv run` / the paper's study", training.seconds, study_seconds)

    arguments = data, "--out", output_directory
    what_if = time_command(*CLV, "score", *arguments, "--discount-rate", "0.12")
    yield format_ratio(
        "A new discount rate on unchanged inputs / `clv run`", what_if.seconds, training.seconds
    )
    (path := create_directory() / "clv.toml").write_text("discount_rate = 0.12\nscenarios.rise.price = 0.05")
    scenario = time_command(*CLV, "score", *arguments, "--config", path)
    yield format_ratio("A new scenario on unchanged inputs / `clv run`", scenario.seconds, training.seconds)
    # Next month's inputs differ, so scoring can reuse nothing.
    shutil.rmtree(output_directory / ".clv/work")
    yield format_ratio(
        "`clv score` / the paper's study", time_command(*CLV, "score", *arguments).seconds, study_seconds
    )

    wide, narrow = (
        run_training(write_company(50_000, 72, form))[0]
        for form in (AWKWARD_FORMS["100 usage columns"], remove_usage)
    )
    yield format_ratio("100 usage columns / none", wide.seconds, narrow.seconds)


def measure_million() -> Iterator[Row]:
    yield "Case, 1,000,000 accounts over 60 months", "Measured"
    small, large = (run_training(write_company(customers, 60))[0] for customers in (100_000, 1_000_000))
    yield format_ratio("`clv run` / the same at 100,000", large.seconds, small.seconds)
    yield "Peak memory", f"{large.gib:.1f} GiB"
    yield "Bytes written", f"{large.written_gib:.1f} GiB"


def measure_interfaces() -> Iterator[Row]:
    yield "Interface", *(f"{customers:,} accounts" for customers in FEATURE_SIZES)
    companies = [write_company(customers) for customers in FEATURE_SIZES]
    yield "`clv run`", *(str(run_training(data)[0]) for data in companies)
    yield (
        "The `train` job from the UI, start-up aside",
        *(f"{time_job_from_ui(data):.1f} s" for data in companies),
    )
    code = "import sys; from clv_dagster import compute_tables; compute_tables(sys.argv[1])"
    yield "`compute_tables`", *(str(time_command(sys.executable, "-c", code, data)) for data in companies)
    for name, settings, options in (
        ("One month of a backfill", "", ("--as-of", "2025-06")),
        (
            "Publishing again, with `output_database` on SQLite",
            "output_database = 'sqlite:///{}/copy.db'",
            (),
        ),
    ):
        cells = []
        for data in companies:
            (path := create_directory() / "clv.toml").write_text(settings.format(path.parent))
            cells += [
                time_command(*CLV, "run", data, "--out", run_training(data)[1], "--config", path, *options)
            ]
        yield name, *map(str, cells)


def measure_features() -> Iterator[Row]:
    def format_row(name: str, measure: Callable[[Path], ResourceUsage], form: Form | None = None) -> Row:
        return name, *(measure(write_company(size, 72, form)).format_cpu_time() for size in FEATURE_SIZES)

    yield "CPU time and peak memory", *(f"{customers:,} accounts" for customers in FEATURE_SIZES)
    for name, form in REVENUE_FORMS.items():
        yield format_row(f"`clv check`, {name}", partial(time_command, *CLV, "check"), form)
    for name, form in {"as simulated": None, **AWKWARD_FORMS}.items():
        yield format_row(f"`clv run`, {name}", lambda data: run_training(data)[0], form)
    code = (
        "import duckdb, sys; from clv_dagster.report import render_report; "
        "tables = duckdb.connect(sys.argv[1], read_only=True); "
        "render_report(lambda sql: tables.execute(sql).df())"
    )
    yield format_row(
        "The report alone",
        lambda data: time_command(sys.executable, "-c", code, run_training(data)[1] / "clv.duckdb"),
    )


def measure_comparison() -> Iterator[Row]:
    yield "Accounts", "`clv compare`"
    for customers in (500, 10_000):
        yield (
            f"{customers:,}",
            str(time_command(*CLV, "compare", write_company(customers), "--out", create_directory())),
        )


def main() -> None:
    parts = {
        part.__name__.removeprefix("measure_"): part
        for part in (
            measure_small,
            measure_ratios,
            measure_million,
            measure_interfaces,
            measure_features,
            measure_comparison,
        )
    }
    arguments = ArgumentParser(description=__doc__)
    arguments.add_argument("--only", nargs="+", choices=parts, default=parts)
    for name in arguments.parse_args().only:
        rows = parts[name]()
        header = next(rows)
        print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
        for row in rows:
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
