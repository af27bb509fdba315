import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from clv_dagster.modeling.estimators.quantile_forest import QuantileForest


def test_heteroscedastic_quantiles_are_recovered():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(1, 5, 8000)})
    forest = QuantileForest(min_samples_leaf=150).fit(X, 2 * X["x"] + rng.normal(0, 0.6 * X["x"]))
    points, quantiles = np.array([[2.0], [4.0]]), [0.05, 0.5, 0.95]
    assert forest.predict(pd.DataFrame(points, columns=["x"]), quantiles) == pytest.approx(
        points * (2 + 0.6 * norm.ppf(quantiles)), abs=0.45
    )


def test_point_masses_are_preserved():
    rng = np.random.default_rng(1)
    X, y = rng.random((4000, 3)), rng.choice([0, 1, 2.5], 4000, p=[0.2, 0.7, 0.1])
    quantiles = QuantileForest(min_samples_leaf=200).fit(X, y).predict(X[:100], [0.05, 0.5, 0.98])
    assert quantiles == pytest.approx(np.tile([0, 1, 2.5], (100, 1)), abs=1e-4)


def test_coverage_holds_for_new_customers_with_repeated_rows():
    rng = np.random.default_rng(2)
    X, y = rng.random((3000, 4)), rng.standard_normal(3000)
    rows = np.arange(1000).repeat(12)
    forest = QuantileForest(min_samples_leaf=5).fit(X[rows], y[rows], groups=rows)
    low, _, high = forest.predict(X[1000:]).T
    assert np.mean((low <= y[1000:]) & (y[1000:] <= high)) == pytest.approx(0.9, abs=0.035)


def test_reordered_columns_are_rejected():
    X = pd.DataFrame(np.random.default_rng(3).random((100, 2)), columns=["a", "b"])
    with pytest.raises(ValueError, match="same order"):
        QuantileForest().fit(X, X["a"]).predict(X[["b", "a"]])
