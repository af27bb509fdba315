"""Charts of recurring revenue: the forecast, and the bridge of actuals."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from clv_dagster.report.charts.specs import (
    AMOUNT,
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE_BLUE,
    PALE_GREEN,
    RED,
    SKY,
    Spec,
    build_bar_chart,
    build_chart,
    build_compact_expression,
    build_hover_layer,
    build_layer,
    build_month_tooltip,
    build_tooltip,
    encode_color,
    encode_month,
    encode_number,
    encode_series,
)
from clv_dagster.report.formatting import (
    format_compact,
    format_count,
)
from clv_dagster.report.source import TableSource, load_query


class ForecastSeries(NamedTuple):
    field: str
    label: str
    color: str
    mark_type: str
    style: Spec


MOVEMENT_SERIES = {
    "new_mrr": ("New", BLUE),
    "expansion_mrr": ("Expansion", SKY),
    "reactivation_mrr": ("Reactivation", GREEN),
    "contraction_mrr": ("Contraction", ORANGE),
    "churned_mrr": ("Churn", RED),
}
FORECAST_SERIES = (  # in drawing order
    ForecastSeries("lower", "90% range", PALE_BLUE, "area", {}),
    ForecastSeries("committed", "Committed", PALE_GREEN, "area", {}),
    ForecastSeries("expected", "Expected", BLUE, "line", {"strokeWidth": 2.5, "strokeDash": [6, 3]}),
    ForecastSeries("actual", "Actual", INK, "line", {"strokeWidth": 2.5}),
)
RANGE_TITLES = {"lower": "90% range, from", "upper": "90% range, to"}
FORECAST_TITLES = {"expected": "Expected MRR", "committed": "Committed MRR"} | RANGE_TITLES
HISTORY_MONTHS, FORECAST_MONTHS, MAX_MOVEMENT_MONTHS = 36, 36, 24


def build_revenue_forecast_charts(source: TableSource) -> Iterator[Spec]:
    months = source.fetch_frame(
        load_query("mrr_forecast", history_months=HISTORY_MONTHS, forecast_months=FORECAST_MONTHS)
    )
    if not months["committed"].any():
        months = months.drop(columns="committed")
    yield build_forecast_chart(months, source, is_rounded=False)


def build_forecast_chart(months: pd.DataFrame, source: TableSource, *, is_rounded: bool) -> Spec:
    """MRR and its forecast, from `month, actual, expected` and optional `committed` and `lower, upper`.

    The as-of month has `actual`, and repeats it in the other columns but `committed`, so that the lines join.
    If `is_rounded`, amounts have three significant digits, and tooltips show no more.
    """
    series = [item for item in FORECAST_SERIES if item.field in months]
    colors = {item.label: item.color for item in reversed(series)}
    layers = [
        build_layer(
            item.mark_type,
            item.style,
            x=encode_month(),
            y=encode_number(item.field, stack=None),
            color=encode_series(item.label, colors),
            **({"y2": {"field": "upper"}} if item.field == "lower" else {}),
        )
        for item in series
    ]
    titles = {field: title for field, title in FORECAST_TITLES.items() if field in months}
    layers.append(_build_tooltip_layer({"actual": "MRR"}, is_actual=True, is_rounded=is_rounded))
    layers.append(_build_tooltip_layer(titles, is_actual=False, is_rounded=is_rounded))
    return build_chart(
        "MRR and forecast", months, layers, subtitle=source.currency, legend_columns=4, height=230
    )


def build_forecast_template(amounts: dict[str, np.ndarray], source: TableSource) -> Spec:
    """The forecast chart without rows, for the page to fill from the rounded series in `amounts`."""
    fields = [field for field, series in amounts.items() if field != "committed" or np.nansum(series)]
    return build_forecast_chart(pd.DataFrame(columns=fields), source, is_rounded=True)


def _build_tooltip_layer(titles: dict[str, str], *, is_actual: bool, is_rounded: bool) -> Spec:
    """Tooltips with `titles` by field, on the months of actuals or on those of the forecast."""
    transform: list[Spec] = [{"filter": f"isValid(datum.actual) == {str(is_actual).lower()}"}]
    tooltip = [build_month_tooltip()]
    for field, title in titles.items():
        value = f"datum.{field}"
        text = build_compact_expression(value) if is_rounded else f"format({value}, '{AMOUNT}')"
        transform.append({"calculate": text, "as": f"{field}_text"})
        tooltip.append(build_tooltip(f"{field}_text", title))
    name = "hover_actual" if is_actual else "hover_forecast"
    return build_hover_layer(encode_month(), tooltip, name) | {"transform": transform}


def build_mrr_bridge_charts(source: TableSource) -> Iterator[Spec]:
    months = source.fetch_frame("from mrr_bridge order by month")
    # In the first month every customer counts as new, which is not a movement.
    movements = months.iloc[1:].tail(MAX_MOVEMENT_MONTHS)
    if movements.empty:
        return
    last_year = movements.tail(12)
    yield build_waterfall_chart(
        "Change in MRR",
        {label: last_year[column].sum() for column, (label, _) in MOVEMENT_SERIES.items()},
        subtitle=source.append_currency(f"Last {format_count(len(last_year), 'month')}"),
    )

    labels = {column: label for column, (label, _) in MOVEMENT_SERIES.items()}
    amounts = movements.rename(columns=labels).melt("month", list(labels.values()), "series", "mrr")
    if amounts["mrr"].any():
        layer = build_layer(
            "bar",
            x=encode_month(),
            y=encode_number("mrr"),
            color=encode_color(dict(MOVEMENT_SERIES.values())),
            tooltip=[
                build_month_tooltip(),
                build_tooltip("series", "Movement"),
                build_tooltip("mrr", "MRR", AMOUNT),
            ],
        )
        yield build_chart(
            "MRR movements", amounts, [layer], subtitle=source.append_currency("By month"), height=170
        )


def build_waterfall_chart(title: str, changes: dict[str, float], *, subtitle: str) -> Spec:
    """`changes` from zero to their sum. Opening and closing balances would dwarf them, so are left out."""
    totals = np.cumsum([0, *changes.values()])
    amounts = [*changes.values(), totals[-1]]
    bars = pd.DataFrame(
        {
            "category": [*changes, "Net change"],
            "start": [*totals[:-1], 0],
            "value": amounts,
            "label": [format_compact(amount, signed=True) for amount in amounts],
            "color": [*(BLUE if change >= 0 else RED for change in changes.values()), GREY],
        }
    )
    return build_bar_chart(title, bars, subtitle=subtitle)
