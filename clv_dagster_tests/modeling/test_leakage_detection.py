import numpy as np
import pandas as pd
import pytest

from clv_dagster.modeling.validation.leakage_detection import REVEALS_CHURN, REVEALS_SIZE, detect_leakage

CUSTOMERS, MONTHS = 800, 36


def simulate_snapshots(
    seed, is_single_cohort, churn=(0.01, 0.01), growth=0.0, log_size_effect=0.0, has_falling_hazard=False
):
    """A leak-free `segment` with its own churn, growth and size, and a leaking `status` and `arr`."""
    rng = np.random.default_rng(seed)
    start = np.zeros(CUSTOMERS, int) if is_single_cohort else rng.integers(MONTHS, size=CUSTOMERS)
    segment = rng.random(CUSTOMERS) < 0.4
    age = np.arange(MONTHS) - start[:, None]
    rate = np.where(segment, *churn)[:, None] * (3 * np.exp(-age.clip(0) / 8) if has_falling_hazard else 1)
    paying = (age >= 0) & ~np.logical_or.accumulate((age > 0) & (rng.random(age.shape) < rate), axis=1)
    steps = (age > 0) * rng.normal(growth * segment[:, None], 0.05, age.shape)
    mrr = paying * np.exp(rng.normal(log_size_effect * segment, 0.7)[:, None] + steps.cumsum(axis=1))
    customer_index, month = np.nonzero(paying[:, :-1])
    churned, last = ~paying[:, -1], start + paying.sum(axis=1) - 1
    return pd.DataFrame(
        {
            "customer_id": customer_index,
            "month": month,
            "mrr": mrr[customer_index, month],
            "mrr_today": mrr[customer_index, -1],
            "gone_at_as_of": churned[customer_index],
            "months_at_risk": (last + churned)[customer_index] - month,
            "months_at_risk_by_as_of": (last + churned)[customer_index] - month,
            "product_mrr": mrr[customer_index, month],
            "product_mrr_today": mrr[customer_index, -1],
            "lifetime_revenue": mrr.sum(axis=1)[customer_index],
            "lifetime_months": paying.sum(axis=1)[customer_index],
            "possible_months": MONTHS - start[customer_index],
            "segment": np.where(segment, "a", "b")[customer_index],
            "status": churned[customer_index].astype(float),
            "arr": (mrr[np.arange(CUSTOMERS), last] * rng.lognormal(0, 0.1, CUSTOMERS))[customer_index],
        }
    )


@pytest.mark.parametrize("is_single_cohort", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [
        {"churn": (0.08, 0.005)},
        {"churn": (0.04, 0.0)},
        {"churn": (0.06, 0.01), "has_falling_hazard": True},
        {"growth": 0.03, "log_size_effect": 2.0},
        {"growth": 0.06},
    ],
)
def test_predictive_leak_free_column_is_kept_and_leaking_columns_are_detected(parameters, is_single_cohort):
    for seed in range(3):
        reasons = detect_leakage(
            simulate_snapshots(seed, is_single_cohort, **parameters), ["segment", "status", "arr"]
        )
        assert reasons.keys() == {"status", "arr"}
        assert reasons["status"] == REVEALS_CHURN


def test_health_score_is_detected_in_single_cohort_with_low_churn():
    rows = simulate_snapshots(0, is_single_cohort=True, churn=(0.003, 0.003))
    rows["health"] = (
        np.random.default_rng(1).normal(70, 12, CUSTOMERS)[rows["customer_id"]] - 30 * rows["status"]
    )
    assert detect_leakage(rows, ["health"]) == {"health": REVEALS_CHURN}


def test_current_arr_is_reported_as_size_leakage():
    assert detect_leakage(simulate_snapshots(0, is_single_cohort=False), ["arr"]) == {"arr": REVEALS_SIZE}


def test_null_columns_constant_columns_and_empty_input_are_not_flagged():
    rows = simulate_snapshots(0, is_single_cohort=False).assign(blank=np.nan, same=1.0)
    assert detect_leakage(rows, ["blank", "same"]) == detect_leakage(rows[:0], ["status"]) == {}
