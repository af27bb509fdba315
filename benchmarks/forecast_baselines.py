"""The forecasts of an analyst's spreadsheet. They share no code with the product.

History arrays have shape (customers, months) and end with the as-of month. Forecasts have shape
(customers paying in that month, months ahead).
"""

import numpy as np
import pandas as pd

CREDIBILITY_CUSTOMERS = 200  # the size at which a cohort's own development factor gets half the weight
MATURE_TENURE_MONTHS = 12


def forecast_retention_curve(mrr: np.ndarray, horizon: int) -> np.ndarray:
    """The chain-ladder of net revenue by month ahead, over all paying customer-months.

    Beyond history, the curve continues at its last year's rate if that is a decline, and is otherwise flat.
    """
    is_paying, curve = mrr > 0, [1.0]
    for lag in range(1, min(horizon + 1, mrr.shape[1])):
        cohort = is_paying[:, :-lag]
        previous_total = mrr[:, lag - 1 : -1][cohort].sum()
        if previous_total == 0:
            break
        curve.append(curve[-1] * mrr[:, lag:][cohort].sum() / previous_total)
    window = min(12, len(curve) - 1)
    tail_factor = min(1, (curve[-1] / curve[-1 - window]) ** (1 / window))
    tail = curve[-1] * tail_factor ** np.arange(1, horizon + 2 - len(curve))
    return np.outer(mrr[is_paying[:, -1], -1], np.r_[curve[1:], tail])


def forecast_cohort_curves(
    mrr: np.ndarray, horizon: int, *, term_months: np.ndarray, tenure: np.ndarray
) -> np.ndarray:
    """The chain-ladder of net revenue by contract term and month of tenure.

    A cell's development factor is shrunk toward that of mature customers with the same term at the same
    point of their renewal cycle, which also extends the curves beyond the longest observed tenure.
    """
    cells = pd.DataFrame(
        {
            "term": term_months[:, :-1].ravel(),
            "tenure": tenure[:, :-1].ravel(),
            "before": mrr[:, :-1].ravel(),
            "after": mrr[:, 1:].ravel(),
        }
    ).query("tenure >= 0")
    cells["customers"] = cells["before"] > 0
    is_paying = mrr[:, -1] > 0
    future_tenure = tenure[is_paying, -1:] + np.arange(horizon)
    factors = np.ones(future_tenure.shape)
    for term in np.unique(term_months[is_paying, -1]):
        totals = cells[cells["term"] == term].groupby("tenure")[["before", "after", "customers"]].sum()
        totals = totals.reindex(range(future_tenure.max() + 1), fill_value=0)
        rows = term_months[is_paying, -1] == term
        factors[rows] = _estimate_development_factors(totals, max(term, 12))[future_tenure[rows]]
    return mrr[is_paying, -1:] * factors.cumprod(axis=1)


def _estimate_development_factors(totals: pd.DataFrame, cycle_months: int) -> np.ndarray:
    """Credibility-weighted factors by tenure: all tenures, then the renewal cycle, then the cell."""

    def shrink_factors(cells: pd.DataFrame, prior: pd.Series | float) -> pd.Series:
        credibility = cells["customers"] / (cells["customers"] + CREDIBILITY_CUSTOMERS)
        return prior + (credibility * (cells["after"] / cells["before"] - prior)).fillna(0)

    phase = totals.index % cycle_months
    overall = totals["after"].sum() / totals["before"].sum() if totals["before"].any() else 1.0
    by_phase = shrink_factors(totals.groupby(phase).transform("sum"), overall)
    mature = totals.mul(totals.index >= MATURE_TENURE_MONTHS, axis=0).groupby(phase).transform("sum")
    return shrink_factors(totals, shrink_factors(mature, by_phase)).to_numpy()


def estimate_renewal_rates(mrr: np.ndarray, term_months: np.ndarray, is_last_month: np.ndarray) -> pd.Series:
    """By term length, the MRR just after past term ends over the MRR just before: a net dollar rate."""
    is_due = is_last_month[:, :-1]
    renewals = pd.DataFrame({"before": mrr[:, :-1][is_due], "after": mrr[:, 1:][is_due]})
    totals = renewals.groupby(term_months[:, :-1][is_due]).sum()
    rates = totals["after"] / totals["before"]
    return rates.reindex(np.unique(term_months), fill_value=totals["after"].sum() / totals["before"].sum())


def estimate_upsell_factor(mrr: np.ndarray, next_signed_mrr: np.ndarray, is_last_month: np.ndarray) -> float:
    """Within terms, a month's MRR over what was signed for it a month earlier."""
    is_in_term = (mrr[:, :-1] > 0) & ~is_last_month[:, :-1]
    return float(mrr[:, 1:][is_in_term].sum() / next_signed_mrr[:, :-1][is_in_term].sum())


def forecast_contract_sheet(
    mrr: np.ndarray, signed_mrr: np.ndarray, *, term_months: np.ndarray, renewal_rate: np.ndarray
) -> np.ndarray:
    """Signed lines, then the last signed MRR times `renewal_rate` at each renewal.

    `mrr`, `term_months` and `renewal_rate` have one element per customer. The rate is 0 after a notice.
    """
    signed_months = np.count_nonzero(signed_mrr, axis=1)
    last_mrr = np.column_stack([mrr, signed_mrr])[np.arange(len(mrr)), signed_months]
    renewal_count = (np.arange(signed_mrr.shape[1]) - signed_months[:, None]) // term_months[:, None] + 1
    renewed_mrr = last_mrr[:, None] * renewal_rate[:, None] ** renewal_count.clip(0)
    return np.where(renewal_count > 0, renewed_mrr, signed_mrr)


def estimate_constant_churn(mrr: np.ndarray, months: int) -> float:
    """Of all paying customer-months, the share that paid nothing `months` later."""
    return float((mrr[:, months:][mrr[:, :-months] > 0] == 0).mean())


def estimate_usage_ratio(mrr: np.ndarray, usage_revenue: np.ndarray) -> np.ndarray:
    """Each paying customer's usage charges over its MRR in the last year, which averages out seasons."""
    is_paying = mrr[:, -1] > 0
    return usage_revenue[is_paying, -12:].sum(axis=1) / mrr[is_paying, -12:].sum(axis=1)


def compute_interval_score(outcomes: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> float:
    """The mean Winkler score of 90% intervals: width, plus 20 times the distance outside."""
    return float((upper - lower + 20 * np.abs(outcomes - outcomes.clip(lower, upper))).mean())
