"""Linear quantile regression with Bayesian credible bands, and ordinary least squares for comparison."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from clv_dagster.modeling import priors
from clv_dagster.modeling.estimators.quantile_solver import solve_quantile

QUANTILES = tuple(step / 20 for step in range(1, 20))


class QuantileRegression(BaseEstimator):
    """Linear models of each of the `quantiles` of `y`, and of its mean.

    After `fit`, `coef_` has a row per quantile and `intercept_` an entry per quantile. A column that is
    constant, or collinear with earlier ones, is false in `used_` and has a coefficient of zero. `summary`
    gives pointwise bands at the level `confidence`; with None, they are not computed.
    """

    def __init__(self, quantiles: Sequence[float] = QUANTILES, confidence: float | None = 0.95) -> None:
        self.quantiles = quantiles
        self.confidence = confidence

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if not all(0 < tau < 1 for tau in self.quantiles):
            raise ValueError(f"quantiles must lie between 0 and 1, not {self.quantiles}.")
        values, target = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_features=0)
        design, to_terms, self.used_ = _orthogonalize_design(values)
        center, scale = target.mean(), target.std() or 1.0
        target, to_terms = (target - center) / scale, to_terms * scale

        # The last row is the least-squares fit.
        fits = [solve_quantile(design, target, tau) for tau in self.quantiles]
        fits.append(design.T @ target / len(target))
        self.parameters_ = np.array(fits) @ to_terms.T
        self.parameters_[:, 0] += center
        self.intercept_, self.coef_ = self.parameters_[:-1, 0], self.parameters_[:-1, 1:]

        self.margins_ = np.full_like(self.parameters_, np.nan)
        if self.confidence and len(design) > design.shape[1]:
            residuals = [target - design @ fit for fit in fits]
            covariances = [
                _approximate_posterior(design, residuals[row], tau) for row, tau in enumerate(self.quantiles)
            ]
            covariances.append(_compute_hc3_covariance(design, residuals[-1]))
            for row, (covariance, degrees_of_freedom) in enumerate(covariances):
                standard_errors = np.sqrt(np.abs(np.diag(to_terms @ covariance @ to_terms.T)))
                self.margins_[row] = stdtrit(degrees_of_freedom, (1 + self.confidence) / 2) * standard_errors
        return self

    def predict(self, X: ArrayLike) -> pd.DataFrame:
        """A column per quantile, in increasing order. Where lines cross, their values are sorted."""
        return pd.DataFrame(
            np.sort(self._predict_unsorted(X)[:, :-1]),
            index=X.index if isinstance(X, pd.DataFrame) else None,
            columns=sorted(self.quantiles),
        )

    def predict_mean(self, X: ArrayLike) -> np.ndarray:
        """The least-squares prediction."""
        return self._predict_unsorted(X)[:, -1]

    def summary(self) -> pd.DataFrame:
        """A row per quantile for the intercept and each column used, with its band and least squares."""
        check_is_fitted(self)
        names = ["intercept", *getattr(self, "feature_names_in_", range(self.n_features_in_))]
        count = len(self.quantiles)
        table = pd.DataFrame(
            {"term": pd.Series(names).repeat(count), "quantile": np.tile(self.quantiles, len(names))}
        )
        bounds = (self.parameters_, self.parameters_ - self.margins_, self.parameters_ + self.margins_)
        table[["coefficient", "lower", "upper"]] = np.column_stack([b[:-1].T.ravel() for b in bounds])
        table[["ols", "ols_lower", "ols_upper"]] = np.column_stack([b[-1].repeat(count) for b in bounds])
        return table[np.repeat([True, *self.used_], count)].reset_index(drop=True)

    def _predict_unsorted(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        values = validate_data(self, X, dtype=float, reset=False, ensure_min_features=0, ensure_min_samples=0)
        return self.parameters_[:, 0] + values @ self.parameters_[:, 1:].T


def _orthogonalize_design(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Gram-Schmidt: an orthogonal basis, the map from its coefficients to the terms', and a column mask."""
    terms = np.column_stack([np.ones(len(values)), values])
    basis, to_terms = terms[:, :1], np.eye(terms.shape[1], 1)
    is_used = np.zeros(values.shape[1], bool)
    for index, column in enumerate(values.T):
        projection = basis.T @ column / len(column)
        remainder = column - basis @ projection
        if remainder.std() > 1e-3 * column.std() + 1e-12 * np.abs(column).max():
            is_used[index] = True
            combination = np.eye(terms.shape[1])[index + 1] - to_terms @ projection
            basis = np.column_stack([basis, remainder / remainder.std()])
            to_terms = np.column_stack([to_terms, combination / remainder.std()])
    return np.asfortranarray(basis), to_terms, is_used


def _approximate_posterior(design: np.ndarray, residual: np.ndarray, tau: float) -> tuple[np.ndarray, float]:
    """The covariance and degrees of freedom of a Student approximation to the corrected posterior.

    Under an asymmetric-Laplace likelihood, the posterior's precision is the curvature of the check loss,
    smoothed by the standard error of each fitted value. That likelihood is misspecified, so the covariance
    gets the sandwich correction of Yang, Wang and He (2016), in which the Laplace scale cancels.
    """
    rows, columns = design.shape
    # The fit interpolates one row per coefficient, so those rows carry no information on the density.
    informative = np.argsort(np.abs(residual))[columns:]
    design, residual = design[informative], residual[informative]
    covariance = np.eye(columns) * np.abs(residual).mean() ** 2 / (rows * tau * (1 - tau))
    for _ in range(8):
        bandwidth = priors.BANDWIDTH_FACTOR * np.sqrt(
            np.einsum("ij,ij->i", design @ covariance, design).clip(1e-12)
        )
        density = np.exp(-0.5 * (residual / bandwidth).clip(-9, 9) ** 2) / (bandwidth * np.sqrt(2 * np.pi))
        posterior = np.linalg.inv(
            (design.T * density) @ design + priors.COEFFICIENT_PRIOR_PRECISION * np.eye(columns)
        )
        covariance = rows * tau * (1 - tau) * posterior @ posterior
    # The degrees of freedom are the effective number of rows in the kernel density estimate.
    return covariance, max(2, density.sum() ** 2 / (density**2).sum())


def _compute_hc3_covariance(design: np.ndarray, residual: np.ndarray) -> tuple[np.ndarray, float]:
    """The HC3 covariance, which is robust to heteroscedasticity, and its degrees of freedom."""
    leverage = (design**2).sum(axis=1) / len(design)
    scores = design.T * residual / (1 - leverage).clip(1e-6) / len(design)
    return scores @ scores.T, len(design) - design.shape[1]
