"""Feature drift between the training month and the as-of month, by a Kolmogorov-Smirnov distance."""

import numpy as np
import pandas as pd

from clv_dagster.modeling import priors

DECILES = np.arange(1, 10) / 10
MAX_CATEGORIES = 5


def build_profile(features: pd.DataFrame) -> pd.DataFrame:
    """Per feature, the share of rows that are not null, at or below each decile, or in each category."""
    statistics: list[tuple[str, float, str | None]] = []
    for name, values in features.items():
        observed = values.dropna()
        statistics.append((str(name), np.nan, None))
        if not pd.api.types.is_numeric_dtype(values):
            counts = observed.value_counts().sort_index()
            statistics += [
                (str(name), np.nan, category) for category in counts.nlargest(MAX_CATEGORIES).index
            ]
        elif len(observed):
            statistics += [(str(name), cut, None) for cut in np.unique(np.quantile(observed, DECILES))]
    table = pd.DataFrame(statistics, columns=["feature", "cut", "level"]).astype(
        {"cut": float, "level": "str"}
    )
    return table.assign(share=_compute_shares(table, features))


def measure_drift(reference: pd.DataFrame, features: pd.DataFrame) -> pd.Series:
    """The largest change in any share, for each feature where that is both large and significant."""
    reference = reference[reference["feature"].isin(features.columns)]
    shifts = (
        (reference["share"] - _compute_shares(reference, features)).abs().groupby(reference["feature"]).max()
    )
    critical_value = 2 * np.sqrt(2 / len(features))  # the two-sample test's, at a level of about 1 in 1,500
    return shifts[shifts > max(priors.MIN_DRIFT_SHIFT, critical_value)].sort_values(
        ascending=False, kind="stable"
    )


def _compute_shares(statistics: pd.DataFrame, features: pd.DataFrame) -> np.ndarray:
    def compute_share(values: pd.Series, cut: float, category: str) -> float:
        if pd.notna(cut):
            return (pd.to_numeric(values, errors="coerce") <= cut).mean()
        return (values == category).mean() if pd.notna(category) else values.notna().mean()

    rows = statistics[["feature", "cut", "level"]].itertuples(index=False)
    return np.array([compute_share(features[name], cut, category) for name, cut, category in rows])
