"""Queries restricted to the accounts or segments that the page includes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from clv_dagster.report.source import TableSource


@dataclass(frozen=True)
class Selection:
    """`query` gives the `key_columns` of each included row, and its `series_index` from 0."""

    source: TableSource
    query: str
    key_columns: str

    def fetch_frame(self, sql: str) -> pd.DataFrame:
        """The result of `sql`, which reads the selection as the CTE `included`."""
        return self.source.fetch_frame(f"with included as materialized ({self.query}) from ({sql})")

    def fetch_series(
        self, table: str, expressions: dict[str, str], *, months: range, row_count: int
    ) -> dict[str, np.ndarray]:
        """Each expression's monthly sum as an array of shape (row_count, months), NaN where it has no value.

        `months` counts from the as-of month, which is 0.
        """
        offset = f"date_diff('month', date '{self.source.as_of_month:%Y-%m-%d}', month) - {months.start}"
        sums = ", ".join(f"sum({expression})::double" for expression in expressions.values())
        rows = self.fetch_frame(
            f"""
            select series_index, {offset}, {sums}
            from {table} join included using ({self.key_columns})
            where {offset} between 0 and {len(months) - 1}
            group by all
            """
        ).to_numpy(float)
        series = np.full((len(expressions), row_count, len(months)), np.nan)
        series[:, rows[:, 0].astype(int), rows[:, 1].astype(int)] = rows[:, 2:].T
        return dict(zip(expressions, series, strict=True))


def fetch_month_ranges(source: TableSource, max_history: int, max_forecast: int) -> tuple[range, range]:
    """The months of history, up to 0, and those of the forecast, from 1."""
    history, horizon = source.fetch_row(
        "select (select count(*) from mrr_bridge), horizon_months from portfolio"
    )
    return range(1 - min(history, max_history), 1), range(1, min(horizon, max_forecast) + 1)
