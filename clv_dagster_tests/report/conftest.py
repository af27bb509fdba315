import shutil

import duckdb
import pytest

from clv_dagster.report import render_report


@pytest.fixture
def results(first_run, tmp_path):
    """A connection to a writable copy of the first run's `clv.duckdb`."""
    with duckdb.connect(shutil.copy(first_run / "out/clv.duckdb", tmp_path)) as connection:
        yield connection


@pytest.fixture
def read(results):
    return lambda sql: results.execute(sql).df()


@pytest.fixture
def report(results, read):
    """Executes SQL statements on `results`, then renders the report."""

    def render_after(*statements):
        for statement in statements:
            results.execute(statement)
        return render_report(read)

    return render_after
