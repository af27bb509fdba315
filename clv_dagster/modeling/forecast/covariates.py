"""Customer features as standardized covariates for the hazard, growth and dispersion regressions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from clv_dagster.modeling import priors
from clv_dagster.modeling.datasets import Snapshots
from clv_dagster.modeling.preprocessing import FeatureEncoder

# The timeline already holds these, month by month.
EXCLUDED_FEATURES = [
    "tenure_months",
    "calendar_month",
    "months_to_anniversary",
    "license_months_to_renewal",
    "contract_months_to_renewal",
]
STATIC_PREFIXES = (
    "firmographics:",
    "license:",
    "license_term_months",
    "contract_term_months",
    "first_product",
    "tenure_is_lower_bound",
    "baseline_mrr",
)
MAX_ROWS = 6_000
WINSORIZED_FRACTION = 0.01  # of each tail


@dataclass(frozen=True)
class CovariateEncoder:
    """Encoded features, winsorized and standardized, then absolute values and missing-value indicators."""

    encoder: FeatureEncoder
    bounds: np.ndarray  # shape (2, encoded columns)
    mean: np.ndarray
    scale: np.ndarray
    is_continuous: np.ndarray
    has_missing: np.ndarray
    large_mrr: float
    center: np.ndarray  # of the expanded columns

    @classmethod
    def fit(cls, snapshots: Snapshots, features: pd.DataFrame) -> Self:
        rows = np.linspace(0, len(snapshots) - 1, min(len(snapshots), MAX_ROWS)).astype(int)
        features = features.iloc[rows].drop(columns=EXCLUDED_FEATURES, errors="ignore")
        ratio = np.nanmean(snapshots.monthly_mrr[rows, :12], axis=1) / features["mrr"].to_numpy()
        encoder = FeatureEncoder().fit(
            features.drop(columns="mrr"), ratio.clip(max=2), snapshots.customer_index[rows]
        )
        encoded = encoder.transform(features)
        ordered, count = np.sort(encoded, axis=0), np.isfinite(encoded).sum(axis=0)
        is_continuous = (np.diff(ordered, axis=0) > 0).sum(axis=0) > 1
        trimmed = (WINSORIZED_FRACTION * count * is_continuous).astype(int)
        bounds = np.nan_to_num(np.take_along_axis(ordered, np.array([trimmed, count - 1 - trimmed]), axis=0))
        winsorized = np.ma.masked_invalid(encoded.clip(*bounds))
        # A rare category keeps a large scale, so that its few customers cannot receive an extreme effect.
        scale = np.where(is_continuous, winsorized.std(axis=0).filled(1), (bounds[1] - bounds[0]) / 2)
        uncentered = cls(
            encoder=encoder,
            bounds=bounds,
            mean=winsorized.mean(axis=0).filled(0).astype(np.float32),
            scale=np.where(bounds[1] > bounds[0], scale, np.inf).astype(np.float32),
            is_continuous=is_continuous,
            has_missing=count < len(encoded),
            large_mrr=float(features["baseline_mrr"].quantile(priors.LARGE_ACCOUNT_QUANTILE)),
            center=np.zeros(1, np.float32),
        )
        return replace(uncentered, center=uncentered.transform(features).mean(axis=0))

    @property
    def feature_names(self) -> np.ndarray:
        """The feature behind each covariate."""
        names = np.array([name for name, _ in self.encoder.columns_])
        return np.concatenate([names, names[self.is_continuous], names[self.has_missing]])

    def transform(self, features: pd.DataFrame) -> np.ndarray:
        encoded = self.encoder.transform(features)
        is_missing = np.isnan(encoded)
        standardized = np.where(is_missing, 0, (encoded.clip(*self.bounds) - self.mean) / self.scale).clip(
            -4, 4
        )
        parts = [standardized, np.abs(standardized[:, self.is_continuous]), is_missing[:, self.has_missing]]
        return np.asarray(np.hstack(parts, dtype=np.float32) - self.center)

    def compute_excess_size(self, features: pd.DataFrame) -> np.ndarray:
        return np.asarray(
            np.log(features["baseline_mrr"].to_numpy() / self.large_mrr).clip(0, priors.MAX_EXCESS_SIZE)
        )

    @property
    def is_static(self) -> np.ndarray:
        return np.array([name.startswith(STATIC_PREFIXES) for name in self.feature_names])
