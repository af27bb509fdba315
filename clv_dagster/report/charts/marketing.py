"""Each marketing segment's spend curve, over the observations that it was fitted to."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from clv_dagster.report.charts.specs import (
    AMOUNT,
    BLUE,
    GREY,
    RED,
    Spec,
    build_chart,
    build_layer,
    build_tooltip,
    encode_color,
    encode_number,
)
from clv_dagster.report.source import TableSource

CURVE_DAYS = 730  # the window that the curves are fitted to
MAX_CURVES, MAX_POINTS, CURVE_RESOLUTION = 12, 200, 40


def build_spend_curve_charts(source: TableSource) -> Iterator[Spec]:
    """One chart per segment that has a curve, by descending spend, with a sample of its observations."""
    segments = source.fetch_rows(
        f"""
        with sampled as (
            from projected_value
            where spend > 0 and projected_value is not null
                and date > (select max(date) from projected_value) - interval {CURVE_DAYS} days
            qualify row_number() over (partition by segment order by hash(date)) <= {MAX_POINTS}
        ),
        observations as (
            select segment, list(spend / period_days order by date) as spends,
                list(projected_value / period_days order by date) as amounts
            from sampled group by segment
        )
        select segment, a, c, spend, spends, amounts from marketing_roi join observations using (segment)
        where isfinite(a) order by spend desc, segment limit {MAX_CURVES}
        """
    )
    for segment in segments:
        series = {"Observed": pd.DataFrame({"spend": segment.spends, "value": segment.amounts})}
        grid = np.geomspace(segment.spends.min(), segment.spends.max(), CURVE_RESOLUTION)
        for label, spend in (("Fitted curve", grid), ("Current", np.array([segment.spend], float))):
            series[label] = pd.DataFrame({"spend": spend, "value": segment.a * np.log(spend) + segment.c})
        yield _build_spend_curve_chart(
            segment.segment, series, source.append_currency("Value acquired per day")
        )


def _build_spend_curve_chart(title: str, series: dict[str, pd.DataFrame], subtitle: str) -> Spec:
    marks: dict[str, tuple[str, Spec, str]] = {
        "Observed": ("circle", {"size": 14, "opacity": 0.7}, GREY),
        "Fitted curve": ("line", {}, BLUE),
        "Current": ("circle", {"size": 90, "opacity": 1}, RED),
    }
    layers = [
        build_layer(*marks[label][:2]) | {"transform": [{"filter": {"field": "series", "equal": label}}]}
        for label in series
    ]
    encoding = {
        "x": encode_number("spend", title="Spend per day"),
        "y": encode_number("value"),
        "color": encode_color({label: marks[label][2] for label in series}),
        "tooltip": [build_tooltip("spend", "Spend", AMOUNT), build_tooltip("value", "Value", AMOUNT)],
    }
    points = pd.concat(frame.round(2).assign(series=label) for label, frame in series.items())
    return build_chart(title, points, layers, subtitle=subtitle, encoding=encoding, height=150)
