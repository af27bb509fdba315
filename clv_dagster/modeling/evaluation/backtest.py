"""Refitting as of an earlier origin, and testing the differences between the model and its baselines."""

import numpy as np
import pandas as pd

from clv_dagster.modeling import priors
from clv_dagster.modeling.datasets import Snapshots, compute_discount_factors
from clv_dagster.modeling.evaluation.baselines import BASELINES, Baselines
from clv_dagster.modeling.evaluation.metrics import HALF_CENT
from clv_dagster.modeling.forecast.forecaster import Forecast
from clv_dagster.modeling.statistics import Estimate

METHODS = ("model", *BASELINES)
ERROR_POWERS = {"rmse": 2, "mae": 1}
Z_95 = 1.96


def tabulate_values(
    forecast: Forecast, training: Snapshots, test: Snapshots, *, discount_rate: float
) -> pd.DataFrame:
    """Each test customer's actual and forecast values over T′ and over T, with and without discounting."""
    horizons = forecast.forecaster.horizons
    baselines = Baselines.fit(training, horizons.long_months)
    paths = {"actual": test.monthly_values, "model": forecast.monthly_values}
    paths |= {method: baselines.predict(method, test) for method in BASELINES}
    return pd.concat(
        pd.DataFrame(
            {
                prefix + name: values[:, :months] @ compute_discount_factors(months, rate)
                for prefix, rate in (("", discount_rate), ("undiscounted_", 0))
                for name, values in paths.items()
            },
            index=test.features.index,
        ).assign(horizon_months=months, weight=test.sample_weight)
        for months in sorted({horizons.short_months, horizons.long_months})
    )


def compare_with_baselines(values: pd.DataFrame) -> pd.DataFrame:
    """The model's error over each baseline's, with a 95% interval. One row per horizon, measure and baseline.

    `values` has a row per origin_month, horizon_months and customer_id, with weight, actual and each method.
    """
    records = []
    for months, rows in values.groupby("horizon_months"):
        customer, origin = (
            pd.factorize(rows[name], sort=True)[0] for name in ("customer_id", "origin_month")
        )
        errors = rows[list(METHODS)].sub(rows["actual"], axis=0).abs().clip(lower=HALF_CENT)
        for measure, power in ERROR_POWERS.items():
            losses = (errors**power).mul(rows["weight"], axis=0)
            for baseline in BASELINES:
                log_ratio, error = _estimate_log_ratio(
                    losses[["model", baseline]].to_numpy(), customer, origin
                )
                ratio, low, high = np.exp((log_ratio + Z_95 * min(error, 10) * np.array([0, -1, 1])) / power)
                records.append((months, baseline, measure, ratio, low, high))
    table = pd.DataFrame(
        records, columns=["horizon_months", "baseline", "measure", "ratio", "ratio_low", "ratio_high"]
    )
    is_relevant = (table["ratio"] - 1).abs() > priors.MIN_RELEVANT_DIFFERENCE
    outcomes = [is_relevant & (table["ratio_high"] < 1), is_relevant & (table["ratio_low"] > 1)]
    rank = (
        table["ratio"]
        .astype(float)
        .round(9)
        .groupby([table["horizon_months"], table["measure"]])
        .rank(method="first", ascending=False)
    )
    return table.assign(outcome=np.select(outcomes, ["beat", "lost"], "tied"), is_best_baseline=rank == 1)


def select_fallback(comparison: pd.DataFrame) -> tuple[str, int] | None:
    """The baseline and horizon of the model's worst clear loss on RMSE, unless it won clearly on MAE."""
    rmse, mae = (
        comparison[comparison["measure"] == measure].reset_index(drop=True) for measure in ERROR_POWERS
    )
    lost = rmse[(rmse["outcome"] == "lost") & (mae["outcome"] != "beat")]
    lost = lost[lost["baseline"] != "arpu_over_churn"]  # it gives every customer the same value
    # A longer horizon has one origin, whose interval leaves out the luck of that period.
    lost = lost[
        lost["baseline"].isin(lost["baseline"][lost["horizon_months"] == rmse["horizon_months"].min()])
    ]
    if lost.empty:
        return None
    worst = lost.sort_values(["horizon_months", "ratio"], kind="stable").iloc[-1]
    return worst["baseline"], int(worst["horizon_months"])


def _estimate_log_ratio(losses: np.ndarray, customer: np.ndarray, origin: np.ndarray) -> Estimate:
    """The mean over origins of the log ratio of the two columns' sums.

    Its variance is the larger of a leave-one-customer-out jackknife's and that between origins.
    """
    totals = np.column_stack([np.bincount(origin, column) for column in losses.T])
    log_ratios = np.log(totals[:, 0] / totals[:, 1])
    if np.bincount(origin).max() < priors.MIN_BACKTEST_CUSTOMERS:
        return Estimate(float(log_ratios.mean()), np.inf)
    remainders = (1 - losses / totals[origin]).clip(1e-6)
    shifts = np.bincount(customer, np.log(remainders[:, 0] / remainders[:, 1])) / len(totals)
    between_origins = log_ratios.var(ddof=1) / len(totals) if len(totals) > 1 else 0
    return Estimate(
        float(log_ratios.mean()), float(np.sqrt(max(len(shifts) * shifts.var(), between_origins)))
    )
