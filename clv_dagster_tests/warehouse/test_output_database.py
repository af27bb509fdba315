import traceback
from datetime import date
from decimal import Decimal
from uuid import uuid4

import pandas as pd
import pytest
import sqlalchemy as sa

from clv_dagster.errors import UserError
from clv_dagster.schemas import PUBLISHED
from clv_dagster.settings import Settings
from clv_dagster.warehouse import output_database
from clv_dagster.warehouse.output_database import OutputDatabase

ODD_NAME = 'Owner "%(x)s" :a; --'


class Target:
    """An empty database, or a new schema of one."""

    def __init__(self, url, directory):
        self.engine, self.directory = sa.create_engine(url, poolclass=sa.NullPool), directory
        self.schema = f"clv_{uuid4().hex}"
        self.prefix = "" if url.startswith("sqlite") else f"{self.schema}."
        self.settings = {"output_database": "$WAREHOUSE_URL", "output_schema": self.schema}

    def write_tables(self, **tables):
        paths = {name: self.directory / f"{name}.parquet" for name in tables}
        for name, columns in tables.items():
            pd.DataFrame(columns).to_parquet(paths[name])
        OutputDatabase(Settings(**self.settings), self.directory).write_tables(paths, run_id="run")

    def execute_sql(self, sql):
        with self.engine.begin() as connection:
            result = connection.exec_driver_sql(sql.replace("clv.", self.prefix))
            return [tuple(row) for row in result] if result.returns_rows else None


@pytest.fixture(params=["sqlite", "postgresql"])
def target(request, tmp_path, monkeypatch):
    url = (
        f"sqlite:///{tmp_path}/target.db"
        if request.param == "sqlite"
        else request.getfixturevalue("postgres_url")
    )
    monkeypatch.setenv("WAREHOUSE_URL", url)
    return Target(url, tmp_path)


def test_values_and_names_are_kept(target):
    columns = {
        ODD_NAME: ["007", "a\tb'\\\n", None],
        "month": [date(2025, 1, 1)] * 3,
        "mrr": [Decimal("1.25")] * 3,
    }
    target.write_tables(result=columns)

    rows = target.execute_sql("select * from clv.result")
    assert [(text, str(month), float(mrr)) for text, month, mrr in rows] == [
        (text, "2025-01-01", 1.25) for text in columns[ODD_NAME]
    ]


def test_reader_sees_old_rows_until_every_table_is_written(target, monkeypatch):
    target.write_tables(first={"version": [1]}, second={"version": [1]})
    target.execute_sql(
        "create view clv.versions as select * from clv.first union all select * from clv.second"
    )
    observed, insert_rows = [], output_database._insert_rows

    def insert_and_read(*arguments):
        insert_rows(*arguments)
        observed.append(target.execute_sql("select * from clv.versions"))

    monkeypatch.setattr(output_database, "_insert_rows", insert_and_read)
    target.write_tables(first={"version": [2]}, second={"version": [2]})

    assert observed == [[(1,), (1,)]] * 2
    assert target.execute_sql("select * from clv.versions") == [(2,), (2,)]


def test_failure_rolls_back_even_a_recreated_table(target):
    target.write_tables(first={"version": [1]})
    with pytest.raises(UserError, match="Its tables are unchanged"):
        target.write_tables(first={"renamed": [2]}, second={"": [1]})
    assert target.execute_sql("select version from clv.first") == [(1,)]

    target.write_tables(first={"renamed": [2]})
    assert target.execute_sql("select renamed from clv.first") == [(2,)]


def test_users_table_is_not_replaced(target):
    target.write_tables(first={"version": [1]})
    target.execute_sql("create table clv.second as select 'mine' as owner")

    with pytest.raises(UserError, match="holds second, which clv did not write"):
        target.write_tables(first={"version": [2]}, second={"version": [2]})
    assert target.execute_sql("select * from clv.first, clv.second") == [(1, "mine")]


def test_password_reaches_no_message(postgres_url, tmp_path, monkeypatch):
    password = sa.make_url(postgres_url).password
    monkeypatch.setenv(
        "WAREHOUSE_URL", postgres_url + password
    )  # the server repeats an unknown database's name
    with pytest.raises(UserError, match="does not exist") as caught:
        Target(postgres_url, tmp_path).write_tables(first={"version": [1]})
    assert password not in "".join(traceback.format_exception(caught.value))
    with pytest.raises(ValueError, match="no password"):
        Settings(output_database=postgres_url)


def test_run_writes_every_table_and_a_failure_leaves_the_directory_whole(
    run_config, postgres_url, execute, published, monkeypatch
):
    directory, target = run_config.output_directory, Target(postgres_url, None)
    with pytest.raises(UserError, match="WAREHOUSE_URL is not set"):
        execute(run_config, "train", {"published_results"}, **target.settings)
    assert len(published(directory, "from state.runs")) == 2

    monkeypatch.setenv("WAREHOUSE_URL", postgres_url)
    execute(run_config, "train", {"published_results"}, **target.settings)
    for name in PUBLISHED.keys() - {"model_comparison"}:
        assert target.execute_sql(f"select count(*) from clv.{name}") == [
            (len(published(directory, f"from {name}")),)
        ]
    [(total,)] = target.execute_sql("select sum(clv) from clv.customer_clv")
    assert total == pytest.approx(published(directory, "from portfolio")["clv"].item())
