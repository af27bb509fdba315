"""Charts of the backtest: errors, calibration, interval coverage and residuals."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from clv_dagster.report.charts.specs import (
    AMOUNT,
    BAR_STEP,
    BLUE,
    DECIMAL,
    GREY,
    INTEGER,
    ORANGE,
    PERCENT,
    RED,
    SKY,
    Spec,
    build_bar_chart,
    build_chart,
    build_hover_layer,
    build_layer,
    build_tooltip,
    encode_category,
    encode_number,
    encode_series,
)
from clv_dagster.report.formatting import (
    format_compact,
    format_count,
    format_label,
    format_percent,
)
from clv_dagster.report.source import TableSource

ERROR_TITLES = {"mae": "Mean absolute error (MAE)", "rmse": "Root mean squared error (RMSE)"}
EVALUATION_LABELS = {"out_of_time": "out of time", "random_split": "on a 70/30 split"}
COVERAGE_SERIES = {"below": ("Below", RED), "inside": ("Inside the range", BLUE), "above": ("Above", SKY)}
GROUP_LABELS = {
    "all": "All customers",
    "large": "Largest third",
    "medium": "Middle third",
    "small": "Smallest third",
    "first year": "In their first year",
    "second or third year": "Second or third year",
    "longer": "Over three years",
}
MAX_RESIDUAL_SEGMENTS = 10


def build_error_charts(source: TableSource) -> Iterator[Spec]:
    scores = source.fetch_frame("from backtest where segment_by = 'all' order by method")
    if scores.empty:
        return
    subtitle = source.append_currency(
        f"Value per customer over {format_count(scores['horizon_months'][0], 'month')}"
    )
    for measure, title in ERROR_TITLES.items():
        yield _build_ranking_chart(title, scores, measure, subtitle=subtitle, value_format=AMOUNT)


def build_comparison_charts(source: TableSource) -> Iterator[Spec]:
    scores = source.fetch_frame("from model_comparison order by evaluation, sample, method")
    for (evaluation, sample), group in scores.groupby(["evaluation", "sample"]):
        methods = "Every method" if sample == "all" else "With auto-ARIMA"
        title = f"{methods}, {EVALUATION_LABELS[str(evaluation)]}"
        subtitle = f"RMSE relative to the best, on {format_count(group['customers'].iloc[0], 'customer')}"
        yield _build_ranking_chart(title, group, "rmse_index", subtitle=subtitle, value_format=DECIMAL)


def build_calibration_charts(source: TableSource) -> Iterator[Spec]:
    deciles = source.fetch_frame(
        "from backtest_calibration where method = 'model' and segment_by = 'all' order by decile"
    )
    for measure, group in deciles.groupby("measure"):
        if measure == "value":
            subtitle = source.append_currency("Mean per customer, square-root scale")
            yield build_decile_chart("Value calibration", group, subtitle=subtitle, value_format=AMOUNT)
        else:
            yield build_decile_chart("Churn calibration", group, subtitle="Logo churn", value_format=PERCENT)


def build_decile_chart(title: str, deciles: pd.DataFrame, *, subtitle: str, value_format: str) -> Spec:
    """A calibration chart from columns `decile, forecast, actual`."""
    colors = {"Forecast": BLUE, "Actual": ORANGE}
    scale = {"type": "sqrt" if value_format == AMOUNT else "linear"}
    forecast, actual = (encode_number(field, value_format, scale=scale) for field in ("forecast", "actual"))
    decile = encode_category("decile", "Decile of customers, from lowest forecast to highest")
    tooltip = [
        build_tooltip("decile", "Decile"),
        build_tooltip("forecast", "Forecast", value_format),
        build_tooltip("actual", "Actual", value_format),
    ]
    layers = [
        build_layer("line", x=decile, y=forecast, color=encode_series("Forecast", colors)),
        build_layer(
            "circle", {"size": 70, "opacity": 1}, x=decile, y=actual, color=encode_series("Actual", colors)
        ),
        build_hover_layer(decile, tooltip),
    ]
    return build_chart(title, deciles[["decile", "forecast", "actual"]], layers, subtitle=subtitle)


def build_coverage_charts(source: TableSource) -> Iterator[Spec]:
    groups = source.fetch_frame(
        f"""
        select segment, customers, below, inside, above from backtest_coverage
        where method = 'model' and segment_by != 'model_segment'
        order by list_position({list(GROUP_LABELS)}, segment), segment
        """
    )
    if groups.empty:
        return
    groups["segment"] = [GROUP_LABELS.get(segment) or format_label(segment) for segment in groups["segment"]]
    groups = groups.assign(zero=0, lower=groups["below"], upper=groups["below"] + groups["inside"], one=1)
    colors = dict(COVERAGE_SERIES.values())
    layers = [
        build_layer(
            "bar", x=encode_number(start, PERCENT), x2={"field": end}, color=encode_series(label, colors)
        )
        for label, start, end in zip(
            colors, ("zero", "lower", "upper"), ("lower", "upper", "one"), strict=True
        )
    ]
    text = {"field": "inside", "format": ".0%"}
    style = {"align": "right", "dx": -4, "color": "white", "fontSize": 12}
    layers.append(build_layer("text", style, x=encode_number("upper", PERCENT), text=text))
    tooltip = [build_tooltip("segment", "Group"), build_tooltip("customers", "Customers", INTEGER)]
    tooltip += [build_tooltip(field, label, PERCENT) for field, (label, _) in COVERAGE_SERIES.items()]
    yield build_chart(
        "Coverage of the 90% range",
        groups,
        layers,
        subtitle="Share of customers, by where the actual value fell",
        encoding={"y": encode_category("segment"), "tooltip": tooltip},
        height=BAR_STEP * len(groups),
    )


def build_residual_charts(source: TableSource) -> Iterator[Spec]:
    """Mean residual of each variable's most significant segment, relative and in money."""
    segments = source.fetch_frame(
        f"""
        from residual_drivers
        qualify row_number() over (partition by variable order by abs(t_residual) desc, segment) = 1
        order by rank, segment limit {MAX_RESIDUAL_SEGMENTS}
        """
    )
    if segments.empty:
        return
    categories = [
        format_label(variable) + segment.removeprefix(variable).replace(" >= ", " ≥ ", 1)
        for variable, segment in zip(segments["variable"], segments["segment"], strict=True)
    ]
    bars = pd.DataFrame({"category": categories, "color": np.where(segments["residual"] > 0, BLUE, RED)})
    shares, amounts = segments["relative_residual"], segments["residual"]
    yield build_bar_chart(
        "Relative residual by segment",
        bars.assign(value=shares, label=shares.apply(format_percent, args=(1,), signed=True)),
        subtitle="Actual less forecast, as a share of baseline value",
        value_format=PERCENT,
        value_title="Residual",
    )
    yield build_bar_chart(
        "Residual by segment",
        bars.assign(value=amounts, label=amounts.apply(format_compact, signed=True)),
        subtitle=source.append_currency("Actual less forecast, per customer"),
        value_title="Residual",
    )


def _build_ranking_chart(
    title: str, scores: pd.DataFrame, measure: str, *, subtitle: str, value_format: str
) -> Spec:
    scores = scores.sort_values(measure, kind="stable")
    bars = pd.DataFrame(
        {
            "category": scores["method"].map(format_label),
            "value": scores[measure],
            "label": scores[measure].map(format_compact),
            "color": np.where(scores["method"] == "model", BLUE, GREY),
        }
    )
    return build_bar_chart(title, bars, subtitle=subtitle, value_format=value_format, value_title="Error")
