"""Logistic and Poisson regression with a heavy-tailed prior whose scale is estimated by empirical Bayes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

from clv_dagster.modeling import priors

Link = Literal["logit", "log"]

MAX_ITERATIONS = 12
PRIOR_ITERATIONS = 4  # updates of the prior variances per Newton step
TOLERANCE = 0.02  # root mean square change of the linear predictor, in standard deviations of the response
MAX_STEP = 3.0  # largest change of any linear predictor in one Newton step
# If customers move only together, as with an exchange rate, an estimate near 0 would cancel the prior.
MIN_DISPERSION = {"logit": 0.3, "log": 0.01}


@dataclass(frozen=True)
class Observations:
    """Responses with their weights, offsets on the link scale and cluster indexes, each of shape (n,)."""

    response: np.ndarray
    weight: np.ndarray
    offset: np.ndarray
    cluster: np.ndarray
    link: Link

    def compute_moments(self, linear_predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted residual and the Fisher information of each observation."""
        mean = invert_link(self.offset + linear_predictor, self.link)
        variance = mean * (1 - mean) if self.link == "logit" else mean
        return self.weight * (self.response - mean), self.weight * variance


def invert_link(linear_predictor: np.ndarray, link: Link) -> np.ndarray:
    return np.asarray(expit(linear_predictor) if link == "logit" else np.exp(linear_predictor.clip(-8, 5)))


def fit_glm(
    design: np.ndarray,
    observations: Observations,
    *,
    prior_sd: np.ndarray,
    group: np.ndarray,
    initial: np.ndarray | None = None,
) -> np.ndarray:
    """The posterior mode of the coefficients, by Newton's method.

    Args:
        design: float32 of shape (n, p).
        prior_sd: shape (p,). Fixed where `group` is 0, and otherwise a starting value.
        group: shape (p,). The coefficients of a positive group share a Student t prior, whose scale is
            re-estimated by MacKay's fixed-point update. Irrelevant columns shrink to zero and large effects
            are left almost unshrunk.
        initial: starting coefficients of the first columns.
    """
    coefficients = np.zeros(design.shape[1])
    if initial is not None:
        coefficients[: len(initial)] = initial
    # Starting wide lets a large effect escape the prior before the variances settle.
    variance, scale = (np.where(group, 3, 1) * prior_sd) ** 2, prior_sd**2
    predictor = design @ coefficients.astype(np.float32)
    for iteration in range(MAX_ITERATIONS):
        residual, information = observations.compute_moments(predictor)
        scaled = design * np.sqrt(information, dtype=float)[:, None]
        hessian = scaled.T @ scaled  # in float32, rounding can make it indefinite
        if iteration < 4:
            dispersion = _estimate_dispersion(design, residual, observations, np.diag(hessian), group)
        target = hessian @ coefficients + residual.astype(np.float32) @ design
        for _ in range(PRIOR_ITERATIONS):
            # The floor keeps collinear columns from amplifying the float32 gradient's rounding.
            penalty = np.maximum(dispersion / variance, 1e-5 * np.diag(hessian) + 1e-9)
            covariance = cho_solve(cho_factor(hessian + np.diag(penalty)), np.eye(len(penalty)))
            proposal, determined = covariance @ target, (1 - penalty * np.diag(covariance)).clip(0)
            variance, scale = _update_prior(proposal, determined, (variance, scale, prior_sd**2), group)
        change = design @ (proposal - coefficients).astype(np.float32)
        step = min(1, MAX_STEP / max(np.abs(change).max(initial=0), 1e-9))
        coefficients += step * (proposal - coefficients)
        predictor += step * change
        if iteration and information @ change**2 <= TOLERANCE**2 * dispersion.mean() * information.sum():
            break
    return coefficients


def _estimate_dispersion(
    design: np.ndarray,
    residual: np.ndarray,
    observations: Observations,
    information: np.ndarray,
    group: np.ndarray,
) -> np.ndarray:
    """Per column, its group's cluster-robust score variance over the model-based one (the design effect)."""
    clusters = sparse.csr_array(
        (residual.astype(np.float32), (observations.cluster, np.arange(len(residual))))
    )
    robust = np.square(clusters @ design, dtype=float).sum(axis=0)
    ratio = np.bincount(group, robust) / np.bincount(group, information).clip(1e-12)
    return np.asarray(np.maximum(ratio, MIN_DISPERSION[observations.link])[group])


def _update_prior(
    coefficients: np.ndarray, determined: np.ndarray, variances: tuple[np.ndarray, ...], group: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Prior variances per coefficient and per group. `determined` holds effective degrees of freedom."""
    variance, scale, initial = variances
    evidence = np.bincount(group, coefficients**2 * scale / variance)[group]
    count = priors.SCALE_PRIOR_COUNT
    scale = (evidence + count * initial) / (np.bincount(group, determined)[group] + count)
    degrees = priors.EFFECT_DEGREES_OF_FREEDOM
    return np.where(group, (coefficients**2 + degrees * scale) / (determined + degrees), initial), scale
