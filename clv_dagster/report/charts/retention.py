"""Charts of retention: NRR and GRR, cohorts and renewals."""

from collections.abc import Iterator

import pandas as pd

from clv_dagster.report.charts.revenue import HISTORY_MONTHS
from clv_dagster.report.charts.specs import (
    AMOUNT,
    BLUE,
    GREEN,
    GREY,
    INK,
    INTEGER,
    ORANGE,
    PERCENT,
    PINK,
    RED,
    SKY,
    Spec,
    build_chart,
    build_hover_layer,
    build_layer,
    build_month_tooltip,
    build_tooltip,
    encode_category,
    encode_color,
    encode_month,
    encode_number,
    encode_series,
)
from clv_dagster.report.source import TableSource, load_query

RETENTION_SERIES = {"nrr": ("NRR", BLUE), "grr": ("GRR", ORANGE)}
COHORT_TITLES = {"revenue_retention": "Net revenue retention", "logo_retention": "Logo retention"}
COHORT_COLORS = (BLUE, RED, GREEN, ORANGE, SKY, PINK, INK, GREY)  # from the latest cohort back
RENEWAL_SERIES = {
    "on_notice": ("Notice given", RED),
    "at_risk": ("At risk", ORANGE),
    "expected": ("Expected to renew", SKY),
    "renewed": ("Renewed", BLUE),
}


def build_retention_charts(source: TableSource) -> Iterator[Spec]:
    months = source.fetch_frame(
        f"""
        select month, nrr, grr from retention where segment_by = 'all' and nrr is not null
        order by month desc limit {HISTORY_MONTHS}
        """
    )
    if len(months) > 1:
        yield build_retention_chart(months)


def build_retention_chart(months: pd.DataFrame) -> Spec:
    """From columns `month, nrr, grr`."""
    colors = dict(RETENTION_SERIES.values())
    layers = []
    tooltip = [build_month_tooltip()]
    for field, (label, _) in RETENTION_SERIES.items():
        y = encode_number(field, PERCENT, scale={"zero": False})
        layers.append(build_layer("line", x=encode_month(), y=y, color=encode_series(label, colors)))
        tooltip.append(build_tooltip(field, label, PERCENT))
    layers.append(build_layer("rule", {"color": GREY}, y={"datum": 1, "type": "quantitative"}))
    layers.append(build_hover_layer(encode_month(), tooltip))
    return build_chart("NRR and GRR", months, layers, subtitle="Trailing 12 months", height=230)


def build_cohort_charts(source: TableSource) -> Iterator[Spec]:
    cohorts = source.fetch_frame(load_query("pooled_cohorts"))
    if cohorts.empty:
        return
    labels = list(cohorts["cohort"].unique())
    colors = dict(zip(labels, reversed(COHORT_COLORS[: len(labels)]), strict=True))
    max_tenure = int(cohorts["tenure_months"].max())
    tenure = encode_number("tenure_months", INTEGER, "Months since first payment", scale={"nice": False})
    tenure["axis"]["values"] = list(
        range(0, max_tenure + 1, 12 if max_tenure > 24 else 3 if max_tenure > 6 else 1)
    )
    for field, title in COHORT_TITLES.items():
        encoding = {
            "x": tenure,
            "y": encode_number(field, PERCENT, scale={"zero": False}),
            "color": encode_color(colors, "cohort"),
            "tooltip": [
                build_tooltip("cohort", "Cohort"),
                build_tooltip("opening_customers", "Customers at start", INTEGER),
                build_tooltip("tenure_months", "Months", INTEGER),
                build_tooltip(field, title, PERCENT),
            ],
        }
        layers = [build_layer("line"), build_layer("circle", {"size": 120, "opacity": 0})]
        yield build_chart(f"{title} by cohort", cohorts, layers, legend_columns=4, encoding=encoding)


def build_renewal_charts(source: TableSource) -> Iterator[Spec]:
    quarters = source.fetch_frame(load_query("quarterly_renewals"))
    if quarters.empty:
        return
    series = {column: style for column, style in RENEWAL_SERIES.items() if quarters[column].any()}
    parts = pd.concat(
        pd.DataFrame(
            {"quarter": quarters["quarter"], "arr": quarters[column], "series": label, "order": order}
        )
        for order, (column, (label, _)) in enumerate(series.items())
    )
    layer = build_layer(
        "bar",
        x=encode_number("arr"),
        y=encode_category("quarter"),
        color=encode_color(dict(series.values())),
        order={"field": "order", "type": "quantitative"},
        tooltip=[
            build_tooltip("quarter", "Quarter"),
            build_tooltip("series", "Status"),
            build_tooltip("arr", "ARR", AMOUNT),
        ],
    )
    title = source.append_currency("ARR up for renewal")
    yield build_chart(title, parts, [layer], legend_columns=2, height=32 * len(quarters))
