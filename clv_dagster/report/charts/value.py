"""Charts of lifetime value: by month ahead, against uncertainty, and since the last forecast."""

from collections.abc import Iterator

import pandas as pd

from clv_dagster.report.charts.revenue import RANGE_TITLES, build_waterfall_chart
from clv_dagster.report.charts.specs import (
    AMOUNT,
    BLUE,
    GREEN,
    INK,
    ORANGE,
    PALE_BLUE,
    PERCENT,
    PINK,
    RED,
    SKY,
    Spec,
    build_chart,
    build_layer,
    build_tooltip,
    encode_category,
    encode_color,
    encode_number,
    encode_series,
)
from clv_dagster.report.formatting import (
    format_count,
    format_label,
    format_month,
)
from clv_dagster.report.source import TableSource

EVIDENCE_SERIES = {
    "backtested": ("Backtested", BLUE),
    "fitted": ("Fitted, untested", SKY),
    "extrapolated": ("Extrapolated", ORANGE),
}
BRIDGE_LABELS = {
    "new": "New customers",
    "churned": "Churn",
    "mrr_change": "MRR changes",
    "outlook": "Outlook",
    "settings": "Settings",
}
SEGMENT_COLORS = {
    "high_value_low_risk": BLUE,
    "high_value_high_risk": RED,
    "low_value_low_risk": GREEN,
    "low_value_high_risk": PINK,
}
MAX_POINTS, MAX_RANGES = 300, 80


def build_value_path_charts(source: TableSource) -> Iterator[Spec]:
    path = source.fetch_frame("select months_ahead, value, part from forecast_path order by months_ahead")
    colors = dict(EVIDENCE_SERIES[part] for part in path["part"].unique())
    path["part"] = [EVIDENCE_SERIES[part][0] for part in path["part"]]
    month = encode_category("months_ahead", "Months ahead")
    month["axis"]["values"] = list(range(0, len(path) + 1, 12 if len(path) > 24 else 3))
    tooltip = [build_tooltip("months_ahead", "Months ahead"), build_tooltip("value", "Value", AMOUNT)]
    layer = build_layer(
        "bar", x=month, y=encode_number("value"), color=encode_color(colors, "part"), tooltip=tooltip
    )
    yield build_chart(
        "Lifetime value by month ahead", path, [layer], subtitle=source.append_currency("Discounted")
    )


def build_clv_bridge_charts(source: TableSource) -> Iterator[Spec]:
    bridge = source.fetch_row(f"from clv_bridge where as_of_month = '{source.as_of_month:%Y-%m-%d}'")
    if bridge:
        yield build_waterfall_chart(
            "Change in lifetime value",
            {label: getattr(bridge, term) for term, label in BRIDGE_LABELS.items() if getattr(bridge, term)},
            subtitle=source.append_currency(f"Since the forecast of {format_month(bridge.previous_month)}"),
        )


def build_uncertainty_charts(source: TableSource) -> Iterator[Spec]:
    """Value against relative interval width, and intervals by width, on a fixed sample of customers."""
    customers = source.fetch_frame(
        f"""
        select coalesce(name, customer_id) as account, value_segment, clv, clv_p05, clv_p50, clv_p95,
            (clv_p95 - clv_p05) / clv as relative_width
        from customer_clv where clv >= 1 order by hash(customer_id), customer_id limit {MAX_POINTS}
        """
    ).round(2)
    if customers.empty:
        return
    customers["value_segment"] = customers["value_segment"].map(format_label)
    titles = {
        "clv": "Lifetime value",
        "clv_p05": "5% quantile",
        "clv_p50": "Median",
        "clv_p95": "95% quantile",
    }
    tooltip = [
        build_tooltip("account", "Account"),
        *(build_tooltip(*item, AMOUNT) for item in titles.items()),
    ]
    yield _build_uncertainty_scatter(customers, tooltip)
    yield _build_ranked_intervals_chart(
        customers, tooltip, source.append_currency("Lifetime value, square-root scale")
    )


def _build_uncertainty_scatter(customers: pd.DataFrame, tooltip: list[Spec]) -> Spec:
    colors = {format_label(segment): color for segment, color in SEGMENT_COLORS.items()}
    value = encode_number("clv", title="Lifetime value, log scale", scale={"type": "log"})
    value["axis"] |= {"values": [10**exponent for exponent in range(16)], "tickCount": 16}
    points = build_layer(
        "circle",
        {"size": 28},
        x=value,
        y=encode_number("relative_width", PERCENT, scale={"type": "sqrt", "zero": False}),
        color=encode_color(colors, "value_segment"),
        tooltip=tooltip,
    )
    subtitle = "Width of the 90% range, as a share of value"
    return build_chart("Value against uncertainty", customers, [points], subtitle=subtitle, legend_columns=1)


def _build_ranked_intervals_chart(customers: pd.DataFrame, tooltip: list[Spec], subtitle: str) -> Spec:
    ranges = customers.head(MAX_RANGES).eval("width = clv_p95 - clv_p05").sort_values("width", kind="stable")
    colors = {"90% range": SKY, "Median": INK}
    rank = encode_category("rank", f"{format_count(len(ranges), 'customer')}, from narrowest range to widest")
    rank["axis"]["labels"] = False
    lower = encode_number("clv_p05", scale={"type": "sqrt"})
    layers = [
        build_layer("bar", y=lower, y2={"field": "clv_p95"}, color=encode_series("90% range", colors)),
        build_layer(
            "circle", {"size": 12}, y=encode_number("clv_p50"), color=encode_series("Median", colors)
        ),
    ]
    return build_chart(
        "Range by customer",
        ranges.assign(rank=range(len(ranges))),
        layers,
        subtitle=subtitle,
        encoding={"x": rank, "tooltip": tooltip},
    )


def build_value_range_chart(horizons: pd.DataFrame, source: TableSource) -> Spec:
    """An account's value and range at each horizon, from columns `horizon, expected, lower, upper`."""
    colors = {"Expected": BLUE, "90% range": PALE_BLUE}
    titles = {"expected": "Expected value"} | RANGE_TITLES
    layers = [
        build_layer(
            "bar", x=encode_number("lower"), x2={"field": "upper"}, color=encode_series("90% range", colors)
        ),
        build_layer(
            "tick",
            {"thickness": 4, "opacity": 1},
            x=encode_number("expected"),
            color=encode_series("Expected", colors),
        ),
    ]
    encoding = {
        "y": encode_category("horizon"),
        "tooltip": [build_tooltip(*item, AMOUNT) for item in titles.items()],
    }
    return build_chart(
        "Value and range",
        horizons,
        layers,
        subtitle=source.append_currency("Discounted"),
        encoding=encoding,
        height=90,
    )
