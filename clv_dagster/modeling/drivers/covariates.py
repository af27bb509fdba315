"""Selection and standardization of interpretable covariates for the linear models."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd
from scipy.special import ndtri

from clv_dagster.errors import UserError
from clv_dagster.modeling import priors
from clv_dagster.modeling.preprocessing import ATTRIBUTE_PREFIXES

CORE_FEATURES = (
    "mrr",
    "tenure_months",
    "mrr_against_mean_last_12m",
    "mrr_volatility_last_12m",
    "product_count",
)


@dataclass(frozen=True, kw_only=True)
class Covariate:
    """A design column: the indicator of `category`, or else a clipped, standardized number."""

    feature: str
    category: str | None = None
    is_logged: bool = False
    lower_bound: float = -np.inf
    upper_bound: float = np.inf
    mean: float = 0.0
    standard_deviation: float = 1.0

    @property
    def label(self) -> str:
        words = self.feature.replace("firmographics:", "account ").replace("_", " ").replace(":", " ").split()
        name = " ".join("MRR" if word == "mrr" else word for word in words)
        return name + " (log)" * self.is_logged if self.category is None else f"{name} = {self.category}"

    def transform(self, features: pd.DataFrame) -> np.ndarray:
        """The column's values. A missing number is imputed with the mean."""
        if self.category is not None:
            return (features[self.feature] == self.category).to_numpy(float, na_value=0)
        values = (
            features[self.feature].to_numpy(float, na_value=np.nan).clip(self.lower_bound, self.upper_bound)
        )
        return np.nan_to_num(
            ((np.log(values) if self.is_logged else values) - self.mean) / self.standard_deviation
        )


def build_design_matrix(covariates: list[Covariate], features: pd.DataFrame) -> np.ndarray:
    """An array of shape (rows, len(covariates))."""
    columns = [covariate.transform(features) for covariate in covariates]
    return np.reshape(columns, (len(covariates), len(features))).T


def derive_covariates(values: pd.Series) -> list[Covariate]:
    """Empty for a nearly constant feature. The most frequent category is the reference."""
    feature, counts = str(values.name), values.replace([np.inf, -np.inf], np.nan).value_counts()
    if counts.sum() - counts.iloc[:1].sum() < priors.MIN_TAIL_ROWS:
        return []
    if not pd.api.types.is_numeric_dtype(values):
        counts = counts.sort_index().sort_values(ascending=False, kind="stable")
        counts = counts.iloc[1 : 1 + priors.MAX_COVARIATE_CATEGORIES]
        return [
            Covariate(feature=feature, category=each)
            for each in counts.index[counts >= 2 * priors.MIN_TAIL_ROWS]
        ]
    finite = values[np.isfinite(values)].astype(float)
    is_logged = bool(feature == "mrr" or (finite.min() >= 0 and len(counts) > 10 and finite.skew() > 2))
    # Clipping prevents extrapolation. A logged feature has no upper bound, so large accounts still rank.
    lower, upper = (finite[finite > 0].min() / 2, np.inf) if is_logged else (finite.min(), finite.max())
    scaled = np.log(finite.clip(lower)) if is_logged else finite
    return [
        Covariate(
            feature=feature,
            is_logged=is_logged,
            lower_bound=float(lower),
            upper_bound=float(upper),
            mean=float(scaled.mean()),
            standard_deviation=float(scaled.std()),
        )
    ]


def list_interpretable_features(features: Iterable[str]) -> list[str]:
    return [
        name
        for name in features
        if name in (*CORE_FEATURES, "license_term_months")
        or name.startswith(ATTRIBUTE_PREFIXES)
        or (name.startswith("usage:") and name.endswith((":per_mrr", ":growth_last_3m")))
    ]


def select_covariates(features: pd.DataFrame, y: np.ndarray) -> list[Covariate]:
    """`CORE_FEATURES`, then covariates that pass a Bonferroni-corrected rank score test, then the rest.

    The rest keep their column order: ranking insignificant covariates would bias their estimates.
    """
    core = [each for name in CORE_FEATURES if name in features for each in derive_covariates(features[name])]
    others = [
        each for name in features if name not in CORE_FEATURES for each in derive_covariates(features[name])
    ]
    controls = np.column_stack([np.ones(len(y)), build_design_matrix(core, features)])

    def partial_out_controls(columns: np.ndarray) -> np.ndarray:
        return columns - controls @ np.linalg.lstsq(controls, columns)[0]

    residuals = partial_out_controls(y)
    is_above = residuals[:, None] > np.quantile(residuals, [0.1, 0.5, 0.9])
    rank_scores = partial_out_controls(is_above.astype(float))
    X = partial_out_controls(build_design_matrix(others, features))
    z_scores = np.abs(X.T @ rank_scores) / np.sqrt(X.T**2 @ rank_scores**2 + 1e-6)
    significant_z = np.where(z_scores > -ndtri(0.025 / max(z_scores.size, 1)), z_scores, 0).max(axis=1)
    ranked = core + [others[index] for index in np.argsort(-significant_z, kind="stable")]
    return ranked[: np.clip(len(y) // priors.ROWS_PER_COVARIATE, 1, priors.MAX_COVARIATES)]


def resolve_feature_names(names: Iterable[str], features: list[str]) -> list[str]:
    """The features that the `drivers` setting names. A user's column may be named without its prefix."""
    resolved = []
    for name in names:
        spellings = (name, f"firmographics:{name}", f"license:{name}", f"usage:{name}:level", f"usage:{name}")
        if not (matches := [spelling for spelling in spellings if spelling in features]):
            suggestions = dict.fromkeys(
                [*get_close_matches(name, features), *list_interpretable_features(features)[:20]]
            )
            raise UserError(
                f"The setting 'drivers' names {name!r}, which is not a feature. "
                f"Remove it, or use a name such as {', '.join(map(repr, suggestions))}."
            )
        resolved.append(matches[0])
    return list(dict.fromkeys(resolved))
