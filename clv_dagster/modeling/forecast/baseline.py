"""The baseline path: contracts, the churn hazard and growth given survival, to any horizon."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from clv_dagster.modeling import priors
from clv_dagster.modeling.contracts import ROUNDING_TOLERANCE, ContractPaths
from clv_dagster.modeling.datasets import Snapshots
from clv_dagster.modeling.forecast.growth import GrowthModel
from clv_dagster.modeling.forecast.hazard import HazardModel
from clv_dagster.modeling.forecast.inputs import ModelInputs, TrainingData
from clv_dagster.modeling.forecast.path_regression import Regressors
from clv_dagster.modeling.forecast.paths import Paths
from clv_dagster.modeling.parallel import run_parallel
from clv_dagster.modeling.statistics import compute_weighted_quantile


@dataclass(frozen=True)
class BaselineModel:
    mrr_growth: GrowthModel
    usage_growth: GrowthModel | None
    shortfall_rate: float  # the share of signed MRR that surviving customers fail to pay, per month ahead
    guaranteed_share: float  # the share of signed revenue that nearly all surviving customers pay
    mrr_churn_rate: float  # the share of MRR lost to churn per month

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        snapshots, inputs = data.snapshots, data.inputs
        scheduled, churn_rate = snapshots.contract_paths.scheduled, _estimate_mrr_churn_rate(snapshots)
        run_rate = _schedule_run_rate(inputs, snapshots.contract_paths, churn_rate)
        fit_growth = partial(GrowthModel.fit, snapshots)
        jobs = [partial(fit_growth, inputs.regressors, revenue=snapshots.monthly_mrr, run_rate=run_rate)]
        if snapshots.monthly_usage is not None and inputs.usage_run_rate.any():
            usage = inputs.usage_run_rate[:, None] * (scheduled > 0)
            regressors = _remove_terms(inputs.regressors)
            jobs.append(partial(fit_growth, regressors, revenue=snapshots.monthly_usage, run_rate=usage))
        mrr_growth, *usage_growth = run_parallel(jobs)
        return cls(
            mrr_growth, usage_growth[0] if usage_growth else None, *_estimate_shortfall(snapshots), churn_rate
        )

    def predict(self, inputs: ModelInputs, hazard_model: HazardModel, months: int) -> Paths:
        contract_paths = inputs.contracts.compute_paths(inputs.features["mrr"].to_numpy(), months)
        signed, scheduled = contract_paths
        hazard = hazard_model.predict(inputs.regressors, months)
        # A customer has ended once nothing is scheduled in any later month.
        has_not_ended = np.logical_or.accumulate(scheduled[:, ::-1] > 0, axis=1)[:, ::-1]
        floor = signed * np.exp(-self.shortfall_rate * np.arange(1, months + 1))
        mrr = _schedule_run_rate(inputs, contract_paths, self.mrr_churn_rate)
        mrr *= self.mrr_growth.predict(inputs.regressors, months)
        usage = inputs.usage_run_rate[:, None] * (scheduled > 0)
        if self.usage_growth:
            usage *= self.usage_growth.predict(_remove_terms(inputs.regressors), months)
        return Paths(
            hazard=hazard,
            survival=np.cumprod(1 - hazard, axis=1) * has_not_ended,
            signed=signed,
            scheduled=scheduled,
            floor=floor,
            mrr=np.maximum(mrr, floor),
            usage=usage,
        )


def _schedule_run_rate(inputs: ModelInputs, paths: ContractPaths, mrr_churn_rate: float) -> np.ndarray:
    """The run rate, moved by signed changes and notices, less the expected loss of shorter contracts."""
    run_rate = (
        paths.scheduled * (inputs.features["baseline_mrr"] / inputs.features["mrr"]).to_numpy()[:, None]
    )
    rows, retention = inputs.contracts.compute_line_retention(paths, mrr_churn_rate)
    run_rate[rows] *= retention
    return np.asarray(run_rate)


def _remove_terms(regressors: Regressors) -> Regressors:
    """The regressors of month-to-month customers. No term fixes usage charges."""
    ones = np.ones_like(regressors.timeline.term_months)
    return replace(
        regressors, timeline=regressors.timeline._replace(term_months=ones, months_to_renewal=ones)
    )


def _estimate_mrr_churn_rate(snapshots: Snapshots) -> float:
    if snapshots.assumed_churn:
        return float(-np.log1p(-snapshots.assumed_churn) / 12)
    weights = snapshots.compute_size_weight(snapshots.features["mrr"].to_numpy())
    return float(np.average(1 - snapshots.survival[:, 0], weights=weights))


def _estimate_shortfall(snapshots: Snapshots) -> tuple[float, float]:
    """`shortfall_rate` and `guaranteed_share`, from surviving customers' signed months."""
    rows = np.flatnonzero(snapshots.contracts.signed_steps.count_nonzero(axis=1))
    signed, survival = snapshots.contract_paths.signed[rows], np.nan_to_num(snapshots.survival[rows])
    shortfall = np.nan_to_num(signed - snapshots.monthly_mrr[rows])
    shortfall *= survival * (shortfall > ROUNDING_TOLERANCE * signed)
    if not shortfall.any():
        return 0.0, 1.0
    signed, weights = signed * survival, snapshots.sample_weight[rows]
    rate = weights @ shortfall.sum(axis=1) / (weights @ signed @ np.arange(1, signed.shape[1] + 1))
    lost_share = shortfall.sum(axis=1) / signed.sum(axis=1).clip(1e-9)
    worst = compute_weighted_quantile(
        lost_share, weights * np.count_nonzero(signed, axis=1), priors.GUARANTEE_QUANTILE
    )
    return float(rate), float(1 - worst)
