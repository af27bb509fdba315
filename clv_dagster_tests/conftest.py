import gc
import os
import shlex
import shutil
import socket
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import duckdb
import pytest
from filelock import FileLock

from clv_dagster.errors import UserError
from clv_dagster.openmp import require_openmp

# Test workers already fill the cores, and OpenMP threads that wait for a busy core are very slow.
os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_configure():
    gc.set_threshold(200_000)  # as the command line does
    try:
        require_openmp()
    except UserError as error:
        raise pytest.UsageError(str(error)) from None


@pytest.fixture(scope="session")
def first_run(tmp_path_factory, worker_id):
    """A small company in `data`, and in `out` its results with every default. Shared and read-only."""
    from clv_dagster.orchestration.launch import run_job
    from clv_dagster.pipeline.run_config import RunConfig
    from clv_dagster.sample import Company

    base = tmp_path_factory.getbasetemp()
    directory = (base if worker_id == "master" else base.parent) / "first_run"
    with FileLock(directory.with_suffix(".lock")):
        if not (directory / "summary.txt").exists():
            Company(customers=120, months=40).write(directory / "data")
            summary = run_job(RunConfig(directory / "data", directory / "out"), "train")
            (directory / "summary.txt").write_text(summary, "utf-8")
    return directory


@pytest.fixture
def run_config(first_run, tmp_path):
    """A copy of the first run, for a test to change and run again."""
    from clv_dagster.pipeline.run_config import RunConfig

    for name in ("data", "out"):
        shutil.copytree(first_run / name, tmp_path / name)
    return RunConfig(tmp_path / "data", tmp_path / "out")


@pytest.fixture(scope="session")
def execute():
    """Runs a job without Dagster's event log, with settings as options. Returns the results by node."""
    from clv_dagster.pipeline.run_context import open_run
    from clv_dagster.pipeline.runs import execute_job

    def execute_with(config, job, selection=None, **overrides):
        config = replace(config, overrides=config.overrides | overrides)
        open_context = partial(open_run, run_id=str(uuid4()))
        results = execute_job(config, job, open_context=open_context, selection=selection)
        return {result.node.name: result for _, result in results}

    return execute_with


@pytest.fixture(scope="session")
def published():
    """Runs SQL on the `clv.duckdb` of an output directory."""

    def fetch_frame(output_directory, sql):
        with duckdb.connect(output_directory / "clv.duckdb", read_only=True) as connection:
            return connection.execute(sql).df()

    return fetch_frame


@pytest.fixture(scope="session")
def contents():
    """Reads the bytes of each file in a directory."""
    return lambda directory: {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


@pytest.fixture(scope="session")
def postgres_url():
    """The URL, with its password, of a new PostgreSQL server on loopback."""
    candidates = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    if not candidates:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL does not run as root
    password = "s3cret-Pa55"
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    with TemporaryDirectory() as directory:

        def run_program(name, arguments):
            command = [Path(candidates[0]).resolve().with_name(name), "-D", "data", *shlex.split(arguments)]
            subprocess.run(command, cwd=directory, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(directory, "password").write_text(password)
        if user:
            shutil.chown(directory, user)
        run_program("initdb", "-U me --pwfile=password -A scram-sha-256 -E UTF8 --no-locale --no-sync")
        run_program("pg_ctl", f"""-w -l log -o "-h 127.0.0.1 -p {port} -k ''" start""")
        try:
            yield f"postgresql://me:{password}@127.0.0.1:{port}/postgres"
        finally:
            run_program("pg_ctl", "-m immediate stop")
