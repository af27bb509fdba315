"""Differences between the model and its baselines, and the choice of a fallback."""

import numpy as np
import pandas as pd
import pytest

from clv_dagster.modeling.evaluation.backtest import METHODS, compare_with_baselines, select_fallback


def simulate_values(seed, error_scales, origin_count=1):
    """300 customers per origin. Each method's errors are normal, with scale 1 unless in `error_scales`."""
    rng, count = np.random.default_rng(seed), 300 * origin_count
    errors = {method: rng.normal(0, error_scales.get(method, 1), count) for method in METHODS}
    labels = {"customer_id": np.arange(count) % 300, "origin_month": np.arange(count) // 300}
    return pd.DataFrame(errors | labels).assign(actual=0.0, weight=1.0, horizon_months=12)


def test_intervals_cover_the_true_ratio_of_errors():
    table = pd.concat(compare_with_baselines(simulate_values(seed, {"model": 0.9})) for seed in range(60))
    assert table["ratio"].mean() == pytest.approx(0.9, abs=0.02)
    assert ((table["ratio_low"] < 0.9) & (table["ratio_high"] > 0.9)).mean() == pytest.approx(0.95, abs=0.035)


def test_only_differences_beyond_noise_are_wins_or_losses():
    table = compare_with_baselines(
        simulate_values(0, {"flat_mrr": 1.5, "cohort_curves": 0.6}, origin_count=3)
    )
    outcomes = table.groupby("baseline")["outcome"].agg(set)
    assert outcomes[["flat_mrr", "cohort_curves", "trailing_year"]].tolist() == [{"beat"}, {"lost"}, {"tied"}]
    assert set(table.loc[table["is_best_baseline"], "baseline"]) == {"cohort_curves"}
    assert select_fallback(table) == ("cohort_curves", 12)


def test_loss_on_one_account_or_one_origin_is_a_tie():
    one_account, one_origin = simulate_values(0, {}), simulate_values(0, {}, origin_count=3)
    one_account.loc[0, "model"] = 100
    one_origin.loc[:299, "model"] *= 3
    for values in (one_account, one_origin):
        table = compare_with_baselines(values)
        assert (table["ratio"] > 1.1).all() and set(table.query("measure == 'rmse'")["outcome"]) == {"tied"}
        assert select_fallback(table) is None
