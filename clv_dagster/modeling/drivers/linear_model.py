"""Linear quantile regression and least squares of log value."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from clv_dagster.modeling.drivers.covariates import build_design_matrix, derive_covariates, select_covariates
from clv_dagster.modeling.quantile_regression import QUANTILES, QuantileRegression


@dataclass(eq=False, repr=False)
class LinearValueModel(BaseEstimator):
    """Regresses `log(y + offset_)` on the columns named in `drivers`, by default on a selection of columns.

    A DataFrame may hold text and missing values, and is read by column name. An array's columns are named
    "0", "1" and so on. `confidence` is the level of the bands in `regression_.summary()`.
    """

    quantiles: Sequence[float] = QUANTILES
    drivers: Sequence[str] | None = None
    confidence: float | None = None

    def fit(self, X: pd.DataFrame | np.ndarray, y: ArrayLike) -> Self:
        """`y` is non-negative. Fitted to an empty DataFrame, the model predicts 0."""
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, y, skip_check_array=True)
        else:
            X, y = validate_data(self, X, y, y_numeric=True, ensure_all_finite="allow-nan")
        features, values = _to_frame(X), np.asarray(y, float)
        if (values < 0).any():
            raise ValueError(f"y must be non-negative, but its minimum is {values.min()}.")
        if not len(values):
            features, values = pd.DataFrame(index=[0]), np.zeros(1)
        # The first percentile scales with the currency, and is negligible for most customers.
        self.offset_ = float(f"{np.quantile(values[values > 0], 0.01):.2g}") if values.any() else 1.0
        self.mean_ = float(values.mean())
        log_values = np.log(values + self.offset_)
        if self.drivers is None:
            self.covariates_ = select_covariates(features, log_values)
        else:
            names = [name for name in self.drivers if name in features]
            self.covariates_ = [each for name in names for each in derive_covariates(features[name])]
        design = build_design_matrix(self.covariates_, features)
        self.regression_ = QuantileRegression(self.quantiles, self.confidence).fit(design, log_values)
        return self

    def predict(self, X: pd.DataFrame | np.ndarray) -> pd.DataFrame:
        """In units of `y`: a column such as `linear_p05` per quantile, `ols`, and the mean as `naive`."""
        check_is_fitted(self)
        if not isinstance(X, pd.DataFrame):
            X = validate_data(self, X, reset=False, ensure_all_finite="allow-nan")
        features = _to_frame(X)
        design = build_design_matrix(self.covariates_, features)
        log_values = (
            self.regression_.predict(design).rename(columns=format_quantile_column).set_axis(features.index)
        )
        log_values["ols"] = self.regression_.predict_mean(design)
        return (np.exp(log_values) - self.offset_).clip(lower=0).assign(naive=self.mean_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = tags.target_tags.positive_only = True
        return tags


def format_quantile_column(quantile: float) -> str:
    return f"linear_p{round(100 * quantile):02d}"


def _to_frame(X: pd.DataFrame | np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X).rename(columns=str)
