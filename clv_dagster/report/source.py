"""Query access to the tables behind the charts and the report."""

from collections.abc import Callable
from functools import cached_property
from importlib.resources import files
from typing import Any

import pandas as pd

Read = Callable[[str], pd.DataFrame]


def load_query(name: str, **parameters: int) -> str:
    """The SQL in `queries/<name>.sql`, with its `{parameter}` fields filled. Users' text never enters SQL."""
    return files("clv_dagster.report").joinpath(f"queries/{name}.sql").read_text("utf-8").format(**parameters)


class TableSource:
    """Runs SQL through `read`.

    `calendar_table` is a one-row table with `as_of_month` and `currency`. `reported` is the metadata that a
    step returned, from which model assets are charted, since they have no table.
    """

    def __init__(self, read: Read, calendar_table: str, reported: dict[str, Any] | None = None) -> None:
        self.fetch_frame = read
        self.reported = reported or {}
        self._calendar_table = calendar_table

    def fetch_rows(self, sql: str) -> list[Any]:
        return list(self.fetch_frame(sql).itertuples(index=False))

    def fetch_row(self, sql: str) -> Any:
        """The first row, or None if there is none."""
        return next(iter(self.fetch_rows(sql)), None)

    @cached_property
    def _calendar(self) -> Any:
        return self.fetch_row(
            f"select as_of_month, coalesce(currency, '') as currency from {self._calendar_table}"
        )

    @property
    def as_of_month(self) -> pd.Timestamp:
        return self._calendar.as_of_month

    @property
    def currency(self) -> str:
        """The reporting currency, or an empty string if the inputs name none."""
        return self._calendar.currency

    def append_currency(self, text: str) -> str:
        return f"{text}, {self.currency}" if self.currency else text
