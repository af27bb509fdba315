"""The backtest: its origins, its baselines, its independence of later data and its fallback."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from clv_dagster.modeling.evaluation.baselines import Baselines
from clv_dagster.modeling.forecast.paths import Paths
from clv_dagster.pipeline.direct import build
from clv_dagster.pipeline.steps.samples import SAMPLE_TABLES, read_sample
from clv_dagster.sample import PRESETS, Company
from clv_dagster.settings import Settings

SETTINGS = {"trials": 2, "short_horizon": 12}
ORIGIN_END = pd.Timestamp("2024-12-31")


@pytest.fixture(scope="module")
def inputs():
    tables = Company(200, 43, seed=4, preset=replace(PRESETS["enterprise"], term_break_rate=0)).tables()
    return {name: tables[name] for name in ("revenue", "usage")}


@pytest.fixture(scope="module")
def warehouse(inputs):
    return build(
        inputs, ["backtest_forecasts", "backtest_origins", "backtest_comparison"], Settings(**SETTINGS)
    )


def test_model_beats_flat_mrr_from_several_origins_and_at_the_long_horizon(warehouse):
    tested = warehouse.fetch_rows(
        "select distinct origin_month::varchar, horizon_months from backtest_origins order by all"
    )
    assert tested == [("2023-10-01", 12), ("2023-10-01", 26), ("2024-05-01", 12), ("2024-12-01", 12)]
    comparison = warehouse.frame("from backtest_comparison where baseline = 'flat_mrr'")
    assert len(comparison) == 4 and (comparison["ratio"] < 0.92).all()
    assert set(comparison.query("horizon_months == 26")["outcome"]) == {"beat"}


def test_nothing_known_after_the_as_of_month_changes_a_forecast(inputs, warehouse):
    revenue, usage = inputs["revenue"], inputs["usage"]
    known = revenue[revenue["signed_date"] <= ORIGIN_END]
    known = known.assign(notice_date=known["notice_date"].where(known["notice_date"] <= ORIGIN_END))
    earlier_export = {
        "revenue": known.sample(frac=1, random_state=0),
        "usage": usage[usage["month"] <= ORIGIN_END],
    }
    backfill, original = (
        build(tables, ["customer_clv"], Settings(as_of="2024-12", **SETTINGS)).frame(
            "from customer_clv order by customer_id"
        )
        for tables in (inputs, earlier_export)
    )
    assert set(original["contract_status"]) == {"in_term", "renewed", "notice_given"}
    pd.testing.assert_frame_equal(backfill, original, check_exact=True)

    backtest = warehouse.frame("from backtest_forecasts order by customer_id")
    assert backtest["model"].to_numpy() == pytest.approx(original["clv_short"], abs=0.01)
    assert backtest["p95"].to_numpy() == pytest.approx(original["clv_short_p95"], abs=0.01)


def test_forecast_moves_to_a_baseline_that_is_clearly_better(build_from_mrr, simulate_mrr, monkeypatch):
    monkeypatch.setattr(Paths, "scale_undecided", lambda paths, factor: replace(paths, mrr=1.5 * paths.mrr))
    mrr = simulate_mrr(300, 9, churn=0.03)
    warehouse = build_from_mrr(mrr, ["customer_forecast"])
    method = warehouse.fetch_scalar("select fallback_method from model_facts")
    assert method in ("flat_mrr", "trailing_year", "retention_curve", "contract_sheet", "cohort_curves")
    next_mrr = warehouse.fetch_scalar(
        "select sum(expected_mrr) from customer_forecast where month = '2026-01-01'"
    )
    assert next_mrr == pytest.approx(0.985 * mrr[:, -1].sum(), rel=0.025)
    # After the tested months, revenue decays as the model's does, whichever baseline won.
    last_mrr = warehouse.fetch_scalar(
        "select sum(expected_mrr) from customer_forecast where month = '2027-12-01'"
    )
    assert last_mrr < 0.75 * next_mrr


def test_baselines_follow_their_definitions(build_from_mrr):
    mrr = np.outer([100, 300], 1.02 ** np.arange(25))
    backtest = build_from_mrr(mrr, ["backtest_forecasts"], discount_rate=0).frame(
        "from backtest_forecasts order by customer_id"
    )
    assert backtest["actual"].to_numpy() == pytest.approx(mrr[:, 13:].sum(axis=1), 1e-4)
    assert backtest["flat_mrr"].to_numpy() == pytest.approx(12 * mrr[:, 12], 1e-4)
    assert backtest["trailing_year"].to_numpy() == pytest.approx(mrr[:, 1:13].sum(axis=1), 1e-4)
    assert backtest["arpu_over_churn"].to_numpy() == pytest.approx(12 * mrr[:, 12].mean(), 1e-4)
    for method in ("retention_curve", "cohort_curves", "contract_sheet"):
        assert backtest[method].to_numpy() == pytest.approx(backtest["actual"], 1e-3)


def test_contract_sheet_and_cohort_curves_separate_terms():
    """Annual contracts renew at 110% every January, and monthly ones lose 2% a month."""
    annual = [(f"a{n}", f"{2022 + year}-01-01", 12, 100 * 1.1**year) for n in range(30) for year in range(4)]
    months = pd.date_range("2022-01-01", "2025-12-01", freq="MS")
    monthly = [
        (f"m{n}", month, 1, 1000 * 0.98**index) for n in range(30) for index, month in enumerate(months)
    ]
    lines = pd.DataFrame(annual + monthly, columns=["customer_id", "start_date", "term_months", "mrr"])
    starts = pd.to_datetime(lines["start_date"]).to_numpy("datetime64[M]")
    lines = lines.assign(
        start_date=starts, end_date=starts + lines["term_months"].to_numpy(), mrr=lines["mrr"].round(2)
    )
    training = read_sample(build({"revenue": lines}, SAMPLE_TABLES, Settings(as_of="2025-12")), "train")
    baselines, latest = Baselines.fit(training, 24), training.select_rows(training.observed_month_count == 1)
    is_annual, ahead = latest.features.index.str.startswith("a"), np.arange(1, 25)
    sheet, curves = (
        baselines.predict(method, latest) / latest.features[["mrr"]].to_numpy()
        for method in ("contract_sheet", "cohort_curves")
    )
    assert sheet[is_annual][0] == pytest.approx(1.1 ** ((ahead + 10) // 12), rel=1e-3)
    assert sheet[~is_annual][0] == pytest.approx(0.98**ahead, rel=1e-3)
    assert curves[~is_annual][0] == pytest.approx(0.98**ahead, rel=1e-3)
    assert curves[is_annual][0, 11] == pytest.approx(1.1, rel=0.02)
