"""A simulated company's CSV files rewritten in the other shapes and formats, and with extreme dimensions."""

import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import duckdb
import pandas as pd

SHEET_ROWS = 1_000_000  # just under the row limit of a worksheet
CHANGES = """
    select customer_id, product, month as date, sum(mrr::decimal(18, 2)) as mrr_change
    from (
        from revenue
        union all
        select * replace ((month + to_months(1))::date as month, -mrr as mrr)
        from revenue
        where month < (select max(month) from revenue)
    )
    group by all
    having mrr_change != 0
"""
SHAPES = {
    "wide months": "pivot revenue on strftime(month, '%Y-%m') using sum(mrr) group by customer_id, product",
    "periods": f"""
        select customer_id, product, date as start_date, lead(date) over later as end_date,
            sum(mrr_change) over later as mrr
        from ({CHANGES})
        window later as (partition by customer_id, product order by date)
        qualify mrr > 0
    """,
    "invoice lines": """
        select customer_id, product, month as period_start, last_day(month) as period_end, mrr as amount
        from revenue
    """,
    "movements": CHANGES,
}
MEASURES = ", ".join(f"hash(customer_id, month, {n}) % 100 as measure_{n}" for n in range(100))
ATTRIBUTES = ", ".join(f"'v' || hash(customer_id, {n}) % 8 as attribute_{n}" for n in range(50))
AWKWARD = {
    "200 products": (
        "revenue",
        "select * replace ('P' || hash(customer_id, product) % 200 as product) from revenue",
    ),
    "100 usage columns": ("usage", f"select customer_id, month, {MEASURES} from usage"),
    "50 segment attributes": ("firmographics", f"select *, {ATTRIBUTES} from firmographics"),
    "20 contract lines a licence": ("licenses", "select licenses.* from licenses, range(20)"),
    "a 50,000-level category": (
        "firmographics",
        "select *, 'T' || hash(customer_id) % 50000 as territory from firmographics",
    ),
}


def rewrite_table(table: str, sql: str, company: Path, directory: Path) -> None:
    with duckdb.connect() as connection:
        connection.read_csv(company / f"{table}.csv").create_view(table)
        connection.sql(sql).write_csv(str(directory / f"{table}.csv"))


def copy_and_rewrite(table: str, sql: str, company: Path, directory: Path) -> None:
    shutil.copytree(company, directory, dirs_exist_ok=True)
    rewrite_table(table, sql, company, directory)


def remove_usage(company: Path, directory: Path) -> None:
    shutil.copytree(company, directory, ignore=shutil.ignore_patterns("usage.csv"), dirs_exist_ok=True)


def write_workbook(company: Path, directory: Path) -> None:
    revenue = pd.read_csv(company / "revenue.csv", nrows=SHEET_ROWS, parse_dates=["month"])
    revenue.to_excel(directory / "revenue.xlsx", index=False)


def write_database(company: Path, directory: Path) -> None:
    with closing(sqlite3.connect(path := directory.absolute() / "billing.db")) as connection:
        pd.read_csv(company / "revenue.csv").to_sql("mrr", connection, index=False)
    (directory / "clv.toml").write_text(f"database = 'sqlite:///{path}'\ndatabase_tables.revenue = 'mrr'\n")


Form = Callable[[Path, Path], object]  # writes a company into an empty directory

REVENUE_FORMS: dict[str, Form] = {
    "months": lambda company, directory: shutil.copy(company / "revenue.csv", directory),
    **{shape: partial(rewrite_table, "revenue", sql) for shape, sql in SHAPES.items()},
    "xlsx": write_workbook,
    "SQLite": write_database,
}
AWKWARD_FORMS: dict[str, Form] = {
    name: partial(copy_and_rewrite, *change) for name, change in AWKWARD.items()
}
