"""The complete forecast on simulated data with known parameters."""

import numpy as np
import pandas as pd
import pytest

from clv_dagster.errors import UserError
from clv_dagster.modeling.forecast.forecaster import Forecaster
from clv_dagster.modeling.forecast.valuation import summarize_values
from clv_dagster.pipeline.direct import build
from clv_dagster.pipeline.steps.samples import (
    CURRENT_STATES,
    SAMPLE_TABLES,
    load_horizons,
    read_sample,
    to_customer_states,
)
from clv_dagster.sample import Company
from clv_dagster.settings import Settings
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.data_tests import run_data_test
from clv_dagster.warehouse.model_store import load_model
from clv_dagster.warehouse.sql_models import load_sql_models

MONTHS = np.arange(1, 61)
DISCOUNTS = 1.1 ** (-MONTHS / 12)


def fetch_forecast(warehouse):
    return warehouse.frame("from customer_clv order by customer_id")


def fit_and_predict(warehouse, **settings):
    """The forecast of today's customers, without the backtest that `customer_clv` waits for."""
    settings = warehouse.settings.model_copy(update=settings)
    forecaster = Forecaster.fit(read_sample(warehouse, "train"), load_horizons(warehouse), settings)
    rows = warehouse.connection.sql(f"{CURRENT_STATES} order by customer_id").to_arrow_table()
    return forecaster.predict(to_customer_states(rows))


def summarize_forecast(warehouse):
    forecast = fit_and_predict(warehouse)
    values = summarize_values(forecast, discount_rate=0.1, levels=[0.05, 0.95])
    segments = forecast.forecaster.segment_ensemble.label_segments(forecast.inputs.features)
    return values.assign(
        churn_probability=1 - forecast.predict_active()[:, 11], model_segment=segments
    ).reset_index()


def test_flat_mrr_is_forecast_at_its_closed_form(build_from_mrr):
    forecast = fetch_forecast(build_from_mrr(np.full((10, 50), 100.0), ["customer_clv"], assumed_churn=0))
    assert set(forecast["clv_short"]) == {2176.46}
    assert set(forecast["clv"]) == {4753.85}


def test_one_years_monthly_shocks_and_a_tiny_first_month_are_not_projected(build_from_mrr):
    mrr = np.full((100, 14), 1000.0) * (1 + 0.02 * np.sin(2.0 * np.arange(14)))
    mrr[0, :3] = [0, 0, 0.01]
    paths = fit_and_predict(build_from_mrr(mrr, SAMPLE_TABLES, assumed_churn=0), trials=1).paths
    assert np.abs(np.diff(np.log(paths.mrr[1:, 5:24]))).max() < 0.005
    assert paths.mrr[:, 11].mean() == pytest.approx(1000, rel=0.05)


def test_export_without_churned_customers_uses_assumed_churn(build_from_mrr):
    mrr = np.full((200, 30), 100.0)
    mrr[0, -1] = 0  # a late payer
    auto = build_from_mrr(mrr, ["origins"], horizon="auto").fetch_scalar(
        "select max(horizon_months) from origins"
    )
    assert auto == pytest.approx(1 / (1 - 0.85 ** (1 / 12)), abs=1.5)
    warehouse = build_from_mrr(mrr, ["model_facts", "customer_clv"])
    forecast = fetch_forecast(warehouse)
    assert forecast["clv"].mean() == pytest.approx(100 * 0.85 ** (MONTHS / 12) @ DISCOUNTS, rel=0.03)
    assert forecast["churn_probability"].mean() == pytest.approx(0.15, abs=0.01)
    assert (forecast["clv_p05"] < 0.5 * forecast["clv"]).all()
    assert warehouse.fetch_scalar("select assumed_churn from model_facts") == 0.15
    assert warehouse.fetch_scalar("select count(distinct month) from snapshots where sample = 'train'") == 29


