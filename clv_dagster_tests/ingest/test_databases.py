"""Inputs from SQLite and from a real PostgreSQL server on loopback."""

import sqlite3
import traceback
from contextlib import closing

import pytest
import sqlalchemy

from clv_dagster.errors import UserError
from clv_dagster.settings import load_settings
from clv_dagster.warehouse.database_url import redact_secrets

PASSWORD = "s3cret-w0rd"
SECRET_PARAMETERS = ("password", "private_key", "credentials_base64", "apiKey", "access_token")


def test_sqlite_table_and_query(inputs):
    directory = inputs.create_directory()
    with closing(sqlite3.connect(directory / "billing.db")) as database:
        database.executescript(
            """create table "Monthly" (customer_id integer, month text, mrr real);
            insert into "Monthly" values (9007199254740993, '2024-01', 12.125), (null, '2024-01', 5)"""
        )
    query = "select customer_id, month, 3 as seats from Monthly where month like '%:%' or mrr > 6"
    settings = {"database": "sqlite:///billing.db", "database_tables": {"revenue": "Monthly", "usage": query}}
    assert inputs.load_raw(directory, **settings) == [
        ("9007199254740993", "2024-01-01", "12.1250"),
        (None, "2024-01-01", "5.0000"),
    ]
    assert inputs.load_raw(directory, "usage", **settings) == [("9007199254740993", "2024-01-01", "3.0")]
    assert "no such table" in inputs.get_error(
        directory, database="sqlite:///billing.db", database_tables={"revenue": "x"}
    )
    assert "no SQLite file" in inputs.get_error(
        directory, database="sqlite:///typo.db", database_tables={"revenue": "x"}
    )
    assert not (directory / "typo.db").exists()


@pytest.mark.parametrize(
    "url",
    [
        f"postgresql://me:{PASSWORD}@127.0.0.1/x",
        *(f"postgresql://127.0.0.1/x?{name}={PASSWORD}" for name in SECRET_PARAMETERS),
    ],
)
def test_settings_refuse_a_password_without_repeating_it(tmp_path, url):
    with pytest.raises(UserError, match=r"\$NAME") as caught:
        load_settings(tmp_path, database=url, database_tables={"revenue": "mrr"})
    assert PASSWORD not in str(caught.value)


@pytest.mark.parametrize(
    ("url", "expected"),
    [("", "is not set"), (f"no url {PASSWORD}", "not valid"), (f"sqlite://me:a@{PASSWORD}@/x", "%40")],
)
def test_a_bad_variable_is_explained_without_showing_it(inputs, monkeypatch, url, expected):
    monkeypatch.setenv("BILLING_URL", url)
    message = inputs.get_error(
        inputs.create_directory(), database="$BILLING_URL", database_tables={"revenue": "mrr"}
    )
    assert expected in message and PASSWORD not in message


def test_postgresql(inputs, postgres_url, monkeypatch):
    import psycopg

    url, password = postgres_url, sqlalchemy.make_url(postgres_url).password
    with psycopg.connect(url) as database:
        database.execute(
            """create schema billing;
            create table billing.mrr as
            select nullif(n, 1) as customer_id, date '2024-01-01' as month, 12.500::numeric(9, 3) as mrr
            from generate_series(1, 25000) as n"""
        )
    monkeypatch.setenv("BILLING_URL", url)
    query = "select customer_id, true as public from billing.mrr where customer_id % 10000 = 0"
    settings = {
        "database": "$BILLING_URL",
        "database_tables": {"revenue": "billing.mrr", "firmographics": query},
    }
    warehouse = inputs.stage(inputs.create_directory(), **settings)
    assert warehouse.fetch_rows("select count(*), sum(mrr) from stg_revenue") == [(24_999, 24_999 * 12.5)]
    assert warehouse.fetch_rows("select customer_id, public from stg_firmographics order by 1") == [
        ("10000", 1),
        ("20000", 1),
    ]
    assert password not in repr(
        [warehouse.settings, warehouse.fetch_rows("select comment from duckdb_tables()")]
    )

    query = """select 'A' as customer_id, timestamptz '2024-02-01 00:00+01' as start_date,
        date 'infinity' as end_date, 5 as mrr"""
    monkeypatch.setenv("BILLING_URL", f"{url}?options=-c%20TimeZone%3DEurope/Berlin")
    rows = inputs.load_raw(
        inputs.create_directory(), database="$BILLING_URL", database_tables={"revenue": query}
    )
    assert rows == [("A", "2024-02-01", None, "5.0000")]

    # The server repeats the unknown database's name, which here is the password.
    for invalid_url, expected in [
        (url.replace(password, password * 2), "authentication"),
        (url + password, "does not exist"),
    ]:
        monkeypatch.setenv("BILLING_URL", invalid_url)
        with pytest.raises(UserError, match=expected) as caught:
            inputs.stage(inputs.create_directory(), **settings)
        assert password not in "".join(traceback.format_exception(caught.value))


def test_secret_query_values_are_redacted_and_others_are_not():
    url = sqlalchemy.make_url(
        "snowflake://me@account/db?private_key=MII%2FEv+Q&credentials_base64=e30=&role=bi"
    )
    assert redact_secrets("bi: MII/Ev Q, MII/Ev+Q, MII%2FEv+Q, e30=", url) == "bi: ***, ***, ***, ***"


@pytest.mark.parametrize(
    ("url", "package"), [("mysql:///x", "mysqlclient"), ("bigquery:///x", "sqlalchemy-bigquery")]
)
def test_a_missing_driver_is_named_by_its_package(inputs, url, package):
    message = inputs.get_error(inputs.create_directory(), database=url, database_tables={"revenue": "mrr"})
    assert message.endswith(f"pip install {package}")
