"""The segment ensemble (SaaS paper): a side of one split gets its own model if that lowers the error."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from clv_dagster.errors import UserError
from clv_dagster.modeling import priors
from clv_dagster.modeling.cross_validation import cross_fit_estimator
from clv_dagster.modeling.estimators import Estimator
from clv_dagster.modeling.forecast.short_horizon import ShortHorizonModel
from clv_dagster.modeling.forecast.splits import Split, generate_splits, parse_split
from clv_dagster.modeling.forecast.targets import RegressionTargets
from clv_dagster.modeling.statistics import estimate_mean

CANDIDATE_COUNTS = {"t_residual": 3, "t_spread": 2}  # variables to try, by the statistic that ranks them
MIN_CANDIDATE_T_STATISTIC = 2


@dataclass(frozen=True, kw_only=True)
class SegmentModel:
    """The model of the rows on one side of a split."""

    is_match: bool  # whether its rows meet the split's condition
    family: str
    estimator: Estimator
    out_of_fold_predictions: np.ndarray
    gain: float  # the fraction of all rows' out-of-fold squared error that it removes
    t_statistic: float

    @property
    def is_significant(self) -> bool:
        return self.t_statistic > priors.MIN_SEGMENT_T_STATISTIC and self.gain > priors.MIN_SEGMENT_GAIN


@dataclass
class SegmentEnsemble(BaseEstimator):
    """Uses `split`, in the syntax of the setting, or else searches for one.

    Fitted attributes:
        split_: None if no split has a significant gain.
        segment_models_: a side without one keeps the T′ model.
        out_of_fold_corrections_: each training row's predicted correction.
    """

    split: str | None = None

    def fit(
        self, model: ShortHorizonModel, targets: RegressionTargets, residual_drivers: pd.DataFrame | None
    ) -> Self:
        """Without `residual_drivers`, no split is searched for."""
        search = _SplitSearch(model, targets)
        self.split_: Split | None
        if self.split:
            self.split_ = parse_split(self.split, targets.features)
            if np.ptp(self.split_.compute_mask(targets.features).astype(int)) == 0:
                raise UserError(
                    f"The setting split = {self.split!r} leaves every past customer on one side. "
                    "Choose a value that divides them; text must match exactly."
                )
            self.segment_models_ = search.fit_segments(self.split_, model.families)
        else:
            self.split_, self.segment_models_ = search.select_split(
                [] if residual_drivers is None else _list_candidates(residual_drivers, targets.features)
            )
        centered_ratio = model.out_of_fold_predictions
        for segment in self.segment_models_:
            centered_ratio[self._select_rows(segment, targets.features)] = segment.out_of_fold_predictions
        self.shrinkage_factor_, self.intercept_ = targets.calibrate_predictions(
            centered_ratio, len(model.profile_)
        )
        self.out_of_fold_corrections_ = self.intercept_ + self.shrinkage_factor_ * centered_ratio
        return self

    def predict_correction(self, model: ShortHorizonModel, relative_features: pd.DataFrame) -> np.ndarray:
        """The relative correction to the baseline's undecided T′ revenue."""
        if not self.shrinkage_factor_:
            return np.full(len(relative_features), self.intercept_)
        X = model.encoder_.transform(relative_features)
        centered_ratio = model.predict_centered_ratio(X)
        for segment in self.segment_models_:
            if (rows := self._select_rows(segment, relative_features)).any():
                centered_ratio[rows] = segment.estimator.predict(X[rows])
        return np.asarray(self.intercept_ + self.shrinkage_factor_ * centered_ratio)

    def label_segments(self, relative_features: pd.DataFrame) -> np.ndarray:
        if self.split_ is None:
            return np.full(len(relative_features), "all")
        labels = self.split_.format_label(True), self.split_.format_label(False)
        return np.where(self.split_.compute_mask(relative_features), *labels)

    def _select_rows(self, segment: SegmentModel, relative_features: pd.DataFrame) -> np.ndarray:
        assert self.split_ is not None
        return np.asarray(self.split_.compute_mask(relative_features) == segment.is_match)


def _list_candidates(residual_drivers: pd.DataFrame, features: pd.DataFrame) -> list[Split]:
    """The best split of each of the variables with the largest t statistics."""
    labels: list[str] = []
    for statistic, count in CANDIDATE_COUNTS.items():
        ranked = residual_drivers.sort_values(statistic, key=abs, ascending=False, kind="stable")
        ranked = ranked[ranked[statistic].abs() > MIN_CANDIDATE_T_STATISTIC]
        labels += list(ranked.drop_duplicates("variable")["segment"][:count])
    return [split for split in generate_splits(features) if split.format_label() in labels]


class _SplitSearch:
    """Compares with the best unsplit model, so that a better family is not taken for a segment."""

    def __init__(self, model: ShortHorizonModel, targets: RegressionTargets) -> None:
        self.model, self.features, self.data = model, targets.features, model.build_training_set(targets)
        unsplit = [model.out_of_fold_predictions, *model.family_predictions_.T]
        self.unsplit_errors = min(
            ((self.data.y - each) ** 2 for each in unsplit), key=self.data.sample_weight.dot
        )

    def select_split(self, candidates: list[Split]) -> tuple[Split | None, list[SegmentModel]]:
        """The candidate with the largest significant gain, if any, and its significant segment models."""
        # The first family, by default a tree model, already represents segments, so the others screen.
        families = self.model.families[1:] or self.model.families
        gains = {
            split: sum(
                segment.gain for segment in self.fit_segments(split, families) if segment.is_significant
            )
            for split in candidates
        }
        if not any(gains.values()):
            return None, []
        best = max(gains, key=gains.__getitem__)
        segments = [each for each in self.fit_segments(best, self.model.families) if each.is_significant]
        return best if segments else None, segments

    def fit_segments(self, split: Split, families: Sequence[str]) -> list[SegmentModel]:
        """The model with the largest gain on each side of `split`."""
        mask = split.compute_mask(self.features)
        return [
            max(
                (self._fit_segment(mask, is_match, family) for family in families), key=lambda each: each.gain
            )
            for is_match in (True, False)
        ]

    def _fit_segment(self, mask: np.ndarray, is_match: bool, family: str) -> SegmentModel:
        data = self.data.select_rows(mask == is_match)
        estimator, predictions = cross_fit_estimator(data, family, self.model.parameters_[family])
        reductions = self.unsplit_errors[mask == is_match] - (data.y - predictions) ** 2
        reduction = estimate_mean(reductions, weights=data.sample_weight, clusters=data.customer_index)
        # Errors below a thousandth of value are rounding, so they are added to the total.
        total_error = self.data.sample_weight @ (self.unsplit_errors + 1e-6)
        return SegmentModel(
            is_match=is_match,
            family=family,
            estimator=estimator,
            out_of_fold_predictions=predictions,
            gain=float(reduction.value * data.sample_weight.sum() / total_error),
            t_statistic=reduction.value / max(reduction.standard_error, 1e-12),
        )
