import shutil

import numpy as np
import pandas as pd
import pytest

from clv_dagster.errors import UserError
from clv_dagster.modeling.estimators import FAMILIES
from clv_dagster.modeling.evaluation import comparison
from clv_dagster.modeling.evaluation.arima import forecast_arima
from clv_dagster.modeling.evaluation.comparison import Candidate, build_leaderboard
from clv_dagster.modeling.evaluation.paper_baseline import predict_paper_baseline
from clv_dagster.pipeline.graph import load_graph
from clv_dagster.pipeline.steps.comparison import load_cohorts, model_comparison
from clv_dagster.settings import Settings
from clv_dagster.warehouse.connection import Warehouse


@pytest.fixture
def warehouse(first_run, tmp_path):
    database_path = shutil.copy(next(first_run.rglob("work.duckdb")), tmp_path)
    with Warehouse(Settings(trials=1, compare_trials=1), tmp_path / database_path) as warehouse:
        warehouse.build_sql_model("comparison_snapshots")
        yield warehouse


def read_mrr_matrix(first_run):
    revenue = pd.read_csv(first_run / "data/revenue.csv", dtype={"customer_id": str})
    return revenue.pivot_table("mrr", "customer_id", "month", "sum", fill_value=0)


def test_only_the_compare_job_compares():
    assert set(load_graph().select_nodes("compare")) - set(load_graph().select_nodes("train")) == {
        "comparison_snapshots",
        "model_comparison",
    }


def test_every_method_is_scored_on_the_same_customers_in_both_evaluations(warehouse, first_run, monkeypatch):
    monkeypatch.setattr(comparison, "MAX_ARIMA_CUSTOMERS", 3)
    model_comparison.run(warehouse)
    table = warehouse.frame("from model_comparison")
    paying = warehouse.fetch_scalar("select count(*) from backtest_forecasts")

    leaderboards = table.groupby(["evaluation", "sample"])
    assert leaderboards["customers"].agg(set).to_dict() == {
        ("out_of_time", "all"): {paying},
        ("out_of_time", "arima_sample"): {3},
        ("random_split", "all"): {round(0.3 * paying)},
        ("random_split", "arima_sample"): {3},
    }
    for (_, sample), leaderboard in leaderboards:
        methods = set(leaderboard["method"])
        assert methods > {"model", "paper_recipe", "flat_mrr", "xgboost_quantile", *FAMILIES}
        assert ("auto_arima" in methods) == (sample == "arima_sample")

    measures = ["rmse", "mae", "smape", "total_error"]
    backtest = warehouse.frame("from backtest where segment_by = 'all'").set_index("method")[measures]
    compared = leaderboards.get_group(("out_of_time", "all")).set_index("method")
    pd.testing.assert_frame_equal(compared.loc[backtest.index, measures], backtest)

    mrr, months = read_mrr_matrix(first_run).to_numpy(), table["horizon_months"][0]
    mrr = mrr[mrr[:, -1 - months] > 0]
    flat_errors = (mrr[:, [-1 - months]] - mrr[:, -months:]) @ 1.1 ** (-np.arange(1, months + 1) / 12)
    assert compared.loc["flat_mrr", "rmse"] == pytest.approx(np.sqrt(np.mean(flat_errors**2)), rel=1e-5)


def test_paper_baseline_trains_on_complete_month_with_labels_ending_at_origin(warehouse, first_run):
    warehouse.execute_sql("delete from snapshots where sample = 'backtest_train'")  # as subsampling might
    warehouse.build_sql_model("comparison_snapshots")
    labels = warehouse.fetch_scalar("select count(*) from customer_labels")
    training_cohort, _ = load_cohorts(warehouse)

    mrr = read_mrr_matrix(first_run)
    months = len(training_cohort.discount_factors)
    paying = mrr[mrr.iloc[:, -1 - 2 * months] > 0]
    assert sorted(training_cohort.histories.index) == list(paying.index)
    paying = paying.loc[training_cohort.histories.index].to_numpy()
    assert training_cohort.actual_value == pytest.approx(
        paying[:, -2 * months : -months] @ 1.1 ** (-np.arange(1, months + 1) / 12)
    )
    assert training_cohort.lagged_features["lag_1"].fillna(0).to_numpy() == pytest.approx(
        paying[:, -2 - 2 * months]
    )
    assert warehouse.fetch_scalar("select count(*) from customer_labels") == labels


def test_too_little_data_raises_user_error(warehouse):
    warehouse.execute_sql(
        "create or replace table comparison_snapshots as from comparison_snapshots limit 15"
    )
    with pytest.raises(UserError, match=r"too little data.*`clv run`"):
        model_comparison.run(warehouse)


def test_error_index_is_relative_to_best_with_total_error_floored():
    actual = np.array([100.0, 100.0])
    candidates = [Candidate("high", "", actual + 30), Candidate("even", "", np.array([90.0, 110.0]))]
    leaderboard = build_leaderboard(candidates, actual, np.ones(2))
    assert list(leaderboard["method"]) == ["even", "high"]
    assert list(leaderboard["rmse_index"]) == [1, 3]
    assert list(leaderboard["total_error_index"]) == pytest.approx([1, 30])


def test_arima_continues_a_trend_but_never_below_zero():
    rising = 100 + 10 * np.arange(30) + np.random.default_rng(0).normal(0, 0.5, 30)
    assert forecast_arima(rising, 3) == pytest.approx([400, 410, 420], abs=3)
    assert forecast_arima(rising[::-1], 24)[-1] == 0
    assert list(forecast_arima(np.array([5.0, 9.0]), 2)) == [9, 9]


def test_paper_baseline_accepts_categories_and_special_column_names():
    def make_frame(categories):
        return pd.DataFrame({'plan: "a", [b]': pd.Categorical(categories)})

    forecast, _ = predict_paper_baseline(
        make_frame(["big", "mid", "small"] * 200),
        np.array([90.0, 50, 10] * 200),
        make_frame(["small", "mid"]),
        trial_count=2,
        seed=0,
    )
    assert forecast == pytest.approx([10, 50], abs=2)
