import numpy as np
import pytest

from clv_dagster.modeling.evaluation.metrics import (
    compute_decile_calibration,
    compute_interval_metrics,
    compute_point_metrics,
)


def test_point_metrics_match_manual_calculation():
    metrics = compute_point_metrics(np.array([0.0, 10, 30]), np.array([0.0, 20, 10]), np.ones(3))
    expected = {
        "rmse": (500 / 3) ** 0.5,
        "mae": 10,
        "smape": (2 / 3 + 1) / 3,
        "total_error": -0.25,
        "gini": 1 / 3,
    }
    assert metrics == pytest.approx(expected)


def test_a_weight_counts_as_repeated_rows():
    rng = np.random.default_rng(0)
    (actual, forecast), weight = rng.exponential(size=(2, 50)), rng.integers(1, 4, 50)
    repeated = compute_point_metrics(actual.repeat(weight), forecast.repeat(weight), np.ones(weight.sum()))
    assert compute_point_metrics(actual, forecast, weight) == pytest.approx(repeated)


def test_interval_score_adds_twenty_times_the_distance_outside():
    metrics = compute_interval_metrics(
        np.array([0.0, 5, 10, 13]), np.full(4, 2.0), np.full(4, 10.0), weights=np.ones(4)
    )
    assert metrics == {"below": 0.25, "inside": 0.5, "above": 0.25, "interval_score": 8 + 20 * (2 + 3) / 4}


def test_deciles_are_ordered_by_forecast():
    table = compute_decile_calibration(np.arange(20.0), np.arange(20.0)[::-1], np.ones(20))
    assert table.loc[1].to_dict() == {"customers": 2, "forecast": 0.5, "actual": 18.5}
    assert len(table) == 10
