"""Building blocks of the Vega-Lite specs.

Users' text may appear only in a spec's data, title and subtitle, which Vega treats as literals. Field names,
axis and tooltip titles and scale domains are compiled into Vega expressions, so they hold only our own text.
"""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from clv_dagster.report.formatting import truncate_text

Spec = dict[str, Any]

# Okabe and Ito's palette, which stays distinct under each kind of colour blindness.
BLUE, SKY, GREEN, ORANGE, RED, PINK = "#0072b2", "#56b4e9", "#009e73", "#e69f00", "#d55e00", "#cc79a7"
PALE_BLUE, PALE_GREEN = "#c4e1f3", "#8fd3b6"
INK, MUTED, GREY, GRID = "#1c2733", "#55616e", "#9aa5b1", "#e4e8ec"

# d3-format specifiers of tooltip values. Axes abbreviate AMOUNT, and drop PERCENT's trailing zeros.
AMOUNT, PERCENT, DECIMAL, INTEGER = ",.0f", ".1%", ".3~f", ",d"

WIDTH, HEIGHT, BAR_STEP = 420, 200, 24  # pixels; the page replaces WIDTH by the width of the container
MAX_LABEL_LENGTH, MAX_TITLE_LENGTH = 200, 80

CONFIG: Spec = {
    "background": "white",  # opaque, so that the chart is legible in Dagster's dark theme too
    "font": "Helvetica Neue, Arial, Liberation Sans, sans-serif",
    "aria": False,  # a label on every mark would double the SVG; the page labels the figure
    "view": {"stroke": None},
    "title": {
        "anchor": "start",
        "color": INK,
        "fontSize": 14,
        "subtitleColor": MUTED,
        "subtitleFontSize": 12,
    },
    "axis": {
        "labelColor": MUTED,
        "labelFontSize": 12,
        "labelPadding": 6,
        "titleColor": MUTED,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "gridColor": GRID,
        "domain": False,
        "ticks": False,
    },
    "axisQuantitative": {"tickCount": 5, "labelOverlap": True, "labelSeparation": 6},
    "legend": {
        "orient": "top",
        "title": None,
        "labelColor": MUTED,
        "labelFontSize": 12,
        "labelLimit": 0,
        "offset": 8,
        "columnPadding": 16,
        "symbolOpacity": 1,
        "symbolStrokeWidth": 3,
    },
}


def build_chart(
    title: str,
    data: pd.DataFrame,
    layers: Sequence[Spec],
    *,
    subtitle: str = "",
    legend_columns: int = 3,
    **properties: Any,
) -> Spec:
    """A layered chart of `data`. `properties` are further top-level properties, such as a shared encoding."""
    return {
        "title": {
            "text": truncate_text(title, MAX_TITLE_LENGTH),
            "subtitle": truncate_text(subtitle, MAX_TITLE_LENGTH),
            "limit": WIDTH - 10,
        },
        "data": {"values": _convert_to_records(data)},
        "layer": list(layers),
        "width": WIDTH,
        "height": HEIGHT,
        "autosize": {"type": "fit-x", "contains": "padding"},
        "config": CONFIG | {"legend": CONFIG["legend"] | {"columns": legend_columns}},
    } | properties


def build_layer(mark_type: str, style: Spec | None = None, **encoding: Any) -> Spec:
    return {"mark": {"type": mark_type} | (style or {}), "encoding": encoding}


def build_hover_layer(x: Spec, tooltip: list[Spec], name: str = "hover") -> Spec:
    """An invisible full-height `tooltip` target at each x. `name` starts with hover, for the CSS."""
    style = {"strokeWidth": 12, "opacity": 0, "color": INK}
    return build_layer("rule", style, x=x, tooltip=tooltip) | {"name": name}


