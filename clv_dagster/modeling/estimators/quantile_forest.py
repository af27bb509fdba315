"""A quantile regression forest (Meinshausen, 2006), calibrated on out-of-fold customers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.tree import ExtraTreeRegressor
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from clv_dagster.modeling import priors
from clv_dagster.modeling.parallel import run_parallel
from clv_dagster.modeling.statistics import compute_weighted_quantile

BIN_QUANTILES = np.concatenate([[0, 0.002, 0.005], np.linspace(0.01, 0.99, 60), [0.995, 0.998, 0.9995]])
SPLIT_QUANTILES = np.array([0.03, 0.1, 0.3, 0.7, 0.9, 0.97])
CALIBRATION_QUANTILES = np.arange(1, 100) / 100
MIN_COLUMNS = 8

# A tree, and the distribution function of each of its nodes, of shape (nodes, bin edges).
DistributionTree = tuple[ExtraTreeRegressor, np.ndarray]


@dataclass(eq=False, repr=False)
class QuantileForest(BaseEstimator):
    """Extremely randomized trees that split on quantile indicators of `y`, with a histogram in each leaf.

    One fit gives every quantile, without crossing, and preserves point masses. `min_samples_leaf` counts
    customers, each as its mean number of rows up to `max_design_effect`.
    """

    n_estimators: int = 30
    min_samples_leaf: int = 25
    max_design_effect: int = 6
    random_state: int = 0

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        strata: np.ndarray | None = None,
    ) -> Self:
        """`groups` holds each row's customer. Coverage is calibrated within `strata`, integers from 0."""
        X, y = validate_data(self, X, y, dtype=np.float32, y_numeric=True, ensure_all_finite="allow-nan")
        X, y = _tile_columns(X), np.asarray(y, float)
        weights = _validate_weights(sample_weight, y)
        customers = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        strata = np.zeros(len(y), int) if strata is None else strata

        self.bin_edges_ = _compute_bin_edges(y, weights)
        bins = np.searchsorted(self.bin_edges_, y - 1e-9).clip(1, len(self.bin_edges_) - 1)
        is_below = y[:, None] <= compute_weighted_quantile(y, weights, SPLIT_QUANTILES)
        indicators = is_below / np.sqrt(SPLIT_QUANTILES * (1 - SPLIT_QUANTILES))
        leaf_rows = round(self.min_samples_leaf * min(len(y) / (customers.max() + 1), self.max_design_effect))
        fold_count = priors.FOLD_COUNT
        folds = customers % fold_count if customers.max() >= fold_count else np.full(len(y), -1)
        fit_tree = partial(self._fit_tree, X, indicators, bins, weights=weights, leaf_rows=leaf_rows)
        self.trees_ = run_parallel(
            [
                partial(fit_tree, rows=folds != index % fold_count, seed=self.random_state + index)
                for index in range(self.n_estimators)
            ]
        )

        ranks = self._compute_out_of_fold_ranks(X, bins, folds)
        members = (strata == stratum for stratum in range(strata.max() + 1))
        self.calibration_ = np.array([_fit_calibration(ranks[m], weights[m], customers[m]) for m in members])
        return self

    def predict(
        self, X: ArrayLike, quantiles: Sequence[float] = (0.05, 0.5, 0.95), strata: np.ndarray | None = None
    ) -> np.ndarray:
        """An array of shape (rows, len(quantiles)). A DataFrame needs the columns of `fit`, in that order."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float32, reset=False, ensure_all_finite="allow-nan")
        cdf, edges = _predict_cdf(_tile_columns(X), self.trees_), self.bin_edges_
        rows = np.arange(len(cdf))
        strata = np.zeros(len(cdf), int) if strata is None else np.minimum(strata, len(self.calibration_) - 1)
        columns = []
        for quantile in quantiles:
            by_stratum = [np.interp(quantile, CALIBRATION_QUANTILES, curve) for curve in self.calibration_]
            probability = np.array(by_stratum)[strata]
            edge = (cdf < probability[:, None]).sum(axis=1).clip(1, len(edges) - 1)
            lower, upper = cdf[rows, edge - 1], cdf[rows, edge]
            fraction = ((probability - lower) / (upper - lower).clip(1e-9)).clip(0, 1)
            columns.append(edges[edge - 1] + fraction * np.diff(edges)[edge - 1])
        return np.column_stack(columns)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags

    def _fit_tree(
        self,
        X: np.ndarray,
        indicators: np.ndarray,
        bins: np.ndarray,
        *,
        weights: np.ndarray,
        leaf_rows: int,
        rows: np.ndarray,
        seed: int,
    ) -> DistributionTree:
        tree = ExtraTreeRegressor(min_samples_leaf=leaf_rows, max_features=0.7, random_state=seed)
        leaves = tree.fit(X[rows], indicators[rows]).apply(X[rows])
        histograms = np.zeros((tree.tree_.node_count, len(self.bin_edges_)))
        np.add.at(histograms, (leaves, bins[rows]), weights[rows])
        cdf = histograms.cumsum(axis=1) / histograms.sum(axis=1, keepdims=True).clip(1e-300)
        return tree, cdf.astype(np.float32)

    def _compute_out_of_fold_ranks(self, X: np.ndarray, bins: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """The randomized probability integral transform of each row; uniform where its fold is -1."""
        ranks = np.random.default_rng(self.random_state).random(len(X))
        for fold in np.unique(folds[(folds >= 0) & (folds < self.n_estimators)]):
            rows = np.flatnonzero(folds == fold)
            cdf = _predict_cdf(X[rows], self.trees_[fold :: priors.FOLD_COUNT])
            lower, upper = (cdf[np.arange(len(rows)), bins[rows] + offset] for offset in (-1, 0))
            ranks[rows] = lower + ranks[rows] * (upper - lower)
        return ranks


def _validate_weights(sample_weight: ArrayLike | None, y: np.ndarray) -> np.ndarray:
    if sample_weight is None:
        return np.ones(len(y))
    weights = check_array(sample_weight, dtype=float, ensure_2d=False, ensure_non_negative=True)
    if weights.shape != y.shape or not weights.any():
        raise ValueError(f"sample_weight must have shape {y.shape} and at least one non-zero weight.")
    return weights


def _compute_bin_edges(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Quantiles of `y`. A repeated one gets a second edge just below, so a point mass has its own bin."""
    edges, counts = np.unique(
        compute_weighted_quantile(y, weights, BIN_QUANTILES).round(9), return_counts=True
    )
    return np.sort(
        np.concatenate([edges - 1e-9 * (edges == edges[0]), edges[counts > 1] - 1e-6, edges[-1:] + 1e-6])
    )


def _predict_cdf(X: np.ndarray, trees: list[DistributionTree]) -> np.ndarray:
    """The distribution function at each bin edge, of shape (rows, bin edges)."""
    total = np.zeros((len(X), trees[0][1].shape[1]), np.float32)
    for tree, cdf in trees:
        total += cdf[tree.tree_.apply(X)]
    return total / len(trees)


def _tile_columns(X: ArrayLike) -> np.ndarray:
    """Repeat columns up to `MIN_COLUMNS`: a node tries one threshold per column before becoming a leaf."""
    return np.tile(X, -(-MIN_COLUMNS // np.shape(X)[1]))


def _fit_calibration(ranks: np.ndarray, weights: np.ndarray, customers: np.ndarray) -> np.ndarray:
    """The nominal quantiles whose coverage is `CALIBRATION_QUANTILES`, shrunk toward the identity."""
    if not len(ranks):
        return CALIBRATION_QUANTILES
    credibility = 1 / (1 + priors.COVERAGE_PRIOR_CUSTOMERS / len(np.unique(customers)))
    empirical = compute_weighted_quantile(ranks, weights, CALIBRATION_QUANTILES)
    return credibility * empirical + (1 - credibility) * CALIBRATION_QUANTILES
