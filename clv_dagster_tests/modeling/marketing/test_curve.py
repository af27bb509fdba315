import numpy as np
import pytest
from scipy.signal import lfilter

from clv_dagster.modeling.marketing.curve import fit_spend_curve


def simulate_ar1(rng, days, autocorrelation):
    """An AR(1) process with unit variance."""
    return lfilter([np.sqrt(1 - autocorrelation**2)], [1, -autocorrelation], rng.standard_normal(days + 100))[
        100:
    ]


def simulate_independent(rng, day):
    return 0.3 * simulate_ar1(rng, len(day), 0), simulate_ar1(rng, len(day), 0)


def simulate_autocorrelated(rng, day):
    return 0.3 * simulate_ar1(rng, len(day), 0.8), simulate_ar1(rng, len(day), 0.8)


def simulate_confounded(rng, day):
    shared = day / 365 + 0.3 * np.sin(2 * np.pi * day / 365) - 0.5 * (day % 7 > 4)
    return shared + 0.3 * simulate_ar1(rng, len(day), 0.5), 5 * shared + simulate_ar1(rng, len(day), 0.5)


def simulate_monthly_budgets(rng, day):
    log_spend = 0.4 * rng.standard_normal(len(day))[day // 30]
    return log_spend, np.exp(log_spend) * (rng.exponential(size=len(day)) - 1) + simulate_ar1(
        rng, len(day), 0.7
    )


SIMULATIONS = [simulate_independent, simulate_autocorrelated, simulate_confounded, simulate_monthly_budgets]


def measure_coverage(simulate, days, repeats):
    rng, day, covered = np.random.default_rng(0), np.arange(days), []
    for _ in range(repeats):
        log_spend, noise = simulate(rng, day)
        fit = fit_spend_curve(day, 1000 * np.exp(log_spend), 50 + 2 * log_spend + noise)
        if not fit.failure_reason:
            covered.append(abs(fit.a - 2) <= fit.margin_of_error)
    return np.mean(covered)


@pytest.mark.parametrize("simulate", SIMULATIONS)
def test_the_interval_covers_the_true_slope(simulate):
    assert 0.92 <= measure_coverage(simulate, days=365, repeats=400) <= 0.99


def test_common_trend_and_weekday_effects_do_not_bias_the_slope():
    day = np.arange(730)
    log_spend, demand = simulate_confounded(np.random.default_rng(1), day)
    fit = fit_spend_curve(day, np.exp(log_spend), 50 + demand)
    assert np.polyfit(log_spend, demand, 1)[0] > 3
    assert abs(fit.a) < fit.margin_of_error < 0.5


@pytest.mark.parametrize(
    ("spend", "expected_reason"),
    [
        (np.full(365, 100.0), "hardly varies"),
        (100 * np.exp(np.arange(365) / 200), "hardly varies"),
        (np.where(np.arange(365) % 7 > 4, 50.0, 100.0), "hardly varies"),
        (np.where(np.arange(365) == 100, 5000.0, 100.0), "one short period"),
        (np.array([100.0, 300.0] * 10), "Only 20 days"),
    ],
)
def test_unidentified_slope_gives_a_failure_reason(spend, expected_reason):
    fit = fit_spend_curve(np.arange(len(spend)), spend, 10 * np.log(spend))
    assert expected_reason in fit.failure_reason
    assert np.isnan(fit.a)