def build_bar_chart(
    title: str, bars: pd.DataFrame, *, subtitle: str, value_format: str = AMOUNT, value_title: str = "Amount"
) -> Spec:
    """Horizontal bars in row order, from columns `category, value, label, color` and optional `start`."""
    bars = bars.assign(start=bars.get("start", 0.0))
    bars = bars.assign(end=bars["start"] + bars["value"])
    bars = bars.assign(right=bars[["start", "end"]].max(axis=1))
    low, high = min(bars["start"].min(), bars["end"].min(), 0), max(bars["right"].max(), 0)
    # The domain leaves room for the label at the right of the longest bar.
    scale = {"domain": [float(low), float(high + 0.22 * (high - low)) or 1], "nice": False}
    tooltip = [build_tooltip("category", "Item"), build_tooltip("value", value_title, value_format)]
    layers = [
        build_layer(
            "bar",
            x=encode_number("start", value_format, scale=scale),
            x2={"field": "end"},
            color={"field": "color", "type": "nominal", "scale": None},
        ),
        build_layer(
            "text",
            {"align": "left", "dx": 4, "color": INK, "fontSize": 12},
            x=encode_number("right", value_format),
            text={"field": "label"},
        ),
    ]
    encoding = {"y": encode_category("category"), "tooltip": tooltip}
    return build_chart(title, bars, layers, subtitle=subtitle, encoding=encoding, height=BAR_STEP * len(bars))


def build_compact_expression(operand: str) -> str:
    """A Vega expression for `operand` to three significant digits, such as 12.4M."""
    return f"abs({operand}) < 1 ? format({operand}, '.2~f') : replace(format({operand}, '.3~s'), 'G', 'B')"


def encode_number(
    field: str, value_format: str = AMOUNT, title: str | None = None, **properties: Any
) -> Spec:
    axis = {
        AMOUNT: {"labelExpr": build_compact_expression("datum.value")},
        PERCENT: {"format": ".1~%"},
        INTEGER: {"format": INTEGER, "tickMinStep": 1},
    }.get(value_format, {"format": value_format})
    return {"field": field, "type": "quantitative", "title": title, "axis": axis} | properties


def encode_month(field: str = "month") -> Spec:
    """Months are UTC, so that a reader west of Greenwich does not see the month before."""
    axis = {
        "format": "%b %Y",
        "grid": False,
        "ticks": True,
        "tickCount": {"expr": "max(2, width / 110)"},
        "labelOverlap": True,
        "labelSeparation": 8,
        "labelExpr": "utcdate(datum.value) == 1 ? datum.label : ''",
    }
    return {"field": field, "type": "temporal", "timeUnit": "utcyearmonth", "title": None, "axis": axis}


def encode_category(field: str, title: str | None = None) -> Spec:
    """A discrete axis in row order."""
    axis = {"labelLimit": 185, "labelAngle": 0}
    return {"field": field, "type": "nominal", "sort": None, "title": title, "axis": axis}


def encode_color(colors: dict[str, str], field: str = "series") -> Spec:
    """Colour and legend from `colors`, which maps each value of `field` to its colour."""
    scale = {"domain": list(colors), "range": list(colors.values())}
    return {"field": field, "type": "nominal", "scale": scale}


def encode_series(label: str, colors: dict[str, str]) -> Spec:
    """The colour and legend entry of a layer that is one series, `label`, among `colors`."""
    return {"datum": label, "scale": encode_color(colors)["scale"]}


def build_tooltip(field: str, title: str, value_format: str | None = None) -> Spec:
    if value_format is None:
        return {"field": field, "title": title, "type": "nominal"}
    return {"field": field, "title": title, "type": "quantitative", "format": value_format}


def build_month_tooltip(field: str = "month") -> Spec:
    return {
        "field": field,
        "title": "Month",
        "type": "temporal",
        "timeUnit": "utcyearmonth",
        "format": "%b %Y",
    }


def _convert_to_records(data: pd.DataFrame) -> list[dict[str, Any]]:
    """JSON rows, with dates as ISO dates, printable text, and null for missing or infinite numbers."""
    dates = {name: data[name].dt.strftime("%Y-%m-%d") for name in data.select_dtypes("datetime")}
    return [
        {
            name: truncate_text(value, MAX_LABEL_LENGTH) if isinstance(value, str) else value
            for name, value in record.items()
        }
        for record in json.loads(data.assign(**dates).to_json(orient="records", double_precision=6))
    ]
