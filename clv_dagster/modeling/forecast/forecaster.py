"""The fitted stages together: customer states in, monthly paths and their values out."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from clv_dagster.modeling.datasets import CustomerStates, Horizons, Snapshots
from clv_dagster.modeling.forecast.baseline import BaselineModel
from clv_dagster.modeling.forecast.churn import ChurnModel
from clv_dagster.modeling.forecast.fallback import Fallback
from clv_dagster.modeling.forecast.inputs import ModelInputs, Preprocessor, TrainingData
from clv_dagster.modeling.forecast.intervals import PathSample, QuantileModel
from clv_dagster.modeling.forecast.long_horizon import HorizonMapper
from clv_dagster.modeling.forecast.paths import Paths
from clv_dagster.modeling.forecast.segmentation import SegmentEnsemble
from clv_dagster.modeling.forecast.short_horizon import ShortHorizonModel
from clv_dagster.modeling.forecast.splits import rank_residual_drivers
from clv_dagster.modeling.forecast.targets import Residuals
from clv_dagster.settings import Settings

MIN_PATH_MONTHS = 13  # churn and renewals are reported a year ahead even when T is shorter


@dataclass(frozen=True)
class Forecaster:
    """The stages in the order in which they are fitted and applied."""

    preprocessor: Preprocessor
    churn_model: ChurnModel
    baseline_model: BaselineModel
    short_horizon_model: ShortHorizonModel
    segment_ensemble: SegmentEnsemble
    horizon_mapper: HorizonMapper
    quantile_model: QuantileModel
    fallback: Fallback | None = None

    @classmethod
    def fit(
        cls, snapshots: Snapshots, horizons: Horizons, settings: Settings, *, is_tuned: bool = True
    ) -> Self:
        """Every stage in turn, as the asset graph does one asset at a time.

        Unless `is_tuned`, neither hyperparameters nor a segment split are searched for.
        """
        preprocessor = Preprocessor.fit(snapshots, horizons)
        data = preprocessor.build_training_data(snapshots)
        churn, baseline = ChurnModel.fit(data), BaselineModel.fit(data)
        data = data.thinned
        stages = fit_later_stages(
            data, predict_training_paths(data, churn, baseline), settings, is_tuned=is_tuned
        )
        return cls(preprocessor, churn, baseline, *stages)

    @property
    def horizons(self) -> Horizons:
        return self.preprocessor.horizons

    def predict(self, customers: CustomerStates) -> "Forecast":
        inputs, months = (
            self.preprocessor.transform(customers),
            max(self.horizons.long_months, MIN_PATH_MONTHS),
        )
        paths = self.baseline_model.predict(inputs, self.churn_model.hazard, months)
        correction = self.segment_ensemble.predict_correction(self.short_horizon_model, inputs.features)
        paths = self.short_horizon_model.correct_paths(paths, correction)
        paths = self.horizon_mapper.correct_paths(paths, inputs.features, correction)
        if self.fallback:
            paths = self.fallback.correct_paths(paths, customers)
        return Forecast(self, inputs, paths, customers.features["margin"].to_numpy(float))

    def compute_hazard_effects(self, customers: CustomerStates) -> pd.DataFrame:
        """Each feature's effect on a customer's log-odds of churn within a year, against the average."""
        effects = self.churn_model.hazard.compute_effects(
            self.preprocessor.transform(customers).regressors, MIN_PATH_MONTHS
        )
        table = pd.DataFrame(effects, index=customers.features.index)
        return table.T.groupby(self.preprocessor.covariates.feature_names).sum().T


@dataclass(frozen=True)
class Forecast:
    """The distribution over monthly paths of some customers, from which every published figure is read."""

    forecaster: Forecaster
    inputs: ModelInputs
    paths: Paths
    margin: np.ndarray

    @property
    def monthly_values(self) -> np.ndarray:
        """Undiscounted expected revenue times margin, of shape (customers, months ahead)."""
        return np.asarray(self.margin[:, None] * self.paths.expected_revenue)

    def predict_active(self) -> np.ndarray:
        return self.forecaster.churn_model.predict_active(self.inputs, self.paths.scheduled)

    def sample_paths(self) -> PathSample:
        forecaster = self.forecaster
        return forecaster.quantile_model.sample_paths(self.inputs, self.paths, forecaster.baseline_model)


def fit_later_stages(
    data: TrainingData, paths: Paths, settings: Settings, *, is_tuned: bool
) -> tuple[ShortHorizonModel, SegmentEnsemble, HorizonMapper, QuantileModel]:
    """The stages that learn from the errors of the baseline `paths` of `data`."""
    residuals = Residuals.from_paths(data, paths)
    model = ShortHorizonModel(settings.families, settings.trials if is_tuned else 1, settings.seed).fit(
        residuals
    )
    targets = residuals.build_targets(model.profile_)
    drivers = rank_residual_drivers(model, targets) if is_tuned else None
    ensemble = SegmentEnsemble(settings.split if is_tuned else None).fit(model, targets, drivers)
    correction = ensemble.out_of_fold_corrections_
    paths = model.correct_paths(paths, correction)
    mapper = HorizonMapper(data.horizons).fit(Residuals.from_paths(data, paths), correction)
    paths = mapper.correct_paths(paths, data.inputs.features, correction)
    return model, ensemble, mapper, QuantileModel.fit(data, paths, model.period_effect_sd_)


def predict_training_paths(data: TrainingData, churn: ChurnModel, baseline: BaselineModel) -> Paths:
    """The baseline paths of the training rows, over the months that any of them observed."""
    return baseline.predict(data.inputs, churn.hazard, data.snapshots.monthly_mrr.shape[1])