def test_known_hazards_give_expected_values_probabilities_intervals_and_reasons(build_from_mrr, simulate_mrr):
    is_high_risk = np.arange(2400) % 2 == 1
    hazard = np.where(is_high_risk, 0.04, 0.01)
    attributes = {"tier": np.where(is_high_risk, "self-serve", "managed"), "colour": np.arange(2400) % 7 // 2}
    mrr = simulate_mrr(2400, 26, churn=hazard)
    warehouse = build_from_mrr(
        mrr, ["segment_summary", "portfolio"], attributes, quantiles=[0.25], segment_cut="80/20"
    )
    forecast = fetch_forecast(warehouse)
    forecast["hazard"] = hazard[forecast["customer_id"].str[1:].astype(int)]
    for rate, group in forecast.groupby("hazard"):
        paid = mrr[hazard == rate] > 0
        survival = paid[:, 1:][paid[:, :-1]].mean() ** MONTHS  # the sample's realized rate
        assert group["clv_short"].sum() / group["mrr"].sum() == pytest.approx(
            survival[:12] @ DISCOUNTS[:12], rel=0.03
        )
        assert group["clv"].sum() / group["mrr"].sum() == pytest.approx(survival @ DISCOUNTS, rel=0.15)
        assert group["churn_probability"].mean() == pytest.approx(1 - survival[11], abs=0.03)
    assert forecast["reasons"].str.match(r"Tier \((self-serve\) lowers|managed\) raises)").mean() > 0.2
    assert (forecast["clv_p05"] <= forecast["clv_p25"]).all() and (
        forecast["clv_p25"] <= forecast["clv_p50"]
    ).all()
    for high in ("high_value", "high_risk"):
        assert forecast["value_segment"].str.contains(high).mean() == pytest.approx(0.2, abs=0.01)

    lifetime = np.random.default_rng(1).geometric(forecast["hazard"], (50, len(forecast))) - 1
    outcome = forecast["mrr"].to_numpy() * np.append(0, DISCOUNTS.cumsum())[lifetime.clip(max=60)]
    inside = (outcome >= forecast["clv_p05"].to_numpy()) & (outcome <= forecast["clv_p95"].to_numpy())
    assert 0.85 < inside.mean() < 0.98

    total = warehouse.frame("from portfolio").iloc[0]
    idiosyncratic_margin = 1.645 * outcome.sum(axis=1).std()
    assert idiosyncratic_margin < total["clv"] - total["clv_p05"] < forecast["downside"].sum()
    assert total["clv"] == pytest.approx(warehouse.fetch_scalar("select sum(clv) from segment_summary"))
    assert total["clv"] == pytest.approx(warehouse.fetch_scalar("select sum(value) from forecast_path"))
    assert total[["backtested_share", "fitted_share", "extrapolated_share"]].sum() == pytest.approx(
        1, abs=1e-5
    )


def test_churn_probability_is_calibrated_in_each_decile(build_from_mrr, simulate_mrr):
    hazard = np.random.default_rng(5).uniform(0.002, 0.04, 12_000)
    mrr = simulate_mrr(12_000, 37, churn=hazard)
    forecast = summarize_forecast(build_from_mrr(mrr, SAMPLE_TABLES, {"risk": hazard}))
    truth = 1 - (1 - hazard[forecast["customer_id"].str[1:].astype(int)]) ** 12
    error = forecast["churn_probability"] - truth
    assert error.groupby(pd.qcut(forecast["churn_probability"], 10)).mean().abs().max() < 0.03


def test_intervals_widen_with_volatility_short_tenure_and_horizon(build_from_mrr, simulate_mrr):
    mrr = np.vstack([simulate_mrr(400, 40, noise=noise, seed=seed) for seed, noise in enumerate([0.02, 0.1])])
    tenure = (mrr > 0).cumsum(axis=1)
    mrr *= np.where(
        tenure > 6, np.random.default_rng(2).lognormal(0, 0.4, (800, 1)), 1
    )  # a level shift after onboarding
    forecast = summarize_forecast(build_from_mrr(mrr, SAMPLE_TABLES, assumed_churn=0))
    short, long = ((forecast[f"{c}_p95"] - forecast[f"{c}_p05"]) / forecast[c] for c in ("clv_short", "clv"))
    volatile, new, old = np.arange(800) >= 400, tenure[:, -1] < 6, tenure[:, -1] > 18

    assert short[volatile & old].median() > 1.5 * short[~volatile & old].median()
    assert short[~volatile & new].median() > 1.5 * short[~volatile & old].median()
    assert long.median() > short.median()


def test_coverage_warning_fires_when_ranges_miss():
    with Warehouse(Settings()) as warehouse:
        row = {"method": "model", "segment_by": "all", "customers": 500, "below": 0.05, "above": 0.05}
        for inside, is_expected in ((0.9, False), (0.6, True)):
            warehouse.store_frame("backtest_coverage", pd.DataFrame([row | {"inside": inside}]))
            assert bool(run_data_test(warehouse, load_sql_models()["ranges_held"])) == is_expected


def test_pauses_are_not_churn(build_from_mrr, simulate_mrr):
    mrr = simulate_mrr(800, 25, churn=0.02)
    mrr *= np.random.default_rng(1).random(mrr.shape) > 0.2
    forecast = fit_and_predict(build_from_mrr(mrr, SAMPLE_TABLES))
    assert forecast.paths.survival[:, 11].mean() == pytest.approx(0.98**12, abs=0.04)
    assert forecast.predict_active()[:, 11].mean() == pytest.approx(0.8 * 0.98**12, abs=0.04)
    multiple = (forecast.monthly_values @ DISCOUNTS).sum() / mrr[:, -1].sum()
    assert multiple == pytest.approx(0.8 * 0.98**MONTHS @ DISCOUNTS, rel=0.12)


def test_another_seed_barely_changes_values():
    inputs = Company(200, 24, seed=2).tables()
    warehouse = build(inputs, SAMPLE_TABLES)
    first, second = (
        fit_and_predict(warehouse, seed=seed, trials=4).monthly_values @ DISCOUNTS for seed in (0, 1)
    )
    assert (np.abs(second - first) > 0.1 * first).mean() <= 0.01


def test_mapper_recovers_known_slope(build_from_mrr, simulate_mrr):
    growth = np.where(np.arange(300) % 2, 0.01, -0.01)
    mrr = simulate_mrr(300, 60, growth=growth, noise=0.01)
    forecast = summarize_forecast(
        build_from_mrr(
            mrr,
            SAMPLE_TABLES,
            {"region": np.where(growth > 0, "up", "down")},
            short_horizon=12,
            horizon=36,
            assumed_churn=0,
        )
    )
    for rate in (0.01, -0.01):
        path = (1 + rate) ** MONTHS * DISCOUNTS
        group = forecast[growth == rate]
        assert group["clv"].sum() / group["clv_short"].sum() == pytest.approx(
            path[:36].sum() / path[:12].sum(), rel=0.02
        )


def simulate_segment_growth(simulate_mrr, segment):
    """Inside the segment, growth is linear in two attributes. Outside it, they have no effect."""
    rng = np.random.default_rng(3)
    adoption, backlog = rng.uniform(-1, 1, (2, len(segment)))
    mrr = simulate_mrr(len(segment), 19, growth=segment * 0.02 * (adoption - backlog), noise=0.01)
    kind = np.where(np.arange(len(segment)) % 4 == 0, "enterprise", "other")
    return mrr, {"kind": kind, "adoption": adoption, "backlog": backlog}


def test_segment_with_linear_growth_is_detected(build_from_mrr, simulate_mrr):
    mrr, attributes = simulate_segment_growth(simulate_mrr, np.arange(800) % 4 == 0)
    forecast = summarize_forecast(build_from_mrr(mrr, SAMPLE_TABLES, attributes, assumed_churn=0))
    assert forecast.groupby(attributes["kind"])["model_segment"].unique().map(len).tolist() == [1, 1]
    assert forecast["model_segment"].nunique() == 2


@pytest.mark.parametrize("is_in_segment", [False, True])
def test_homogeneous_data_is_not_split(build_from_mrr, simulate_mrr, is_in_segment):
    mrr, attributes = simulate_segment_growth(simulate_mrr, np.full(800, is_in_segment))
    assert (
        load_model(build_from_mrr(mrr, ["segment_ensemble"], attributes), "segment_ensemble").split_ is None
    )


def test_split_setting_is_applied_and_validated(build_from_mrr, simulate_mrr):
    mrr, attributes = simulate_mrr(120, 10, churn=0.02), {"size": np.arange(120.0)}
    forecast = fetch_forecast(build_from_mrr(mrr, ["customer_clv"], attributes, split="Size >= 60"))
    sizes = forecast["customer_id"].str[1:].astype(int)
    assert forecast["model_segment"].tolist() == np.where(sizes >= 60, "size >= 60", "size < 60").tolist()
    for split, message in (
        ("stuff > 1", "one of: .*size"),
        ("size = many", "is numeric"),
        ("size > 999", "one side"),
    ):
        with pytest.raises(UserError, match=message):
            build_from_mrr(mrr, ["segment_ensemble"], attributes, split=split)


@pytest.mark.parametrize("seed", [0, 2, 7])
def test_random_small_history_gives_valid_values(build_from_mrr, seed):
    """The blocking checks raise if a value is not finite, negative or out of order."""
    rng = np.random.default_rng(seed)
    shape = ([1, 2, 3, 5, 8, 20, 40, 4][seed], [2, 3, 30, 2, 5, 13, 4, 80][seed])
    mrr = rng.lognormal(4, 3 * rng.random(), shape).clip(0.01) * (rng.random(shape) < rng.uniform(0.4, 1.2))
    mrr[0] = mrr[0].clip(5)
    warehouse = build_from_mrr(
        mrr,
        ["segment_summary", "portfolio", "revenue_forecast", "backtest_comparison", "backtest_calibration"],
        as_of="2025-12",
    )
    assert len(fetch_forecast(warehouse)) == np.count_nonzero(mrr[:, -1])
    assert warehouse.fetch_scalar("select clv_p05 <= clv and clv <= clv_p95 and clv > 0 from portfolio")
