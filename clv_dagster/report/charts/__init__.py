"""Vega-Lite specs by asset, for the report and Dagster. Each reads only its asset and upstream tables."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from clv_dagster.report.charts import backtest, drivers, marketing, models, retention, revenue, value
from clv_dagster.report.charts.specs import Spec
from clv_dagster.report.source import Read, TableSource
from clv_dagster.report.vega import render_svg

CHART_BUILDERS: dict[str, Callable[[TableSource], Iterator[Spec]]] = {
    "short_horizon_model": models.build_short_horizon_charts,
    "segment_ensemble": backtest.build_residual_charts,
    "horizon_mapper": models.build_mapper_charts,
    "churn_model": models.build_churn_charts,
    "quantile_model": models.build_interval_charts,
    "forecast_path": value.build_value_path_charts,
    "revenue_forecast": revenue.build_revenue_forecast_charts,
    "retention": retention.build_retention_charts,
    "cohorts": retention.build_cohort_charts,
    "renewals": retention.build_renewal_charts,
    "mrr_bridge": revenue.build_mrr_bridge_charts,
    "clv_bridge": value.build_clv_bridge_charts,
    "customer_clv": value.build_uncertainty_charts,
    "value_drivers": drivers.build_coefficient_charts,
    "hit_rates": drivers.build_hit_rate_charts,
    "backtest": backtest.build_error_charts,
    "backtest_calibration": backtest.build_calibration_charts,
    "backtest_coverage": backtest.build_coverage_charts,
    "residual_drivers": backtest.build_residual_charts,
    "model_comparison": backtest.build_comparison_charts,
    "marketing_roi": marketing.build_spend_curve_charts,
}
# Each chart in Dagster costs every run about 0.05 s, so an unlisted asset shows only its first.
SVG_COUNTS = {"customer_clv": 2, "backtest_calibration": 2}
# vl-convert measures text in Arial's metrics. The padding holds labels in a wider fallback font.
SVG_LAYOUT = {"width": 470, "padding": {"left": 32, "right": 16, "top": 10, "bottom": 10}}


def build_asset_specs(asset: str, source: TableSource) -> Iterator[Spec]:
    """The charts of `asset`, most important first."""
    return CHART_BUILDERS[asset](source)


def render_asset_charts(asset: str, read: Read, reported: dict[str, Any]) -> list[str]:
    """The first charts of `asset` as SVG, from the work database and its step's `reported` metadata."""
    if asset not in CHART_BUILDERS:
        return []
    specs = build_asset_specs(asset, TableSource(read, "calendar", reported))
    return [render_svg(spec | SVG_LAYOUT) for spec in islice(specs, SVG_COUNTS.get(asset, 1))]
