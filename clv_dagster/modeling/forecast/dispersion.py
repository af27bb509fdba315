"""How far a surviving customer's revenue strays from its expected path over a window of months."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from clv_dagster.modeling import priors
from clv_dagster.modeling.datasets import Snapshots
from clv_dagster.modeling.forecast.glm import Observations, fit_glm
from clv_dagster.modeling.forecast.inputs import ModelInputs, TrainingData
from clv_dagster.modeling.forecast.paths import Paths
from clv_dagster.modeling.statistics import compute_weighted_quantile

MAX_ROWS, MAX_COVARIATES = 12_000, 48
MAIN_COLUMN_COUNT = 5
MAX_ERROR = 4  # |actual / expected - 1|, where it is averaged
KNOT_QUANTILES = np.array([0.02, 0.1, 0.25, 0.42, 0.58, 0.75, 0.9, 0.98])
TABLE_ROWS = 200


@dataclass(frozen=True)
class DispersionModel:
    """A log-linear model of the error's scale, and empirical quantiles of actual / expected by scale."""

    months: tuple[int, int]  # the window, as a half-open range of months ahead counted from 0
    columns: np.ndarray
    coefficients: np.ndarray
    scores: np.ndarray  # the range of the linear predictor that `quantiles` spans
    quantiles: np.ndarray  # shape (TABLE_ROWS, levels)
    monthly_scale: np.ndarray  # by fitted month ahead, its mean error over that of the window's total

    @classmethod
    def fit(cls, data: TrainingData, paths: Paths, *, months: tuple[int, int], levels: np.ndarray) -> Self:
        """Where history is too short for `months`, an earlier window is fitted and widened."""
        snapshots, revenue = data.snapshots, paths.revenue
        window = _select_observed_window(snapshots, months)
        expected, last = revenue[:, window].sum(axis=1), window.stop - 1
        weights = snapshots.compute_size_weight(expected) * np.nan_to_num(snapshots.survival[:, last])
        rows = np.flatnonzero(weights * paths.scheduled[:, last])  # without those who gave notice
        rows = rows[:: 1 + len(rows) // MAX_ROWS]
        if not len(rows):
            return cls(
                months, rows, np.zeros(0), np.arange(2.0), np.ones((TABLE_ROWS, len(levels))), np.ones(1)
            )
        actual, expected, weights = (
            snapshots.monthly_revenue[rows, : window.stop],
            expected[rows],
            weights[rows],
        )
        ratio = actual[:, window].sum(axis=1) / expected
        error = np.abs(ratio - 1).clip(1e-4, MAX_ERROR)

        design = _build_design(data.inputs, paths, window)[rows]
        columns, coefficients = _fit_scale(design, np.sqrt(error), snapshots.cluster_index[rows])
        scores, quantiles = _tabulate_quantiles(
            design[:, columns] @ coefficients, ratio, weights=weights, levels=levels
        )
        exponent = (sum(months) / (window.start + window.stop)) ** priors.DISPERSION_GROWTH_EXPONENT
        widened = quantiles**exponent
        widened *= quantiles.mean(axis=1, keepdims=True) / widened.mean(axis=1, keepdims=True).clip(1e-9)

        monthly_error = (
            np.abs(actual - revenue[rows, : window.stop]) * (window.stop - window.start) / expected[:, None]
        )
        monthly_scale = weights @ monthly_error.clip(max=MAX_ERROR) / (exponent * weights @ error)
        return cls(months, columns, coefficients, scores, widened, monthly_scale)

    def predict(self, inputs: ModelInputs, paths: Paths, ranks: np.ndarray) -> np.ndarray:
        """Quantiles of actual / expected revenue at the levels of `ranks`. Shape (customers, ranks)."""
        design = _build_design(inputs, paths, slice(*self.months))[:, self.columns]
        position = np.interp(
            np.einsum("np,p->n", design, self.coefficients), self.scores, [0, TABLE_ROWS - 1]
        )
        multiples = self.quantiles[:, ranks][np.rint(position).astype(int)]
        # A notice leaves fewer months in which revenue can stray.
        remaining_share = (paths.scheduled[:, : self.months[1]] > 0).mean(axis=1, keepdims=True)
        return np.asarray(1 + (multiples - 1) * remaining_share)

    def compute_monthly_scale(self, months: int) -> np.ndarray:
        """`monthly_scale` for each of `months`, continued by a power of the lag."""
        lag = np.arange(1, months + 1)
        growth = np.maximum(lag / len(self.monthly_scale), 1) ** priors.DISPERSION_GROWTH_EXPONENT
        return np.asarray(self.monthly_scale.take(lag - 1, mode="clip") * growth)


def _select_observed_window(snapshots: Snapshots, months: tuple[int, int]) -> slice:
    """`months`, or an earlier window. One that spans most of the history rests on a single early cohort."""
    start, stop = months
    if snapshots.fitted_months >= stop and not start:
        return slice(start, stop)
    last = min(stop, int(np.ceil(snapshots.history_months * priors.DISPERSION_HISTORY_SHARE)))
    return slice(min(start, last // 2), last)


def _build_design(inputs: ModelInputs, paths: Paths, window: slice) -> np.ndarray:
    """The `MAIN_COLUMN_COUNT` main columns, then the covariates."""
    signed, revenue, scheduled = (
        each[:, window].sum(axis=1) for each in (paths.signed, paths.revenue, paths.scheduled)
    )
    main = [
        np.ones(len(signed)),
        np.minimum(signed / revenue.clip(1e-9), 1),
        signed > 0.99 * scheduled,
        inputs.regressors.excess_size,
        np.log((revenue + 1e-9) / (scheduled + 1e-9)).clip(-1, 1) / _get_window_scale(window),
    ]
    return np.column_stack([*np.array(main, np.float32), inputs.regressors.covariates])


def _get_window_scale(window: slice) -> float:
    """Growth to the middle of a later window is larger by about this factor, which `fit` allows for apart."""
    return max((window.start + window.stop) / 24, 1)


def _fit_scale(
    design: np.ndarray, response: np.ndarray, cluster: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The main columns and those most correlated with `response`, and their coefficients."""
    strength = np.abs((response - response.mean()) @ design) / (design.std(axis=0) + 1e-3)
    columns = np.union1d(np.arange(MAIN_COLUMN_COUNT), np.argsort(-strength, kind="stable")[:MAX_COVARIATES])
    ones, is_main = np.ones(len(response)), columns < MAIN_COLUMN_COUNT
    observations = Observations(response, ones, ones * np.log(response.mean()), cluster, "log")
    prior_sd = np.where(is_main, 1, priors.DISPERSION_EFFECT_SD)
    return columns, fit_glm(design[:, columns], observations, prior_sd=prior_sd, group=1 - is_main)


def _tabulate_quantiles(
    score: np.ndarray, ratio: np.ndarray, *, weights: np.ndarray, levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Kernel-weighted quantiles of `ratio` at knots of `score`, interpolated to an even grid."""
    knots = np.unique(np.quantile(score, KNOT_QUANTILES).round(6))
    bases = np.eye(len(knots))
    at_knots = [
        _cap_upper_tail(
            compute_weighted_quantile(ratio, weights * (np.interp(score, knots, basis) + 1e-9), levels)
        )
        for basis in bases
    ]
    grid = np.linspace(knots[0], knots[-1] + 1e-6, TABLE_ROWS)
    return grid[[0, -1]], np.column_stack([np.interp(grid, knots, basis) for basis in bases]) @ at_knots


def _cap_upper_tail(quantiles: np.ndarray) -> np.ndarray:
    """Cap the top twentieth as far as a mean near 1 needs, which the ratio has if the forecast is right.

    A tiny account can grow a hundredfold, and a large one must not inherit that.
    """
    caps = quantiles[-(len(quantiles) // 20 + 1) :]
    means = np.minimum(quantiles, caps[:, None]).mean(axis=1)
    return np.asarray(np.minimum(quantiles, np.interp(priors.MAX_MEAN_RATIO, means, caps)))
