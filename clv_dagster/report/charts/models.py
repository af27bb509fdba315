"""Charts of the fitted models, for Dagster. Each is skipped when its step did not report its metadata key."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from clv_dagster.report.charts.backtest import build_decile_chart
from clv_dagster.report.charts.specs import (
    BLUE,
    GREY,
    INTEGER,
    ORANGE,
    PERCENT,
    RED,
    Spec,
    build_bar_chart,
    build_chart,
    build_layer,
    build_tooltip,
    encode_category,
    encode_color,
    encode_number,
    encode_series,
)
from clv_dagster.report.formatting import (
    format_label,
    format_percent,
)
from clv_dagster.report.source import TableSource


def build_short_horizon_charts(source: TableSource) -> Iterator[Spec]:
    """From the keys `trials` (trial, error, is_best) and `families` (family, share)."""
    if len(trials := source.reported.get("trials", ())):
        yield _build_trials_chart(trials)
    if len(families := source.reported.get("families", ())) > 1:
        shares = families["share"]
        bars = pd.DataFrame(
            {
                "category": families["family"].map(format_label),
                "value": shares,
                "label": shares.map(format_percent),
                "color": BLUE,
            }
        )
        yield build_bar_chart(
            "Model families", bars, subtitle="Weight in the blend", value_format=PERCENT, value_title="Weight"
        )


def build_mapper_charts(source: TableSource) -> Iterator[Spec]:
    """From the key `path`, whose column `path` has one row per month ahead."""
    if len(path := source.reported.get("path", ())):
        months = pd.DataFrame({"months_ahead": np.arange(1, len(path) + 1), "share": path["path"]})
        layer = build_layer(
            "area",
            {"color": BLUE, "interpolate": "step"},
            x=encode_number("months_ahead", INTEGER, "Months ahead"),
            y=encode_number("share", PERCENT),
        )
        yield build_chart("Mapper path", months, [layer], subtitle="Monthly value as a share of the T′ value")


def build_churn_charts(source: TableSource) -> Iterator[Spec]:
    """From the key `deciles` (decile, forecast, actual)."""
    if len(deciles := source.reported.get("deciles", ())):
        yield build_decile_chart(
            "Churn calibration", deciles, subtitle="Logo churn, out of fold", value_format=PERCENT
        )


def build_interval_charts(source: TableSource) -> Iterator[Spec]:
    """From the key `ranges`: by decile, each value's median quantiles as shares of the expected value."""
    if len(ranges := source.reported.get("ranges", ())):
        colors = {"T months": ORANGE, "T′ months": BLUE}
        layers = [
            build_layer(
                "area",
                {"opacity": 0.4},
                x=encode_category("decile", "Decile of customers, from lowest forecast to highest"),
                y=encode_number(f"{value}_p05", PERCENT),
                y2={"field": f"{value}_p95"},
                color=encode_series(label, colors),
            )
            for label, value in zip(colors, ("clv", "clv_short"), strict=True)
        ]
        yield build_chart("Median 90% range", ranges, layers, subtitle="As a share of the expected value")


def _build_trials_chart(trials: pd.DataFrame) -> Spec:
    trials = trials.sort_values("trial")
    points = pd.DataFrame(
        {
            "trial": trials["trial"],
            "error": trials["error"],
            "lowest_error": trials["error"].cummin().ffill(),
            "series": np.where(trials["is_best"], "Selected", "Trial"),
        }
    )
    colors = {"Trial": GREY, "Selected": RED, "Lowest so far": BLUE}
    trial = encode_number("trial", INTEGER, "Trial")
    tooltip = [
        build_tooltip("trial", "Trial"),
        build_tooltip("error", "Error", ",.4~r"),
    ]
    layers = [
        build_layer(
            "line",
            {"interpolate": "step-after"},
            x=trial,
            y=encode_number("lowest_error", ",~r", scale={"zero": False}),
            color=encode_series("Lowest so far", colors),
        ),
        build_layer(
            "circle",
            {"size": 70, "opacity": 1},
            x=trial,
            y=encode_number("error", ",~r"),
            color=encode_color(colors),
            tooltip=tooltip,
        ),
    ]
    return build_chart("Optuna trials", points, layers, subtitle="Validation error")
