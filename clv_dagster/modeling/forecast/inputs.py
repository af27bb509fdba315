"""From customer states to the inputs that every stage of the forecast shares."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from clv_dagster.modeling import priors
from clv_dagster.modeling.contracts import Contracts
from clv_dagster.modeling.datasets import CustomerStates, Horizons, Snapshots
from clv_dagster.modeling.forecast.covariates import CovariateEncoder
from clv_dagster.modeling.forecast.one_off_events import OneOffEvents
from clv_dagster.modeling.forecast.path_regression import Regressors
from clv_dagster.modeling.forecast.run_rate import MRR_FEATURES, USAGE_FEATURES, RunRate
from clv_dagster.modeling.forecast.timeline import Timeline


@dataclass(frozen=True)
class ModelInputs:
    features: (
        pd.DataFrame
    )  # relative features: `baseline_mrr` is the run rate, and amounts are multiples of it
    contracts: Contracts
    regressors: Regressors
    usage_run_rate: np.ndarray


@dataclass(frozen=True)
class TrainingData:
    """Snapshots without one-off events, and their inputs."""

    snapshots: Snapshots
    inputs: ModelInputs
    horizons: Horizons

    @cached_property
    def thinned(self) -> Self:
        """Every second or third snapshot month, where customers have many. Their T′ labels mostly overlap."""
        snapshots, inputs = self.snapshots, self.inputs
        rows_per_customer = len(snapshots) / len(np.unique(snapshots.customer_index))
        stride = int(np.clip(min(rows_per_customer / 3, len(snapshots) / priors.MIN_THINNED_ROWS), 1, 3))
        rows = np.flatnonzero(snapshots.observed_month_count % stride == 0)
        if stride == 1 or not len(rows):
            return self
        regressors = replace(
            inputs.regressors,
            covariates=inputs.regressors.covariates[rows],
            excess_size=inputs.regressors.excess_size[rows],
            timeline=inputs.regressors.timeline.select_cells(rows, np.ones(len(rows), int)),
        )
        thinned = snapshots.select_rows(rows)
        inputs = ModelInputs(
            inputs.features.iloc[rows], thinned.contracts, regressors, inputs.usage_run_rate[rows]
        )
        return replace(self, snapshots=thinned, inputs=inputs)


@dataclass(frozen=True)
class Preprocessor:
    horizons: Horizons
    events: OneOffEvents
    run_rate: RunRate
    covariates: CovariateEncoder

    @classmethod
    def fit(cls, snapshots: Snapshots, horizons: Horizons) -> Self:
        events = OneOffEvents.detect_events(snapshots)
        snapshots = _remove_events(snapshots, events)
        run_rate = RunRate.fit(snapshots, horizons.short_months)
        return cls(
            horizons,
            events,
            run_rate,
            CovariateEncoder.fit(snapshots, _compute_relative_features(snapshots, run_rate)),
        )

    def transform(self, customers: CustomerStates) -> ModelInputs:
        features = _compute_relative_features(customers, self.run_rate)
        timeline = Timeline.from_features(features, customers.contracts)
        regressors = Regressors(
            self.covariates.transform(features),
            self.covariates.is_static,
            timeline,
            self.covariates.compute_excess_size(features),
        )
        return ModelInputs(
            features, customers.contracts, regressors, self.run_rate.compute_usage(customers.features)
        )

    def build_training_data(self, snapshots: Snapshots) -> TrainingData:
        """`snapshots` must be those that this was fitted to."""
        snapshots = _remove_events(snapshots, self.events)
        return TrainingData(snapshots, self.transform(snapshots), self.horizons)


def _remove_events(snapshots: Snapshots, events: OneOffEvents) -> Snapshots:
    """Without the rows that a mass exit leaves with no outcome."""
    adjusted = events.remove_effects(snapshots)
    is_observed = np.isfinite(adjusted.monthly_mrr[:, 0])
    return adjusted if is_observed.all() else adjusted.select_rows(is_observed)


def _compute_relative_features(customers: CustomerStates, run_rate: RunRate) -> pd.DataFrame:
    features, contracts = customers.features, customers.contracts
    baseline_mrr = run_rate.compute_mrr(features, contracts.has_term)
    multiples = features[MRR_FEATURES + USAGE_FEATURES].div(baseline_mrr, axis=0).add_suffix("_multiple")
    others = features.drop(columns=["margin", *MRR_FEATURES[1:], *USAGE_FEATURES])
    return pd.concat([others, multiples.round(9)], axis=1).assign(
        baseline_mrr=baseline_mrr,
        contract_term_months=contracts.term_months,
        contract_months_to_renewal=contracts.months_to_renewal,
        contract_signed_change=(contracts.scheduled_steps.sum(axis=1) / features["mrr"].to_numpy())
        .clip(-1, 1)
        .round(6),
    )
