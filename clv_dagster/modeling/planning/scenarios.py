"""A scenario as arithmetic on the forecast's monthly paths. Committed revenue never changes."""

from dataclasses import dataclass

import numpy as np

from clv_dagster.settings.planning import Scenario


@dataclass(frozen=True)
class RevenuePaths:
    """Undiscounted paths of shape (customers, months ahead), and `months_to_renewal` of shape (customers,).

    `months_to_renewal` is the first month ahead that no signed term covers: 1 for a month-to-month customer.
    """

    expected_mrr: np.ndarray
    committed_mrr: np.ndarray
    scheduled_mrr: np.ndarray
    expected_usage_revenue: np.ndarray
    survival_probability: np.ndarray
    months_to_renewal: np.ndarray


def compute_revenue_change(paths: RevenuePaths, scenario: Scenario) -> np.ndarray:
    """The scenario's revenue less the forecast's, by customer and month ahead."""
    is_open = np.arange(1, paths.expected_mrr.shape[1] + 1) >= paths.months_to_renewal[:, None]
    factor = _compute_survival_ratio(paths.survival_probability, scenario.churn * is_open)
    factor *= 1 + scenario.price * is_open
    expanded_mrr = paths.expected_mrr * _compute_expansion(paths) ** scenario.expansion
    uncommitted = (expanded_mrr - paths.committed_mrr).clip(0) + paths.expected_usage_revenue
    base = (paths.expected_mrr - paths.committed_mrr).clip(0) + paths.expected_usage_revenue
    return np.asarray(factor * uncommitted - base)


def compute_value_change(
    paths: RevenuePaths, revenue_change: np.ndarray, *, base_rate: float, scenario_rate: float
) -> np.ndarray:
    """The change in each customer's discounted revenue, from `revenue_change` and the annual rates."""
    years = np.arange(1, revenue_change.shape[1] + 1) / 12
    base_factors, scenario_factors = (1 + base_rate) ** -years, (1 + scenario_rate) ** -years
    revenue = paths.expected_mrr + paths.expected_usage_revenue
    return np.asarray(revenue_change @ scenario_factors + revenue @ (scenario_factors - base_factors))


def _compute_survival_ratio(survival: np.ndarray, hazard_change: np.ndarray) -> np.ndarray:
    """Survival with each month's hazard scaled by 1 + `hazard_change`, over `survival`.

    A certain end, such as a notice, leaves no revenue to scale, so it stays an end.
    """
    retention = _divide_safely(survival, np.column_stack([np.ones(len(survival)), survival[:, :-1]]))
    changed = (1 - (1 - retention) * (1 + hazard_change)).clip(0, 1)
    return _divide_safely(changed, retention).cumprod(axis=1)


def _compute_expansion(paths: RevenuePaths) -> np.ndarray:
    """Cumulative unsigned growth of a retained customer. A seasonal rise counts only once."""
    growth = _divide_safely(paths.expected_mrr, paths.survival_probability * paths.scheduled_mrr)
    return np.maximum.accumulate(growth.clip(1), axis=1)


def _divide_safely(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The ratio, or 1 where `denominator` is 0."""
    return np.divide(numerator, denominator, out=np.ones(numerator.shape), where=denominator > 0)
