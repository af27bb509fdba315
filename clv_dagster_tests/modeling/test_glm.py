"""The regression behind the hazard and growth models."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from clv_dagster.modeling.forecast.glm import Observations, fit_glm


def fit_coefficients(design, response, link, *, prior_sd, is_adaptive, cluster=None):
    count, width = design.shape
    cluster = np.arange(count) if cluster is None else cluster
    observations = Observations(response, np.ones(count), np.zeros(count), cluster, link)
    group = np.full(width, int(is_adaptive))
    return fit_glm(design.astype(np.float32), observations, prior_sd=np.full(width, prior_sd), group=group)


@pytest.mark.parametrize("link", ["logit", "log"])
def test_flat_prior_gives_the_maximum_likelihood_estimate(link):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(2000, 3))
    predictor = design @ [0.8, -0.4, 0]
    response = rng.binomial(1, expit(predictor)) if link == "logit" else rng.poisson(np.exp(predictor))
    reference = LogisticRegression(C=1e9) if link == "logit" else PoissonRegressor(alpha=0)
    expected = reference.set_params(fit_intercept=False, tol=1e-8).fit(design, response).coef_.ravel()
    actual = fit_coefficients(design, response, link, prior_sd=100.0, is_adaptive=False)
    assert actual == pytest.approx(expected, abs=0.002)


def test_adaptive_prior_keeps_a_large_effect_and_shrinks_noise_even_in_repeated_rows():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(1500, 40))
    response = rng.binomial(1, expit(design[:, 0]))
    unshrunk = fit_coefficients(design, response, "logit", prior_sd=100.0, is_adaptive=False)
    rows = np.arange(1500).repeat(5)
    shrunk = fit_coefficients(
        design[rows], response[rows], "logit", prior_sd=0.05, is_adaptive=True, cluster=rows
    )
    assert shrunk[0] == pytest.approx(1, abs=0.15)
    assert np.abs(shrunk[1:]).mean() < 0.5 * np.abs(unshrunk[1:]).mean()
