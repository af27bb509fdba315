"""Hit rates (quantile paper, Table 2): how often a forecast finds a customer's quartile or the top x%."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from clv_dagster.modeling.drivers.linear_model import format_quantile_column

TOP_PERCENTS = (1, 5, 10, 15, 20, 30, 40, 50)
LISTED_PERCENTS = (1, 5, 10, 20)
LINEAR_QUANTILES = (0.05, *sorted((100 - percent) / 100 for percent in TOP_PERCENTS))
REFERENCE_METHODS = ("model", "quantile_regression")


def compute_hit_rates(forecasts: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """A row per measure and method. `forecasts` has `actual`, `weight` and each method's forecast."""
    records = []
    for measure, percent, hits in _iterate_hits(forecasts, seed) if len(forecasts) else ():
        weights = forecasts["weight"][hits.index].to_numpy()
        rates = pd.Series(weights @ hits.to_numpy() / weights.sum(), hits.columns)
        for method, rate in rates.items():
            p_values = {
                f"p_against_{reference}": compute_mcnemar_p_value(hits[method], hits[reference], weights)
                for reference in REFERENCE_METHODS
                if reference != method
            }
            labels = {"measure": measure, "top_percent": percent, "method": method, "customers": len(hits)}
            records.append(
                labels | p_values | {"hit_rate": rate, "is_best": method == rates.drop("naive").idxmax()}
            )
    return pd.DataFrame(records)


def rank_top_customers(forecasts: pd.DataFrame, best_methods: dict[int, str]) -> pd.DataFrame:
    """The top customers of the index for each of `LISTED_PERCENTS`, by its best method or else the model."""
    tables = []
    for percent in LISTED_PERCENTS:
        method = best_methods.get(percent, "model")
        ranked = forecasts[_get_forecast_columns(percent)[method]].sort_values(ascending=False, kind="stable")
        top = ranked.index[: math.ceil(percent * len(ranked) / 100)]
        ranks = np.arange(1, len(top) + 1)
        tables.append(
            pd.DataFrame({"top_percent": percent, "place": ranks, "customer_id": top, "method": method})
        )
    return pd.concat(tables, ignore_index=True)


def compute_mcnemar_p_value(first: pd.Series, second: pd.Series, weights: np.ndarray) -> float:
    """McNemar's chi-square test of paired, weighted hits, with continuity correction."""
    differences = (weights * (first.to_numpy(int) - second.to_numpy(int)))[first != second]
    if not len(differences):
        return 1.0
    corrected_sum = max(0, abs(differences.sum()) - np.abs(differences).mean())
    return float(chdtrc(1, corrected_sum**2 / (differences**2).sum()))


def _get_forecast_columns(top_percent: int = 50) -> dict[str, str]:
    """The column that each method ranks by, in the order that breaks ties between methods."""
    return {
        "model": "model",
        "quantile_regression": format_quantile_column(1 - top_percent / 100),
        "ols": "ols",
        "flat_mrr": "flat_mrr",
        "naive": "naive",
    }


def _iterate_hits(forecasts: pd.DataFrame, seed: int) -> Iterator[tuple[str, int | None, pd.DataFrame]]:
    """For each measure and top percent, a boolean table of customers by methods."""
    actual, weights = forecasts["actual"], forecasts["weight"]
    columns = _get_forecast_columns()
    hits = {
        method: _is_in_same_quartile(actual, forecasts[name], weights) for method, name in columns.items()
    }
    yield "quartile", None, pd.DataFrame(hits)

    # The naive forecast is constant, so its ranking is random.
    forecasts = forecasts.assign(naive=np.random.default_rng(seed).random(len(forecasts)))
    for percent in TOP_PERCENTS:
        is_actual_top = _is_in_top(actual, percent, weights) & (actual > 0)
        if is_actual_top.any():
            columns = _get_forecast_columns(percent)
            hits = {method: _is_in_top(forecasts[name], percent, weights) for method, name in columns.items()}
            yield "top", percent, pd.DataFrame(hits)[is_actual_top]


def _is_in_same_quartile(actual: pd.Series, forecast: pd.Series, weights: pd.Series) -> pd.Series:
    """The quartiles are those of `actual`, and values are compared to the cent."""
    quartiles = np.quantile(actual.round(2), [0.25, 0.5, 0.75], weights=weights, method="inverted_cdf")
    return pd.Series(
        quartiles.searchsorted(actual.round(2)) == quartiles.searchsorted(forecast.round(2)), actual.index
    )


def _is_in_top(scores: pd.Series, percent: float, weights: pd.Series) -> pd.Series:
    """Whether each row is in the top `percent` of weight, rounded up to whole rows. Earlier rows win ties."""
    order = np.argsort(-scores.to_numpy(), kind="stable")
    ordered_weights, weight_above = weights.to_numpy()[order], np.empty(len(order))
    weight_above[order] = ordered_weights.cumsum() - ordered_weights
    return pd.Series(100 * weight_above < percent * weights.to_numpy().sum(), scores.index)
