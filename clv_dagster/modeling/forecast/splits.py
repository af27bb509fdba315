"""Binary splits of the customers, and the residual analysis that ranks them (SaaS paper, Fig. 3)."""

import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clv_dagster.errors import UserError
from clv_dagster.modeling import priors
from clv_dagster.modeling.forecast.short_horizon import ShortHorizonModel
from clv_dagster.modeling.forecast.targets import RegressionTargets
from clv_dagster.modeling.preprocessing import ATTRIBUTE_PREFIXES
from clv_dagster.modeling.statistics import estimate_slope
from clv_dagster.schemas import PUBLISHED

OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt, "=": operator.eq}
NEGATED_OPERATORS = {">=": "<", "<=": ">", ">": "<=", "<": ">=", "=": "!="}
ACCOUNT_FEATURES = (
    "mrr",
    "tenure_months",
    "product_count",
    "main_product",
    "first_product",
    "license_term_months",
    "contract_term_months",
)
THRESHOLD_QUANTILES = [0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95]
MAX_SPLIT_CATEGORIES = 8


@dataclass(frozen=True)
class Split:
    feature: str
    operator: str
    value: float | str

    def compute_mask(self, features: pd.DataFrame) -> np.ndarray:
        """Whether each row meets the condition. A missing value does not."""
        matches = OPERATORS[self.operator](features[self.feature], self.value)
        return np.asarray(matches.to_numpy(bool, na_value=False))

    def format_label(self, is_match: bool = True) -> str:
        """The condition as text, or its negation."""
        value = self.value if isinstance(self.value, str) else f"{self.value:.10g}"
        symbol = self.operator if is_match else NEGATED_OPERATORS[self.operator]
        return f"{_strip_prefix(self.feature)} {symbol} {value}"


def parse_split(text: str, features: pd.DataFrame) -> Split:
    """Parse the `split` setting against the columns of `features`."""
    match = re.fullmatch(r"\s*(.+?)\s*(>=|<=|>|<|=)=?\s*['\"]?(.+?)['\"]?\s*", text)
    variables = _list_split_variables(features)
    columns = {
        name.casefold(): str(column)
        for column in [*features, *variables]  # a user's column overrides a derived feature of the same name
        for name in (_strip_prefix(str(column)), str(column))
    }
    if not match or match[1].casefold() not in columns:
        raise UserError(
            f"Cannot use the setting split = {text!r}. Write it like 'mrr >= 1000' or 'region = EMEA', "
            f"with one of: {', '.join(map(_strip_prefix, variables))}."
        )
    feature, symbol, value = columns[match[1].casefold()], match[2], match[3]
    is_numeric = pd.api.types.is_numeric_dtype(features[feature])
    if is_numeric and np.isfinite(number := pd.to_numeric(value, errors="coerce")):
        return Split(feature, symbol, float(number))
    if not is_numeric and symbol == "=":
        return Split(feature, symbol, value)
    remedy = "numeric, so compare it with a number" if is_numeric else "categorical, so compare it with ="
    raise UserError(f"Cannot use the setting split = {text!r}: {match[1]!r} is {remedy}.")


def generate_splits(features: pd.DataFrame) -> Iterator[Split]:
    """The frequent categories of each categorical variable, and rounded quantiles of each numeric one."""
    for name in _list_split_variables(features):
        values = features[name].dropna()
        if pd.api.types.is_numeric_dtype(values):
            quantiles = values.quantile(THRESHOLD_QUANTILES, interpolation="higher").dropna()
            thresholds = sorted({float(f"{quantile:.2g}") for quantile in quantiles})
            yield from (Split(name, ">=", threshold) for threshold in thresholds)
        else:
            counts = values.value_counts().sort_index(key=lambda categories: categories.astype("str"))
            yield from (
                Split(name, "=", str(category)) for category in counts.nlargest(MAX_SPLIT_CATEGORIES).index
            )


def rank_residual_drivers(model: ShortHorizonModel, targets: RegressionTargets) -> pd.DataFrame:
    """Regress out-of-fold residuals on each candidate split, and rank variables by their largest t statistic.

    `t_residual` tests for a difference in mean residual, and `t_spread` in mean absolute residual. Standard
    errors are clustered by customer.
    """
    splits = list(generate_splits(targets.features))
    residuals = targets.centered_ratio - model.out_of_fold_predictions
    rows = np.arange(0, len(residuals), 1 + len(residuals) // priors.MAX_RESIDUAL_ROWS)
    targets, residuals = targets.select_rows(rows), residuals[rows]
    weights, undecided, customers = targets.fit_weight, targets.undecided_revenue, targets.customer_index
    signed, absolute = (each - np.average(each, weights=weights) for each in (residuals, np.abs(residuals)))
    records = []
    for split in splits:
        mask = split.compute_mask(targets.features)
        customer_counts = [np.count_nonzero(np.bincount(customers[side])) for side in (mask, ~mask)]
        if min(customer_counts) < priors.MIN_SEGMENT_CUSTOMERS:
            continue
        indicator = mask - np.average(mask, weights=weights)
        location, scale = (
            estimate_slope(indicator, y, weights=weights, clusters=customers) for y in (signed, absolute)
        )
        records.append(
            {
                "variable": _strip_prefix(split.feature),
                "segment": split.format_label(),
                "customers": customer_counts[0],
                "residual": np.mean((residuals * undecided)[mask]),
                "relative_residual": np.average(residuals[mask], weights=undecided[mask] + 1e-9),
                "r_squared": location.value**2 * (weights @ indicator**2) / max(weights @ signed**2, 1e-12),
                "t_residual": location.value / max(location.standard_error, 1e-9),
                "t_spread": scale.value / max(scale.standard_error, 1e-9),
            }
        )
    table = pd.DataFrame(records, columns=list(PUBLISHED["residual_drivers"]))
    largest_t = table["t_residual"].astype(float).abs().groupby(table["variable"]).transform("max")
    table["rank"] = largest_t.rank(method="dense", ascending=False)
    return table.sort_values("rank", kind="stable", ignore_index=True)


def _list_split_variables(features: pd.DataFrame) -> list[str]:
    return [
        name for name in map(str, features) if name in ACCOUNT_FEATURES or name.startswith(ATTRIBUTE_PREFIXES)
    ]


def _strip_prefix(feature: str) -> str:
    return feature.split(":", 1)[-1]
