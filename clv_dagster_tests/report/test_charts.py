"""Chart specs against known answers, and their SVG for Dagster."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from clv_dagster.report import render_asset_charts, vega
from clv_dagster.report.charts import CHART_BUILDERS, build_asset_specs
from clv_dagster.report.source import TableSource

MARKUP = "</script><b>\"'&amp; {{ 7 * 7 }} datum['x'] \\"
MODEL_ASSETS = ["short_horizon_model", "horizon_mapper", "churn_model", "quantile_model"]
TRIALS = pd.DataFrame(
    {
        "trial": [0, 1, 2, 3],
        "error": [0.5, np.nan, 0.3, 0.4],
        "is_best": [False, False, True, False],
    }
)


@pytest.fixture(autouse=True)
def calendar(results):
    """The work database's `calendar`, which the published database lacks."""
    results.execute("create temporary view calendar as select as_of_month, currency from portfolio")


def get_chart_data(asset, read, reported=None):
    specs = build_asset_specs(asset, TableSource(read, "portfolio", reported))
    return [pd.DataFrame(spec["data"]["values"]) for spec in specs]


def parse_svg_texts(svg):
    """The texts of an SVG, which must be well-formed, opaque, and hold only shapes and text."""
    root = ElementTree.fromstring(svg)
    tags = {element.tag.partition("}")[2] for element in root.iter()}
    assert tags <= {"svg", "g", "defs", "clipPath", "rect", "path", "line", "text", "tspan"}
    assert root.find("{*}rect").get("fill") == "white"
    assert "NaN" not in svg
    return list(root.itertext())


def test_every_published_asset_with_rows_has_svg_charts(results, read):
    results.execute("update marketing_roi set a = 500, c = 100")
    assets = [name for name in read("show tables")["name"] if name in CHART_BUILDERS]
    assert len(assets) >= 10
    for asset in assets:
        charts = render_asset_charts(asset, read, {})
        assert bool(charts) == bool(len(read(f"from {asset} limit 1"))), asset
        assert len(charts) <= 2 and all(map(parse_svg_texts, charts))


@pytest.mark.parametrize("asset", [*MODEL_ASSETS, "stg_revenue"])
def test_asset_without_chart_metadata_has_no_chart(read, asset):
    assert render_asset_charts(asset, read, {"row_count": 5}) == []


def test_trials_chart_tracks_the_lowest_error_past_a_failed_trial(read):
    [points] = get_chart_data("short_horizon_model", read, {"trials": TRIALS})
    [svg] = render_asset_charts("short_horizon_model", read, {"trials": TRIALS})

    assert list(points["lowest_error"]) == [0.5, 0.5, 0.3, 0.3]
    assert list(points["series"]) == ["Trial", "Trial", "Selected", "Trial"]
    assert {"Optuna trials", "Selected"} <= set(parse_svg_texts(svg))


def test_mrr_waterfall_ends_at_the_change_over_twelve_months(read):
    waterfall, _ = get_chart_data("mrr_bridge", read)
    mrr = read("from customer_mrr").groupby("month")["mrr"].sum()

    assert waterfall["value"].iloc[-1] == pytest.approx(mrr.iloc[-1] - mrr.iloc[-13])
    np.testing.assert_allclose(waterfall["start"][1:-1], waterfall["end"][:-2])


def test_spend_curve_passes_through_observations_that_lie_on_it(results, read):
    results.execute(
        """
        update marketing_roi set a = 500, c = 100, spend = 40;
        update projected_value set period_days = 30, spend = 300 * (1 + dayofweek(date));
        update projected_value set projected_value = 30 * (500 * ln(spend / 30) + 100)
        """
    )
    series = dict(list(get_chart_data("marketing_roi", read)[0].groupby("series")))
    observed, curve = series["Observed"], series["Fitted curve"]

    np.testing.assert_allclose(
        np.interp(observed["spend"], curve["spend"], curve["value"]), observed["value"], atol=0.5
    )
    assert series["Current"]["value"].item() == pytest.approx(500 * np.log(40) + 100, abs=0.01)


def test_users_text_is_drawn_literally(results, read):
    results.execute("update value_drivers set covariate = ? where feature is not null", [MARKUP + "\x1b"])
    results.execute("update residual_drivers set variable = 'v', segment = ?", ["\"'<&\x00"])

    assert MARKUP in parse_svg_texts(render_asset_charts("value_drivers", read, {})[0])
    assert "V\"'<&" in parse_svg_texts(render_asset_charts("residual_drivers", read, {})[0])


def test_renderer_reports_an_invalid_spec_and_restarts_after_a_crash():
    spec = {"data": {"values": []}, "mark": "point", "title": "Valid"}
    with pytest.raises(ValueError, match="conversion failed"):
        vega.render_svg({"mark": "unknown"})
    vega._start_worker().kill()
    with pytest.raises((RuntimeError, OSError)):
        vega.render_svg(spec)

    assert "Valid" in vega.render_svg(spec)
