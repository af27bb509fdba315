"""Reading values, quantiles and contract figures from a forecast. Discounting happens only here."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from clv_dagster.modeling.datasets import CustomerStates, Horizons, compute_discount_factors
from clv_dagster.modeling.forecast.forecaster import Forecast, Forecaster
from clv_dagster.modeling.forecast.hazard import HazardModel
from clv_dagster.modeling.forecast.intervals import QuantileModel
from clv_dagster.modeling.forecast.run_rate import MRR_FEATURES, USAGE_FEATURES


def name_quantile_column(name: str, level: float) -> str:
    return f"{name}_p{round(100 * level):02d}"


def list_month_weights(horizons: Horizons, discount_rate: float) -> dict[str, np.ndarray]:
    """The discount factors of each published value."""
    discounts = compute_discount_factors(horizons.long_months, discount_rate)
    return {"clv_short": discounts[: horizons.short_months], "clv": discounts}


def sum_months(amounts: np.ndarray, month_weights: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("nt,t->n", amounts[:, : len(month_weights)], month_weights))


def bracket_mean(quantiles: np.ndarray, mean: np.ndarray, levels: list[float]) -> np.ndarray:
    """Widen the 90% range to hold the mean. A rare large loss can put the mean outside it, which misleads."""
    lower, upper = np.minimum(quantiles, mean[:, None]), np.maximum(quantiles, mean[:, None])
    return np.where(np.array(levels) <= 0.05, lower, np.where(np.array(levels) >= 0.95, upper, quantiles))


def summarize_values(forecast: Forecast, *, discount_rate: float, levels: list[float]) -> pd.DataFrame:
    """Each customer's values with their quantiles at `levels`, and the error terms that totals need."""
    paths, margin, sample = forecast.paths, forecast.margin, forecast.sample_paths()
    model = forecast.forecaster.quantile_model
    weights = list_month_weights(forecast.forecaster.horizons, discount_rate)
    columns, shorter = {}, np.zeros((len(margin), len(levels)))
    expected, committed = paths.expected_revenue, paths.survival * paths.floor
    shared_error = compute_shared_error(
        forecast.forecaster.churn_model.hazard,
        model,
        expected=expected,
        committed=committed,
        survival=paths.survival,
    )
    minimum = sample.guaranteed * (paths.survival == 1)
    for name, month_weights in (
        weights | {"revenue_next_12m": np.ones(min(12, len(weights["clv"])))}
    ).items():
        scale = margin if name in weights else np.ones(len(margin))
        draws = sample.compute_totals(month_weights)
        mean = scale * sum_months(expected, month_weights)
        columns[name] = mean
        columns[f"{name}_sd"] = scale * draws.standard_deviation
        columns[f"{name}_shared_sd"] = scale * sum_months(shared_error, month_weights)
        columns[f"{name}_minimum"] = scale * sum_months(minimum, month_weights)
        if name in weights:
            quantiles = scale[:, None] * draws.compute_quantiles(
                levels, float(model.compute_systematic_sd(len(month_weights)))
            )
            shorter = np.maximum(bracket_mean(quantiles, mean, levels), shorter)  # T includes T′
            columns |= {
                name_quantile_column(name, level): shorter[:, index] for index, level in enumerate(levels)
            }
    columns["committed_value"] = margin * sum_months(committed, weights["clv"])
    # The coefficient of variation of revenue given survival, for the ranges of single months.
    columns["revenue_variation"] = sample.multipliers[0][1].std(axis=1)
    return pd.DataFrame(columns, index=forecast.inputs.features.index)


def compute_shared_error(
    hazard: HazardModel,
    quantiles: QuantileModel,
    *,
    expected: np.ndarray,
    committed: np.ndarray,
    survival: np.ndarray,
) -> np.ndarray:
    """The standard deviation of each month's revenue from errors that all customers share.

    They are the sampling error of the overall hazard, and a systematic error of undecided revenue.
    """
    systematic_sd = quantiles.compute_monthly_systematic_sd(expected.shape[1])
    hazard_error = hazard.level_sd * np.log(survival.clip(1e-12)) * expected
    return np.asarray(np.sqrt(hazard_error**2 + (systematic_sd * (expected - committed)) ** 2))


def create_value_predictor(
    forecaster: Forecaster, customers: CustomerStates
) -> Callable[[pd.DataFrame], np.ndarray]:
    """A function from other features of `customers` to their undiscounted revenue over T, in months of MRR.

    Contracts stay as they are. Replacing `mrr` scales a customer's other amounts with it.
    """
    amounts = [*MRR_FEATURES[1:], *USAGE_FEATURES]

    def predict_multiple(features: pd.DataFrame) -> np.ndarray:
        scale = (features["mrr"] / customers.features["mrr"]).to_numpy()
        states = CustomerStates(
            features=features.assign(**features[amounts].mul(scale, axis=0)),
            contracts=customers.contracts.scale_amounts(scale),
        )
        revenue = forecaster.predict(states).paths.expected_revenue[:, : forecaster.horizons.long_months]
        return np.asarray(revenue.sum(axis=1) / features["mrr"].to_numpy())

    return predict_multiple


def describe_churn(forecast: Forecast, active: np.ndarray) -> pd.DataFrame:
    """The probability of paying nothing in 12 months, and that of the next renewal where one is forecast."""
    paths, contracts = forecast.paths, forecast.inputs.contracts
    rows, month = np.arange(len(active)), contracts.months_to_renewal.clip(max=active.shape[1]) - 1
    is_forecast = contracts.has_term & (contracts.months_to_renewal <= active.shape[1])
    renewal = (1 - paths.hazard[rows, month]) * (paths.scheduled[rows, month] > 0)
    columns = {
        "churn_probability": 1 - active[:, 11],
        "renewal_probability": np.where(is_forecast, renewal, np.nan),
    }
    return pd.DataFrame(columns, index=forecast.inputs.features.index)
