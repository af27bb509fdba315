"""Data tests: the queries in `dbt_like_sql/checks`, which return offending rows, and key uniqueness."""

from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.sql_models import SqlModel, load_sql_models, quote_identifier

MAX_EXAMPLE_ROWS = 5
KEY_SAMPLE_ROWS = 2_000_000


def get_data_tests(table: str) -> list[SqlModel]:
    """The data tests whose header names `table` as their `asset`."""
    models = load_sql_models().values()
    return [model for model in models if model.layer == "checks" and model.fields["asset"] == table]


def run_data_test(warehouse: Warehouse, check: SqlModel) -> str | None:
    """The test's description followed by some of the rows that it returns, or None if it returns none."""
    return _format_failure(warehouse, check.description, warehouse.render_sql(check.name))


def find_duplicate_keys(warehouse: Warehouse, model: SqlModel) -> str | None:
    """A message with some duplicate keys, or None. A large table is tested on a hash sample of keys."""
    key = ", ".join(map(quote_identifier, model.key))
    bucket_count = warehouse.fetch_scalar(f"select count(*) from {model.name}") // KEY_SAMPLE_ROWS + 1
    return _format_failure(
        warehouse,
        f"{model.name} has duplicate keys. This is a fault in clv-dagster: please report it.",
        f"select {key} from {model.name} where hash({key}) % {bucket_count} = 0 "
        "group by all having count(*) > 1",
    )


def _format_failure(warehouse: Warehouse, description: str, sql: str) -> str | None:
    result = warehouse.connection.execute(f"from (\n{sql}\n) limit {MAX_EXAMPLE_ROWS + 1}")
    names = [column[0] for column in result.description]
    # repr keeps control characters in users' text out of the terminal.
    rows = [
        ", ".join(
            f"{name} {value!r}" if isinstance(value, str) else f"{name} {value}"
            for name, value in zip(names, row, strict=True)
            if value is not None
        )
        for row in result.fetchall()
    ]
    if not rows:
        return None
    ellipsis = ["and more"] if len(rows) > MAX_EXAMPLE_ROWS else []
    return "\n  ".join([description, *rows[:MAX_EXAMPLE_ROWS], *ellipsis])
