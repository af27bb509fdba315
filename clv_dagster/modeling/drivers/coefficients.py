"""The `value_drivers` table: each covariate's coefficient at each quantile (quantile paper, Fig. 3)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from clv_dagster.modeling import priors
from clv_dagster.modeling.drivers.covariates import Covariate
from clv_dagster.modeling.drivers.linear_model import LinearValueModel
from clv_dagster.modeling.quantile_regression import QUANTILES

NO_VARIATION = "It hardly varies between customers."
LEAKING = "It describes customers as they are today, so it is left out."
COLLINEAR = "It follows from the covariates before it."
POINT_MASS_AT_ZERO = "Too many customers are worth nothing at this quantile."
SPARSE_TAIL = "Too few customers lie beyond this quantile."


def estimate_drivers(
    features: pd.DataFrame, value: pd.Series, drivers: Sequence[str] | None = None
) -> pd.DataFrame:
    """A row per covariate and quantile, from one row per customer. `note` explains a missing estimate.

    A name in `drivers` that is not a column of `features` is reported as excluded for leakage.
    """
    if len(value) < priors.MIN_DRIVER_CUSTOMERS:
        return pd.DataFrame()
    model = LinearValueModel(drivers=drivers, confidence=0.95).fit(features, value)
    quantiles = pd.DataFrame(
        {"quantile": QUANTILES, "is_at_zero": _find_quantiles_at_zero(model, features, value)}
    )
    table = (
        _list_terms(model, features)
        .merge(quantiles, how="cross")
        .merge(model.regression_.summary(), how="left", on=["term", "quantile"])
    )
    tail_rows = table["row_count"] * np.minimum(table["quantile"], 1 - table["quantile"])
    table.loc[table["note"].isna() & table["is_at_zero"], "note"] = POINT_MASS_AT_ZERO
    table.loc[table["note"].isna() & (tail_rows + 1e-9 < priors.MIN_TAIL_ROWS), "note"] = SPARSE_TAIL
    table.loc[table["note"].notna(), ["coefficient", "lower", "upper"]] = np.nan
    excludes_zero = table["lower"] * table["upper"] > 0
    is_material = table["coefficient"].abs() >= priors.MIN_DRIVER_EFFECT
    return table.drop(columns=["term", "row_count", "is_at_zero"]).assign(
        is_finding=excludes_zero & is_material & table["feature"].notna(),
        log_offset=model.offset_,
        customers=len(value),
    )


def _list_terms(model: LinearValueModel, features: pd.DataFrame) -> pd.DataFrame:
    """The terms to report, every named driver included. An indicator's `row_count` is its rarer value's."""
    terms: list[tuple[object, ...]] = [("intercept", "intercept", None, len(features), None)]
    for index, (covariate, is_used) in enumerate(
        zip(model.covariates_, model.regression_.used_, strict=True)
    ):
        counts = np.unique_counts(covariate.transform(features)).counts
        row_count = counts.min() if len(counts) == 2 else len(features)
        if is_used or model.drivers:
            terms.append(
                (index, covariate.label, covariate.feature, row_count, None if is_used else COLLINEAR)
            )
    for name in model.drivers or ():
        if all(covariate.feature != name for covariate in model.covariates_):
            terms.append(
                ("", Covariate(feature=name).label, name, 0, NO_VARIATION if name in features else LEAKING)
            )
    return pd.DataFrame(terms, columns=["term", "covariate", "feature", "row_count", "note"], dtype=object)


def _find_quantiles_at_zero(model: LinearValueModel, features: pd.DataFrame, value: pd.Series) -> np.ndarray:
    """Whether each quantile's fit lies in the point mass at zero, where its slopes are uninformative."""
    is_zero = model.predict(features).filter(like="linear_p") < 0.1 * model.offset_
    return (np.array(QUANTILES) <= (value == 0).mean()) | (is_zero.mean().to_numpy() > 0.25)
