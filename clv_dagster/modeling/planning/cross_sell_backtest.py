"""The out-of-time test of cross-sell probabilities against each product's base rate."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from clv_dagster.modeling.planning.cross_sell import HELD, AdoptionModel, Holdings

MAX_TEST_MONTHS = 12
Z_90 = 1.645


def run_backtest(training: Holdings, window_months: int) -> pd.DataFrame:
    """Fit on the windows complete at a past month, and score the snapshots from that month on.

    Returns one row per product that can be tested, indexed by product index. `model_weight` is the
    calibration slope, or 0 unless the model beats the base rate and that slope is significant.
    """
    ages = training.age_months
    origin_age = window_months + min(MAX_TEST_MONTHS - 1, (ages.max() - 2 * window_months) // 2)
    is_past, is_test = ages >= origin_age + window_months, ages <= origin_age
    if not (is_past.any() and is_test.any()):
        return pd.DataFrame()
    model, test = AdoptionModel.fit(training.select_rows(is_past)), training.select_rows(is_test)
    probabilities, customers = model.predict(test), pd.factorize(test.features.index)[0]
    rows = {
        index: _score_product(
            test.added_mrr[eligible, index] > 0,
            probabilities[eligible, index],
            base_rate=product_model.base_rate,
            weight=test.weight[eligible],
            customers=customers[eligible],
        )
        for index, product_model in enumerate(model.product_models)
        if (eligible := test.state[:, index] != HELD).any()
    }
    return pd.DataFrame.from_dict(rows, orient="index").assign(horizon_months=window_months)


def _score_product(
    is_added: np.ndarray,
    probability: np.ndarray,
    *,
    base_rate: float,
    weight: np.ndarray,
    customers: np.ndarray,
) -> dict[str, Any]:
    base_error, deviation = is_added - base_rate, probability - base_rate
    error_reduction = base_error**2 - (is_added - probability) ** 2
    skill, skill_error = _estimate_ratio(weight * error_reduction, weight * base_error**2, customers)
    slope, slope_error = _estimate_ratio(weight * deviation * base_error, weight * deviation**2, customers)
    has_both_outcomes = is_added.any() and not is_added.all()
    return {
        "customers": len(np.unique(customers)),
        "adopters": len(np.unique(customers[is_added])),
        "base_rate": base_rate,
        "predicted_rate": np.average(probability, weights=weight),
        "actual_rate": np.average(is_added, weights=weight),
        "auc": roc_auc_score(is_added, probability, sample_weight=weight) if has_both_outcomes else np.nan,
        "skill": skill,
        "skill_p05": skill - Z_90 * skill_error,
        "skill_p95": skill + Z_90 * skill_error,
        "model_weight": min(slope, 1.0) if skill > 0 and slope > Z_90 * slope_error else 0.0,
    }


def _estimate_ratio(
    numerators: np.ndarray, denominators: np.ndarray, customers: np.ndarray
) -> tuple[float, float]:
    """The ratio of two sums and its standard error, clustered by customer."""
    if not (total := denominators.sum()):
        return 0.0, 0.0
    ratio = numerators.sum() / total
    return ratio, float(np.linalg.norm(np.bincount(customers, numerators - ratio * denominators)) / total)
