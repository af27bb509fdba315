import csv
import signal
import subprocess
import sys
from dataclasses import replace

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest

from clv_dagster.errors import UserError
from clv_dagster.settings import Settings
from clv_dagster.warehouse import exports
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.publisher import Publisher
from clv_dagster.warehouse.results_database import copy_tables

# Publishes 'new' repeatedly in forked processes, each of which is killed one file operation later than the
# one before. Each has its own copy of the directory.
KILL_AT_EVERY_STEP = """
import itertools, os, runpy, shutil, signal, sys
from pathlib import Path
import pandas, pyarrow.parquet, pydantic, pytest, jinja2

for step in itertools.count():
    directory = Path(shutil.copytree(sys.argv[1], f"{sys.argv[1]}_{step:02}"))
    if os.fork() == 0:
        publish_result = runpy.run_path(sys.argv[2])["publish_result"]
        steps = itertools.count()
        def kill_at_step(event, arguments):
            writes = event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "shutil.copymode")
            if (writes or event == "open" and str(directory) in str(arguments[0])) and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(kill_at_step)
        publish_result(directory, "new")
        os._exit(0)
    if (code := os.waitstatus_to_exitcode(os.wait()[1])) != -signal.SIGKILL:
        sys.exit(code)
"""


def publish_result(directory, value="old", frame=None):
    (directory / ".clv").mkdir(parents=True, exist_ok=True)
    publisher = Publisher(directory, directory / ".clv/staging.duckdb", ["result"])
    publication = replace(publisher.prepare_staging(), run_id=value, report=value)
    with Warehouse(Settings()) as warehouse:
        publisher.attach_staging(warehouse)
        warehouse.store_frame("result", pd.DataFrame({"value": [value]}) if frame is None else frame)
        copy_tables(warehouse, "main", ["result"])
        publisher.commit_staging(warehouse, publication, forecast_month=None)


@pytest.fixture
def versions(published):
    """What the database and each of the files say."""
    return lambda directory: [
        published(directory, "from result")["value"].item(),
        pd.read_parquet(directory / "result.parquet")["value"].item(),
        pd.read_csv(directory / "result.csv")["value"].item(),
        (directory / "report.html").read_text(),
    ]


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX processes")
def test_a_kill_at_any_step_leaves_whole_files_that_the_next_run_completes(tmp_path, versions):
    publish_result(tmp_path / "out")
    subprocess.run([sys.executable, "-c", KILL_AT_EVERY_STEP, tmp_path / "out", __file__], check=True)

    remaining = {directory: versions(directory) for directory in sorted(tmp_path.glob("out_*"))}
    assert {actual.count("new") for actual in remaining.values()} == {0, 1, 2, 3, 4}
    for directory, actual in remaining.items():
        Publisher(directory, directory / ".clv/staging.duckdb", ["result"]).prepare_staging()
        assert versions(directory) == [actual[0]] * 4
        assert actual[0] == "new" or "new" not in actual


def test_formulas_are_text_in_csv_and_exact_elsewhere(tmp_path, published):
    texts = ["=1+1", "+44", "-7", "@a", "\t=1", " =1", "007", "a=b", 'x,"y"\nz']
    frame = pd.DataFrame({"=name": texts, "kind": pd.Categorical(texts), "amount": -1.5})
    publish_result(tmp_path, frame=frame)

    with (tmp_path / "result.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    escaped = ["'" + text for text in texts[:6]] + texts[6:]
    assert header == ["'=name", "kind", "amount"]
    assert rows == [[text, text, "-1.5"] for text in escaped]
    assert pd.read_parquet(tmp_path / "result.parquet")["=name"].tolist() == texts
    assert published(tmp_path, "from result")["=name"].tolist() == texts


def test_files_name_their_run_and_old_duckdb_can_read_the_database(tmp_path, published):
    publish_result(tmp_path, "first")
    publish_result(tmp_path, "second")

    assert pq.read_metadata(tmp_path / "result.parquet").metadata[b"run_id"] == b"second"
    tags = published(tmp_path, "select tags from duckdb_databases() where database_name = 'clv'")[
        "tags"
    ].item()
    assert tags["storage_version"].startswith("v1.0.0")


@pytest.mark.parametrize("name", ["result.csv", "result.parquet", "report.html", "clv.duckdb"])
def test_a_users_file_with_one_of_our_names_is_not_overwritten(tmp_path, contents, name):
    (tmp_path / name).write_text("mine")

    with pytest.raises(UserError, match=f"{name}.*--out"):
        publish_result(tmp_path)
    assert contents(tmp_path) == {name: b"mine"}


def test_a_users_own_database_is_not_overwritten(tmp_path, contents):
    with duckdb.connect(tmp_path / "clv.duckdb") as connection:
        connection.execute("create table mine as select 1")
    before = contents(tmp_path)

    with pytest.raises(UserError, match="not written by clv"):
        publish_result(tmp_path)
    assert contents(tmp_path) == before


def test_a_later_format_is_refused(tmp_path):
    publish_result(tmp_path)
    with duckdb.connect(tmp_path / "clv.duckdb") as connection:
        connection.execute("update state.publication set format_version = 3")

    with pytest.raises(UserError, match="Upgrade"):
        publish_result(tmp_path)


@pytest.mark.parametrize("deleted", ["clv.duckdb", ".clv/written.txt", "result.csv"])
def test_publishing_works_after_a_file_is_deleted(tmp_path, versions, deleted):
    publish_result(tmp_path)
    (tmp_path / deleted).unlink()
    (tmp_path / "clv.duckdb.wal").write_text("stale")

    publish_result(tmp_path, "new")
    assert versions(tmp_path) == ["new"] * 4


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot replace an open file")
def test_a_reader_that_holds_the_write_lock_blocks_nothing(tmp_path, versions):
    publish_result(tmp_path)
    script = (
        "import duckdb, sys; connection = duckdb.connect(sys.argv[1]); print(flush=True); input(); "
        "print(connection.execute('from result').fetchall())"
    )
    command = [sys.executable, "-c", script, tmp_path / "clv.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as reader:
        reader.stdout.readline()
        publish_result(tmp_path, "new")
        assert "old" in reader.communicate("\n")[0]
    assert versions(tmp_path) == ["new"] * 4


def test_monthly_table_that_outgrows_a_spreadsheet_loses_its_csv(tmp_path, contents, monkeypatch):
    monkeypatch.setattr(exports, "MONTHLY_TABLES", ["result"])
    monkeypatch.setattr(exports, "MAX_MONTHLY_CSV_ROWS", 1)
    publish_result(tmp_path)
    assert "result.csv" in contents(tmp_path)

    publish_result(tmp_path, "new", pd.DataFrame({"value": [1, 2]}))
    assert contents(tmp_path).keys() == {"clv.duckdb", "report.html", "result.parquet"}
