"""Charts of the quantile regression: coefficients by quantile, and hit rates."""

from collections.abc import Iterator

import pandas as pd

from clv_dagster.report.charts.specs import (
    BLUE,
    DECIMAL,
    GREEN,
    GREY,
    ORANGE,
    PERCENT,
    PINK,
    Spec,
    build_chart,
    build_hover_layer,
    build_layer,
    build_tooltip,
    encode_color,
    encode_number,
    encode_series,
)
from clv_dagster.report.formatting import (
    format_label,
)
from clv_dagster.report.source import TableSource

METHOD_COLORS = {"model": BLUE, "quantile_regression": GREEN, "ols": ORANGE, "flat_mrr": PINK, "naive": GREY}
COEFFICIENT_COLORS = {"By quantile": BLUE, "Mean (OLS)": ORANGE}
MAX_COVARIATES = 6


def build_coefficient_charts(source: TableSource) -> Iterator[Spec]:
    """One chart per covariate, those with the most findings first."""
    drivers = source.fetch_frame(
        """
        select covariate, quantile, coefficient, lower, upper, ols, ols_lower, ols_upper,
            if(is_finding, coefficient, null) as finding
        from value_drivers where feature is not null
        qualify count(coefficient) over (partition by covariate) > 0
        order by count_if(is_finding) over (partition by covariate) desc, covariate, quantile
        """
    )
    for covariate in drivers["covariate"].unique()[:MAX_COVARIATES]:
        coefficients = drivers[drivers["covariate"] == covariate].drop(columns="covariate")
        yield _build_coefficient_chart(format_label(covariate), coefficients)


def _build_coefficient_chart(title: str, coefficients: pd.DataFrame) -> Spec:
    # The bands of the extreme quantiles can be wide enough to flatten the rest, so they are clipped.
    central_bands = coefficients.loc[coefficients["quantile"].between(0.12, 0.88), ["lower", "upper"]]
    extent = coefficients[["coefficient", "ols_lower", "ols_upper"]].join(central_bands).assign(zero=0)
    scale = {"domain": [float(extent.min().min()), float(extent.max().max())], "nice": True}
    quantile = encode_number("quantile", PERCENT, "Quantile of value", scale={"domain": [0, 1]})
    layers = []
    for label, estimate, lower, upper in (
        ("Mean (OLS)", "ols", "ols_lower", "ols_upper"),
        ("By quantile", "coefficient", "lower", "upper"),
    ):
        shared = {"x": quantile, "color": encode_series(label, COEFFICIENT_COLORS)}
        band = {"y": encode_number(lower, DECIMAL, scale=scale), "y2": {"field": upper}}
        layers.append(build_layer("area", {"opacity": 0.2, "clip": True}, **shared, **band))
        layers.append(build_layer("line", **shared, y=encode_number(estimate, DECIMAL)))
    layers.append(
        build_layer("circle", {"color": BLUE, "opacity": 1}, x=quantile, y=encode_number("finding", DECIMAL))
    )
    titles = {
        "coefficient": "Effect",
        "lower": "95% band, from",
        "upper": "95% band, to",
        "ols": "Mean effect",
    }
    tooltip = [build_tooltip(field, name, DECIMAL) for field, name in titles.items()]
    layers.append(build_hover_layer(quantile, [build_tooltip("quantile", "Quantile", ".0%"), *tooltip]))
    return build_chart(
        title, coefficients, layers, subtitle="Effect on log value, with 95% bands", height=150
    )


def build_hit_rate_charts(source: TableSource) -> Iterator[Spec]:
    rates = source.fetch_frame(
        """
        select method, top_percent / 100 as top_share, hit_rate from hit_rates
        where measure = 'top' order by top_percent, method
        """
    )
    if rates.empty:
        return
    colors = {format_label(method): color for method, color in METHOD_COLORS.items()}
    encoding = {
        "x": encode_number("top_share", PERCENT, "Top share of customers, by actual value"),
        "y": encode_number("hit_rate", PERCENT, scale={"domain": [0, 1]}),
        "color": encode_color(colors, "method"),
        "tooltip": [
            build_tooltip("method", "Method"),
            build_tooltip("top_share", "Top", ".0%"),
            build_tooltip("hit_rate", "Hit rate", PERCENT),
        ],
    }
    yield build_chart(
        "Hit rate on the top customers",
        rates.assign(method=rates["method"].map(format_label)),
        [build_layer("line"), build_layer("circle", {"size": 50, "opacity": 1})],
        subtitle="Share of them that each method identified",
        legend_columns=2,
        encoding=encoding,
    )
