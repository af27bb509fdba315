"""The data behind the account lists and the account view, fitted to a size limit."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from clv_dagster.report.charts.revenue import build_forecast_template
from clv_dagster.report.charts.value import build_value_range_chart
from clv_dagster.report.payload import encode_amounts, encode_json, encode_table
from clv_dagster.report.selection import Selection, fetch_month_ranges
from clv_dagster.report.source import TableSource, load_query
from clv_dagster.schemas import PUBLISHED

MAX_ACCOUNTS = 10_000
MAX_NAME_LENGTH = 100  # characters of an id, a name or an attribute's value
FORECAST_SERIES = {"committed": "committed_mrr", "expected": "expected_mrr"}


class DetailLevel(NamedTuple):
    account_count: int
    history_months: int
    forecast_months: int
    attribute_count: int
    text_length: int


# Tried in order until the payload fits. The last fits whatever the text: 300 accounts of 4-byte characters.
DETAIL_LEVELS = (
    DetailLevel(MAX_ACCOUNTS, history_months=60, forecast_months=24, attribute_count=20, text_length=400),
    DetailLevel(MAX_ACCOUNTS, history_months=24, forecast_months=24, attribute_count=5, text_length=400),
    DetailLevel(MAX_ACCOUNTS, history_months=12, forecast_months=12, attribute_count=0, text_length=160),
    DetailLevel(2_000, history_months=12, forecast_months=12, attribute_count=0, text_length=160),
    DetailLevel(300, history_months=12, forecast_months=12, attribute_count=0, text_length=160),
)


@dataclass(frozen=True)
class AccountData:
    """One row per account, most important first. `history` and each of `forecasts` are (accounts, months)."""

    fields: pd.DataFrame
    attributes: pd.DataFrame
    history: np.ndarray
    forecasts: dict[str, np.ndarray]


def build_account_payload(source: TableSource, max_bytes: int) -> dict[str, Any]:
    """The payload for `static/accounts.js`, at the first of DETAIL_LEVELS that takes at most `max_bytes`."""
    data = _fetch_account_data(source, DETAIL_LEVELS[0])
    specs = {
        "forecastSpec": build_forecast_template({"actual": data.history} | data.forecasts, source),
        "rangeSpec": build_value_range_chart(pd.DataFrame(), source),
    }
    for level in DETAIL_LEVELS:
        payload = _encode_account_data(data, level) | specs
        if len(str(payload)) <= max_bytes:
            break
    return payload


def _fetch_account_data(source: TableSource, level: DetailLevel) -> AccountData:
    accounts = Selection(source, load_query("included_accounts", limit=level.account_count), "customer_id")
    fields = accounts.fetch_frame(load_query("accounts"))
    past, future = fetch_month_ranges(source, level.history_months, level.forecast_months)
    history = accounts.fetch_series("customer_mrr", {"mrr": "mrr"}, months=past, row_count=len(fields))
    forecasts = accounts.fetch_series(
        "customer_forecast", FORECAST_SERIES, months=future, row_count=len(fields)
    )
    return AccountData(fields, _fetch_attributes(accounts, level.attribute_count), history["mrr"], forecasts)


def _fetch_attributes(accounts: Selection, attribute_count: int) -> pd.DataFrame:
    """The user's own columns of `customer_clv` as text, selected by position to keep names out of SQL."""
    types = accounts.source.fetch_frame("from customer_clv limit 0").dtypes
    attributes = [
        (position, name)
        for position, name in enumerate(types.index, 1)
        if name not in PUBLISHED["customer_clv"]
    ][:attribute_count]
    texts = [
        f"regexp_replace(#{position}::varchar, '[.]0$', '')"
        if types[name].kind == "f"
        else f"#{position}::varchar"
        for position, name in attributes
    ]
    frame = accounts.fetch_frame(
        f"""
        select {", ".join(["included.series_index", *texts])}
        from customer_clv join included on customer_clv.customer_id = included.customer_id
        order by included.series_index
        """
    )
    return frame.iloc[:, 1:].set_axis([name for _, name in attributes], axis="columns")


def _encode_account_data(data: AccountData, level: DetailLevel) -> dict[str, Any]:
    rows = slice(level.account_count)
    fields = data.fields[rows].copy()
    for name in ("id", "name", "riskReasons", "reasons", "products", "crossSell"):
        fields[name] = _truncate_column(
            fields[name], MAX_NAME_LENGTH if name in ("id", "name") else level.text_length
        )
    attributes = data.attributes.iloc[rows, : level.attribute_count]
    for index, name in enumerate(attributes):
        fields[f"attribute{index}"] = _truncate_column(attributes[name], MAX_NAME_LENGTH)
    forecasts = {name: series[rows, : level.forecast_months] for name, series in data.forecasts.items()}
    return {
        "count": len(fields),
        "fields": encode_table(fields),
        "attributeNames": encode_json([name[:MAX_NAME_LENGTH] for name in attributes]),
        "amounts": {
            name: encode_amounts(series)
            for name, series in ({"actual": data.history[rows, -level.history_months :]} | forecasts).items()
        },
    }


def _truncate_column(texts: pd.Series, max_length: int) -> pd.Series:
    texts = texts.astype("str")
    return texts.mask(texts.str.len() > max_length, texts.str.slice(0, max_length - 1) + "…")
