"""The distribution over paths: a lifetime drawn from the hazard, and a multiple of revenue given survival.

Every customer gets the same quasi-random draws, and each draw is a whole path. So quantiles involve no
simulation noise between runs, and a higher discount rate cannot raise one.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.special import ndtri

from clv_dagster.modeling import priors
from clv_dagster.modeling.contracts import ContractPaths
from clv_dagster.modeling.forecast.baseline import BaselineModel
from clv_dagster.modeling.forecast.churn import estimate_family_correlation
from clv_dagster.modeling.forecast.dispersion import DispersionModel
from clv_dagster.modeling.forecast.inputs import ModelInputs, TrainingData
from clv_dagster.modeling.forecast.paths import Paths
from clv_dagster.modeling.parallel import run_parallel

DRAW_COUNT = 200
MIDPOINTS = (np.arange(DRAW_COUNT) + 0.5) / DRAW_COUNT
# A Kronecker lattice: draw j has the j-th longest lifetime, and these ranks in the other dimensions.
GROWTH_RANKS, SYSTEMATIC_RANKS, FAMILY_RANKS, LINE_RANKS = (
    np.argsort(np.argsort(np.arange(1, DRAW_COUNT + 1) * step % 1))
    for step in ((5**0.5 - 1) / 2, 2**0.5, 3**0.5, 7**0.5)
)


def compute_systematic_error_sd(months: np.ndarray | int) -> np.ndarray:
    """The relative error of a total over `months` from future changes of prices and the economy."""
    return np.asarray(
        priors.SYSTEMATIC_ERROR_SD * (np.asarray(months) / 12) ** priors.SYSTEMATIC_ERROR_EXPONENT
    )


def _draw_line_losses(retention: np.ndarray) -> np.ndarray:
    """By row and draw, the months before unsigned lines are lost over their mean. `retention` is by month."""
    kept = np.zeros((len(retention), DRAW_COUNT))
    for column in retention.T:
        kept += MIDPOINTS[LINE_RANKS] < column[:, None]
    return np.asarray(kept / kept.mean(axis=1, keepdims=True).clip(1e-9))


@dataclass(frozen=True)
class Draws:
    """Equally likely totals, of shape (rows, DRAW_COUNT), before the error that all customers share."""

    guaranteed: np.ndarray
    undecided: np.ndarray

    def compute_quantiles(self, levels: list[float], systematic_sd: float) -> np.ndarray:
        """Shape (rows, levels)."""
        shock = np.exp(systematic_sd * ndtri(MIDPOINTS[SYSTEMATIC_RANKS]) - systematic_sd**2 / 2)
        ordered = np.sort(self.guaranteed + self.undecided * shock, axis=1)
        # The mean of the two draws beside each level.
        upper = np.rint(np.array(levels) * DRAW_COUNT).astype(int)
        return np.asarray((ordered[:, upper - 1] + ordered[:, upper]) / 2)

    @property
    def standard_deviation(self) -> np.ndarray:
        return np.asarray((self.guaranteed + self.undecided).std(axis=1))


@dataclass(frozen=True)
class PathSample:
    """`DRAW_COUNT` paths for each customer."""

    paths: Paths
    guaranteed: np.ndarray  # (customers, months): the revenue that a surviving customer is sure to pay
    lifetime: np.ndarray  # (customers, draws): months survived
    multipliers: list[tuple[slice, np.ndarray]]  # for each window of months, (customers, draws)

    def compute_totals(self, month_weights: np.ndarray) -> Draws:
        """Each path's weighted sum over the first `len(month_weights)` months."""
        row_count, months = len(self.lifetime), len(month_weights)
        index = np.minimum(self.lifetime, months) + (months + 1) * np.arange(row_count)[:, None]

        def sum_until_churn(amounts: np.ndarray, window: slice) -> np.ndarray:
            weights = np.zeros(months)
            weights[window] = month_weights[window]
            cumulative = np.zeros((row_count, months + 1))
            np.cumsum(amounts[:, :months] * weights, axis=1, out=cumulative[:, 1:])
            return cumulative.take(index)

        revenue = self.paths.revenue
        total = sum(
            multiplier * sum_until_churn(revenue, window)
            for window, multiplier in self.multipliers
            if window.start < months
        )
        guaranteed = sum_until_churn(self.guaranteed, slice(None))
        return Draws(guaranteed, np.maximum(total - guaranteed, 0))


