import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.base import clone
from sklearn.linear_model import QuantileRegressor

from clv_dagster.modeling.quantile_regression import QuantileRegression

TAUS = (0.05, 0.25, 0.5, 0.75, 0.95)


def compute_check_loss(residual, tau):
    return np.sum(residual * (tau - (residual < 0)))


@pytest.fixture
def engel():
    return sm.datasets.engel.load_pandas().data


def test_engels_coefficients_match_r_quantreg(engel):
    model = clone(QuantileRegression(TAUS)).fit(engel[["income"]], engel["foodexp"])
    assert model.intercept_ == pytest.approx(
        [124.880041, 95.483540, 81.482247, 62.396586, 64.103963], abs=1e-5
    )
    assert model.coef_[:, 0] == pytest.approx(
        [0.34336106, 0.47410321, 0.56018055, 0.64401414, 0.70906852], abs=1e-7
    )


def test_least_squares_and_its_interval_match_statsmodels(engel):
    summary = QuantileRegression([0.5]).fit(engel[["income"]], engel["foodexp"]).summary()
    ols = sm.OLS(engel["foodexp"], sm.add_constant(engel["income"])).fit(cov_type="HC3", use_t=True)
    assert list(summary["term"]) == ["intercept", "income"]
    np.testing.assert_allclose(summary[["ols", "ols_lower", "ols_upper"]], np.c_[ols.params, ols.conf_int()])


def test_slopes_match_closed_form_under_heteroscedasticity():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 20_000)
    model = QuantileRegression(confidence=None).fit(pd.DataFrame({"x": x}), rng.normal(2 * x, 0.6 * x))
    assert model.coef_[:, 0] == pytest.approx(2 + 0.6 * stats.norm.ppf(model.quantiles), abs=0.03)


@pytest.mark.parametrize("seed", range(12))
def test_loss_equals_linear_program_optimum_with_ties(seed):
    rng = np.random.default_rng(seed)
    rows, tau = rng.integers(3, 80), rng.choice([0.01, 0.3, 0.5, 0.99])
    X = pd.DataFrame(rng.integers(0, 3, (rows, 3)), columns=list("abc"))
    y = (X["a"] + rng.standard_cauchy(rows)).round() * (rng.random(rows) < 0.6)
    actual = QuantileRegression([tau]).fit(X, y).predict(X)[tau]
    expected = QuantileRegressor(quantile=tau, alpha=0).fit(X, y).predict(X)
    assert compute_check_loss(y - actual, tau) == pytest.approx(
        compute_check_loss(y - expected, tau), abs=1e-6
    )


def test_bands_cover_the_true_slope_under_skewed_heteroscedastic_errors():
    rng, errors, covered = np.random.default_rng(0), stats.lognorm(0.8), []
    for _ in range(400):
        x = rng.uniform(0, 4, (400, 1))
        model = QuantileRegression(TAUS).fit(
            x, 2 * x[:, 0] + (0.3 + 0.6 * x[:, 0]) * errors.rvs(400, random_state=rng)
        )
        covered.append(np.abs(model.coef_[:, 0] - 2 - 0.6 * errors.ppf(TAUS)) < model.margins_[:-1, 1])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.03)


def test_constant_and_collinear_columns_change_nothing_and_are_not_reported():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.random(101), "b": rng.random(101)})
    y = X["a"] + rng.random(101)
    padded = QuantileRegression(TAUS).fit(X.assign(same=0.1, total=X["a"] + 2 * X["b"] + 7), y)
    pd.testing.assert_frame_equal(padded.summary(), QuantileRegression(TAUS).fit(X, y).summary())


def test_predictions_are_ordered_where_lines_cross(engel):
    model = QuantileRegression(TAUS).fit(engel[["income"]], engel["foodexp"])
    assert (np.diff(model.predict(pd.DataFrame({"income": [-1000.0, 500.0]}))) > 0).all()


def test_a_perfect_fit_has_a_band_of_no_width():
    X = pd.DataFrame({"x": np.arange(50.0)})
    slopes = QuantileRegression(TAUS).fit(X, 3 * X["x"]).summary().query("term == 'x'")
    np.testing.assert_allclose(slopes[["lower", "coefficient", "upper"]], 3, atol=1e-4)


def test_quantile_outside_unit_interval_raises(engel):
    with pytest.raises(ValueError, match="between 0 and 1"):
        QuantileRegression([50]).fit(engel[["income"]], engel["foodexp"])
