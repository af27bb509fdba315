"""Transformers from feature DataFrames to the numeric matrix that every model family reads."""

from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from clv_dagster.modeling import priors

# Features that are the user's own firmographic and licence columns.
ATTRIBUTE_PREFIXES = ("firmographics:", "license:")


class FeatureEncoder(BaseEstimator):
    """One-hot encoding of frequent categories, arcsinh scaling of skewed numbers, and univariate selection.

    `columns_` holds (feature, category) for each output column; the category of a number is None.
    A `ColumnTransformer` with `OneHotEncoder` took 31 ms per scoring batch against 12 ms, and counts a
    category's rows, not its customers.
    """

    def fit(self, X: pd.DataFrame, y: np.ndarray, customer_index: np.ndarray) -> Self:
        columns: list[tuple[str, str | None]] = []
        self.arcsinh_scales_: dict[str, float] = {}
        for name in map(str, X):
            values = X[name]
            if not pd.api.types.is_numeric_dtype(values):
                columns += [(name, category) for category in _list_categories(values, customer_index)]
            elif len(magnitudes := np.abs(values[np.isfinite(values) & (values != 0)].to_numpy(float))):
                columns.append((name, None))
                low, median, high = np.quantile(magnitudes, [0.05, 0.5, 0.99])
                if high > max(priors.SKEW_RATIO * median, 1):
                    self.arcsinh_scales_[name] = float(low)
        scores = np.array(
            [
                _score_column(values, y)
                for start in range(0, len(columns), priors.MAX_ENCODED_COLUMNS)  # to bound memory
                for values in self._encode_columns(X, columns[start : start + priors.MAX_ENCODED_COLUMNS])
            ]
        )
        selected = sorted(np.argsort(-scores, kind="stable")[: priors.MAX_ENCODED_COLUMNS])
        # The estimators need one column even if every feature is constant.
        self.columns_ = [columns[index] for index in selected if scores[index] >= 0] or [
            ("baseline_mrr", None)
        ]
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        """A float32 matrix of shape (rows, len(columns_)), with NaN for missing numbers."""
        return np.ascontiguousarray(self._encode_columns(X, self.columns_).T)

    def _encode_columns(self, X: pd.DataFrame, columns: list[tuple[str, str | None]]) -> np.ndarray:
        """A row for each of `columns`. Numbers are read as one block, because pandas is slow by column."""
        encoded = np.empty((len(columns), len(X)), np.float32)
        numeric = {name: index for index, (name, category) in enumerate(columns) if category is None}
        numbers = X[list(numeric)].to_numpy(np.float32).T
        encoded[list(numeric.values())] = np.where(np.isfinite(numbers), numbers, np.nan)
        for name in numeric.keys() & self.arcsinh_scales_.keys():
            encoded[numeric[name]] = np.arcsinh(encoded[numeric[name]] / self.arcsinh_scales_[name])
        labels = {name: pd.Categorical(X[name]) for name in {name for name, _ in columns} - numeric.keys()}
        positions = {
            name: {each: i for i, each in enumerate(labels[name].categories.tolist())} for name in labels
        }
        for index, (name, category) in enumerate(columns):
            if category is not None:
                encoded[index] = labels[name].codes == positions[name].get(category, -2)  # -1 means missing
        return encoded


def _list_categories(values: pd.Series, customer_index: np.ndarray) -> list[str]:
    """The categories with the most distinct customers."""
    counts = pd.Series(customer_index).groupby(values.array, observed=True).nunique()
    frequent = counts[counts >= priors.MIN_CATEGORY_CUSTOMERS].sort_values(ascending=False, kind="stable")
    return list(map(str, frequent.index[: priors.MAX_CATEGORIES]))


def _score_column(values: np.ndarray, y: np.ndarray) -> float:
    """The explained sum of squares of `y` in a univariate regression; -1 for a constant column."""
    is_observed = ~np.isnan(values)
    if not is_observed.any() or (is_observed.all() and np.ptp(values) == 0):
        return -1
    centered = values[is_observed].astype(float) - values[is_observed].mean()
    return float((centered @ y[is_observed]) ** 2 / (centered @ centered)) if np.ptp(centered) else 0


class WinsorizingScaler(BaseEstimator):
    """Weighted standardization after winsorizing 0.2% of each tail. Missing values become the mean, 0.

    On 60,000 rows by 98 columns, `np.nanquantile` with `StandardScaler` took 89 ms against 22 ms.
    """

    def fit(self, X: np.ndarray, sample_weight: np.ndarray) -> Self:
        rows = slice(None, None, 1 + len(X) // 5000)
        X, is_observed = X[rows], ~np.isnan(X[rows])
        ordered, count = np.sort(X, axis=0), is_observed.sum(axis=0)
        ranks = np.array([count // 500, np.maximum(count - 1 - count // 500, 0)])
        self.lower_, self.upper_ = np.nan_to_num(np.take_along_axis(ordered, ranks, axis=0))
        X = np.nan_to_num(X.clip(self.lower_, self.upper_))
        weights = is_observed * sample_weight[rows, None] + 1e-30
        self.mean_ = np.average(X, axis=0, weights=weights).astype(np.float32)
        standard_deviation = np.sqrt(np.average((X - self.mean_) ** 2, axis=0, weights=weights))
        self.scale_ = np.where(self.upper_ > self.lower_, standard_deviation, np.inf).astype(np.float32)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        scaled = np.minimum(X, self.upper_)  # in place from here on, which is twice as fast
        np.maximum(scaled, self.lower_, out=scaled)
        scaled -= self.mean_
        scaled /= self.scale_
        np.copyto(scaled, 0, where=np.isnan(scaled))
        return scaled