@dataclass(frozen=True)
class QuantileModel:
    windows: list[DispersionModel]  # for the months within T′, and those after it
    family_correlation: float
    fitted_months: int
    period_effect_ratio: float  # the portfolio's past variation over the prior systematic error

    @classmethod
    def fit(cls, data: TrainingData, paths: Paths, period_effect_sd: float) -> Self:
        """`paths` are the out-of-fold forecasts of the training rows."""
        short, long = data.horizons.short_months, data.horizons.long_months
        bounds = [(0, short), (short, long)][: 1 + (long > short)]
        windows = run_parallel(
            [partial(DispersionModel.fit, data, paths, months=each, levels=MIDPOINTS) for each in bounds]
        )
        ratio = period_effect_sd / float(compute_systematic_error_sd(short))
        return cls(windows, estimate_family_correlation(data, paths), data.snapshots.fitted_months, ratio)

    def sample_paths(self, inputs: ModelInputs, paths: Paths, baseline: BaselineModel) -> PathSample:
        # Draw j survives month t if its uniform number, MIDPOINTS[j], is below the survival probability.
        surviving_draws = np.searchsorted(MIDPOINTS, paths.survival)
        offsets = (DRAW_COUNT + 1) * np.arange(len(surviving_draws))[:, None]
        counts = np.bincount((surviving_draws + offsets).ravel(), minlength=offsets.size * (DRAW_COUNT + 1))
        lifetime = paths.survival.shape[1] - counts.reshape(-1, DRAW_COUNT + 1)[:, :-1].cumsum(axis=1)
        multipliers = [
            (slice(*window.months), window.predict(inputs, paths, GROWTH_RANKS)) for window in self.windows
        ]
        rows, retention = inputs.contracts.compute_line_retention(
            ContractPaths(paths.signed, paths.scheduled), baseline.mrr_churn_rate
        )
        for window, multiplier in multipliers:
            multiplier[rows] *= _draw_line_losses(retention[:, window])
        return PathSample(paths, baseline.guaranteed_share * paths.signed, lifetime, multipliers)

    def compute_systematic_sd(self, months: np.ndarray | int) -> np.ndarray:
        """The shared relative error of undecided revenue over `months` that `windows` do not include yet."""
        extrapolated = np.maximum(np.asarray(months) - self.fitted_months, 0)
        unobserved_share = np.sqrt(max(1 - self.period_effect_ratio**2, 0))
        trend_error = priors.EXTRAPOLATION_SD * extrapolated**2 / (2 * np.asarray(months))
        return np.asarray(np.hypot(unobserved_share * compute_systematic_error_sd(months), trend_error))

    def compute_monthly_systematic_sd(self, months: int) -> np.ndarray:
        """The whole shared error of single months, scaled so that their mean is the error of their total."""
        lag = np.arange(1, months + 1)
        extrapolation = priors.EXTRAPOLATION_SD * np.maximum(lag - self.fitted_months, 0)
        drift = np.diff(lag * compute_systematic_error_sd(lag), prepend=0)
        return np.asarray(np.hypot(max(self.period_effect_ratio, 1) * drift, extrapolation))

    def draw_member_orders(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """A permutation of the draws per customer. Those in which a family moves together stay fixed."""
        order = np.tile(np.arange(DRAW_COUNT), (count, 1))
        is_independent = MIDPOINTS[FAMILY_RANKS] > self.family_correlation
        order[:, is_independent] = rng.permuted(order[:, is_independent], axis=1)
        return order
