import numpy as np
import optuna
import pytest
from scipy.stats import expon

from clv_dagster.modeling.estimators import FAMILIES
from clv_dagster.modeling.tuning import create_study, run_study
from clv_dagster.settings import Settings
from clv_dagster.settings.forecast import Family
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.model_store import load_model, store_model

ROWS = 1200
LOSSES = [(name, loss) for name, family in FAMILIES.items() for loss in family.LOSSES if loss != "squared"]


@pytest.fixture(scope="module")
def step_data():
    """A step of 2 in the first column under exponential noise. The others are noise, NaN and a constant."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 5)).astype(np.float32)
    X[:, 0], X[::3, 1], X[:, 3], X[:, 4] = X[:, 0] > 0, np.nan, np.nan, 7
    return X, 2 * X[:, 0] + rng.exponential(size=ROWS)


def test_the_setting_offers_every_family():
    assert set(Family.__args__) == set(FAMILIES)


@pytest.mark.parametrize("family", FAMILIES)
def test_family_estimates_conditional_mean_and_survives_serialization(family, step_data):
    X, y = step_data
    estimator = FAMILIES[family]().fit(X, y, np.ones(ROWS))
    forecast = estimator.predict(X)
    assert [forecast[X[:, 0] == side].mean() for side in (0, 1)] == pytest.approx([1, 3], abs=0.3)
    with Warehouse(Settings()) as warehouse:
        store_model(warehouse, "estimator", estimator)
        reloaded = load_model(warehouse, "estimator")
    assert (np.concatenate([reloaded.predict(part) for part in np.split(X, [0, 1, 500])]) == forecast).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_family_uses_sample_weights(family):
    X, y = np.random.default_rng(0).normal(size=(400, 2)).astype(np.float32), np.arange(400) % 2.0
    assert FAMILIES[family]().fit(X, y, 1 + 8 * y).predict(X).mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_fits_a_single_row_with_any_suggested_parameters(family, step_data):
    X, _ = step_data
    parameters = FAMILIES[family].suggest_parameters(
        optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).ask()
    )
    estimator = FAMILIES[family](**parameters).fit(X[:1], np.array([0.25]), np.ones(1))
    assert estimator.predict(X[:3]) == pytest.approx(0.25)


@pytest.mark.parametrize(("family", "loss"), LOSSES)
def test_absolute_and_quantile_losses_estimate_their_quantile(family, loss, step_data):
    X, y = step_data
    quantile_parameter = {"quantile": 0.85} if loss == "quantile" else {}
    estimator = FAMILIES[family](objective=FAMILIES[family].LOSSES[loss], **quantile_parameter).fit(
        X, y, np.ones(ROWS)
    )
    assert estimator.predict(X).mean() - 1 == pytest.approx(
        expon.ppf(quantile_parameter.get("quantile", 0.5)), abs=0.15
    )


def test_study_reports_each_trial_and_approaches_known_minimum():
    result = run_study(
        create_study(seed=0, random_trial_count=4),
        lambda trial: {"x": trial.suggest_float("x", -9, 9)},
        lambda parameters: (parameters["x"] - 3) ** 2,
        trial_count=30,
    )
    assert result.best_parameters["x"] == pytest.approx(3, abs=0.5)
    trials = result.to_frame()
    assert list(trials) == ["trial", "error", "is_best", "x"]
    assert list(trials["trial"]) == list(range(30))
    assert list(trials["error"]) == pytest.approx(list((trials["x"] - 3) ** 2))
    assert list(trials.query("is_best")["x"]) == [result.best_parameters["x"]]
