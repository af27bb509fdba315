"""Detection of target leakage: columns that describe customers as of the export, not as of the snapshot.

Predictive strength is not the criterion, since a segment may really churn ten times as fast as the rest.
Each test looks for a temporal pattern that a column known in advance cannot produce.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import rankdata

from clv_dagster.modeling import priors

REVEALS_CHURN = "It shows who has left by the end of the data, which was not known beforehand."
REVEALS_SIZE = "It follows what customers pay at the end of the data, not what they paid at the time."
REVEALS_LIFETIME = "It adds up a customer's revenue or months to the end of the data."
OMITS_RETAINED = "In early months only customers who have since left have it, so it gives churn away."
OMITS_CHURNED = "It is blank for customers who have left, so a blank gives churn away."

OUTCOME_COLUMNS = [
    *("month", "mrr", "mrr_today", "product_mrr", "product_mrr_today"),
    *("months_at_risk", "gone_at_as_of", "months_at_risk_by_as_of"),
    *("lifetime_revenue", "lifetime_months", "possible_months"),
]


def detect_leakage(snapshots: pd.DataFrame, columns: Iterable[str]) -> dict[str, str]:
    """The leaking `columns`, each with its reason.

    `snapshots` has a row per paying customer and `month`, with the columns as a model would see them then,
    and `OUTCOME_COLUMNS`. `today` is the last month of the data. Months at risk run from the snapshot to
    churn or today, and possible months from the first payment to today. Product MRR is the mean over
    products held both at the snapshot and today.
    """
    snapshots = snapshots.sort_values(["month", "customer_id"], ignore_index=True)
    customers = pd.Series(pd.factorize(snapshots["customer_id"])[0])
    outcomes = snapshots[OUTCOME_COLUMNS]

    @cache
    def sample_rows(start_month: object) -> list[pd.DataFrame]:
        """Three samples of one row per customer: its first, its middle, and its last in the first third."""
        covered = customers[snapshots["month"] >= start_month]
        by_customer = covered.groupby(covered)
        position, count = by_customer.cumcount(), by_customer.transform("size")
        early = covered[: len(covered) // 3].drop_duplicates(keep="last")
        return [
            outcomes.loc[rows.index]
            for rows in (covered[position == 0], covered[position == count // 2], early)
        ]

    reasons = {}
    for column in columns:
        values = snapshots[column]
        # Months before a source starts are not tested.
        first, middle, early = sample_rows(snapshots["month"][values.notna()].min())
        if _omits_churned(values[first.index], first):
            reasons[column] = OMITS_CHURNED
        elif _reveals_churn(values[first.index], first):
            reasons[column] = REVEALS_CHURN
        elif _omits_retained(values, early):
            reasons[column] = OMITS_RETAINED
        elif any(_reveals_size(values[middle.index], middle, size) for size in ("mrr", "product_mrr")):
            reasons[column] = REVEALS_SIZE
        elif _reveals_lifetime(values[first.index], first):
            reasons[column] = REVEALS_LIFETIME
    return reasons


def _omits_churned(values: pd.Series, outcomes: pd.DataFrame) -> bool:
    """Whether non-null rows have almost no churn, against the count that the cumulative hazard predicts."""
    churned, is_present = outcomes["gone_at_as_of"].to_numpy(), values.notna().to_numpy()
    if not churned.any():
        return False
    exposure = _compute_cumulative_hazard(outcomes["months_at_risk_by_as_of"].to_numpy(int), churned)
    expected = churned.sum() * exposure[is_present].sum() / exposure.sum()
    return bool(churned[is_present].sum() < (expected - 8) / 20)


def _omits_retained(values: pd.Series, early: pd.DataFrame) -> bool:
    """Whether a column that is mostly non-null in recent months is non-null early only for churned rows.

    That results from a record that is overwritten at each renewal. `values` run from oldest to newest.
    """
    retained, is_present = early["mrr_today"] > 0, values[early.index].notna()
    recent_presence = values.tail(len(values) // 20).notna().mean()
    return bool(
        recent_presence > 2 * is_present.mean()
        and retained[is_present].sum() < (retained.mean() * is_present.sum() - 8) / 3
    )


def _reveals_churn(values: pd.Series, outcomes: pd.DataFrame) -> bool:
    """A likelihood ratio test of whether churn status explains the column better than a hazard per value.

    Under a constant hazard, the prevalence of a risk indicator falls with tenure. A leaking indicator
    depends on churn status, and not on the time to churn.
    """
    churned = (outcomes["mrr_today"] == 0).to_numpy()
    if len(churned) < priors.MIN_LEAKAGE_CUSTOMERS or churned.all() or not churned.any():
        return False
    months = outcomes["months_at_risk"].to_numpy(int)
    is_flagged = _compute_group_means(churned, _assign_groups(values)) > churned.mean()
    correlation = _compute_correlation(is_flagged, churned)
    correlation_by_as_of = _compute_correlation(is_flagged, outcomes["gone_at_as_of"].to_numpy())
    if correlation < 0.3 or correlation_by_as_of * np.sqrt(len(churned)) < 4:
        return False
    if correlation > 0.98:
        return True

    leaking_likelihood = _compute_log_likelihood(is_flagged, _compute_group_means(is_flagged, churned))
    constant_hazard_ratio, varying_hazard_ratio = (
        leaking_likelihood
        - _compute_log_likelihood(is_flagged, _compute_leak_free_probability(is_flagged, churned, exposure))
        for exposure in (months, _compute_cumulative_hazard(months, churned))
    )
    # Few leak-free columns have a correlation near 1, so a higher one needs a lower likelihood ratio.
    if (
        constant_hazard_ratio < 1 + 6 * (1 - correlation) or varying_hazard_ratio < 1
    ) and not _is_leaking_score(values, churned):
        return False
    # The leak-free model also fits badly when the mix of new customers shifts. Dates then predict the
    # indicator given churn status, which under leakage they do only if every flagged customer has churned.
    dates = np.column_stack([np.log(months), outcomes["month"].rank()])
    timing = np.column_stack([churned, ~churned, dates * churned[:, None], dates * ~churned[:, None]])
    timing_r_squared = (
        timing @ np.linalg.lstsq(timing, is_flagged)[0]
    ).var() / is_flagged.var() - correlation**2
    return bool(
        timing_r_squared < (correlation / 15) ** 2 + 12 * (1 - correlation**2) / len(churned)
        or churned[is_flagged].mean() > 0.99
    )


def _is_leaking_score(values: pd.Series, churned: np.ndarray) -> bool:
    """Whether a continuous column's AUC for churn exceeds that of any plausible forecast."""
    if not pd.api.types.is_numeric_dtype(values) or values.nunique() <= priors.MAX_LEAKAGE_CATEGORIES:
        return False
    ranks = values.rank(pct=True).fillna(0.5).to_numpy()
    return bool(0.5 + abs(ranks[churned].mean() - ranks[~churned].mean()) > priors.MAX_LEAK_FREE_AUC)


def _compute_leak_free_probability(
    is_flagged: np.ndarray, churned: np.ndarray, months: np.ndarray
) -> np.ndarray:
    """P(flagged | survival outcome) by Bayes' rule, with a constant hazard for each value of the flag."""
    max_hazard = np.clip(2 * churned.sum() / months.sum(), priors.MAX_LEAK_FREE_HAZARD, 0.99)
    unflagged_hazard, flagged_hazard = (
        min(max_hazard, (churned[rows].sum() + 0.1) / months[rows].sum())
        for rows in (~is_flagged, is_flagged)
    )
    survival_log_ratio, churn_log_ratio = (
        np.log((1 - flagged_hazard) / (1 - unflagged_hazard)),
        np.log(flagged_hazard / unflagged_hazard),
    )
    return expit(
        logit(is_flagged.mean()) + (months - churned) * survival_log_ratio + churned * churn_log_ratio
    )


def _compute_cumulative_hazard(months: np.ndarray, churned: np.ndarray) -> np.ndarray:
    """The Nelson-Aalen cumulative hazard at each row's `months`, scaled to the same total."""
    at_risk = np.bincount(months)[::-1].cumsum()[::-1]
    exposure = np.cumsum(np.bincount(months, churned) / at_risk + 1e-6)[months]
    return exposure * months.sum() / exposure.sum()


def _reveals_size(values: pd.Series, outcomes: pd.DataFrame, size: str) -> bool:
    """Whether the column predicts today's MRR with a lower residual variance than the snapshot's MRR.

    The residual variance of a leak-free column grows with the horizon. It falls only for a column that was
    written later, and then the snapshot's MRR explains nothing that today's does not.
    """
    rows = values.notna() & (outcomes[f"{size}_today"] > 0)
    if rows.sum() < priors.MIN_LEAKAGE_CUSTOMERS:
        return False
    values, sizes = values[rows], np.log(outcomes.loc[rows, [size, f"{size}_today"]].to_numpy())
    (past_residuals, current_residuals), degrees_of_freedom = _compute_residuals(values, sizes)
    if current_residuals.var() + 1e-9 >= 0.6 * sizes[:, 1].var():
        return False
    # Accounts may also converge to a size known in advance, but then recent ones have larger residuals.
    is_recent = (outcomes.loc[rows, "month"].rank(pct=True) > 0.7).to_numpy()
    excess_variance = is_recent @ (current_residuals**2 - current_residuals.var()) / max(is_recent.sum(), 1)
    if (
        excess_variance > (past_residuals.var() - current_residuals.var()) / 3
        and _compute_correlation(is_recent, current_residuals**2) * np.sqrt(len(current_residuals)) > 2
    ):
        return False
    # The difference and sum of two errors correlate when the first is the larger (Pitman and Morgan).
    pitman_morgan = _compute_correlation(
        rankdata((past_residuals - current_residuals).round(9)),
        rankdata((past_residuals + current_residuals).round(9)),
    )
    centered = sizes - sizes.mean(axis=0)
    past_coefficient, current_coefficient = np.linalg.lstsq(centered, centered[:, 1] - current_residuals)[0]
    return bool(
        pitman_morgan * np.sqrt(degrees_of_freedom) > 3.5
        and abs(past_coefficient) < 0.35 * current_coefficient
    )


def _reveals_lifetime(values: pd.Series, outcomes: pd.DataFrame) -> bool:
    """Whether the column predicts lifetime revenue or months far better than MRR and start month do."""
    rows = values.notna()
    if rows.sum() < priors.MIN_LEAKAGE_CUSTOMERS:
        return False
    lifetimes = np.log(outcomes.loc[rows, ["lifetime_revenue", "lifetime_months"]].to_numpy(float))
    controls = np.log(outcomes.loc[rows, ["mrr", "possible_months"]].to_numpy(float))
    lifetimes, controls = lifetimes - lifetimes.mean(axis=0), controls - controls.mean(axis=0)
    leak_free_residuals = lifetimes - controls @ np.linalg.lstsq(controls, lifetimes)[0]
    residuals, degrees_of_freedom = _compute_residuals(values[rows], lifetimes)
    return bool(
        ((residuals**2).sum(axis=1) / degrees_of_freedom + 1e-4 < leak_free_residuals.var(axis=0) / 5).any()
    )


def _compute_residuals(values: pd.Series, targets: np.ndarray) -> tuple[np.ndarray, int]:
    """Residuals (targets, rows) of a regression on the column alone, and their degrees of freedom."""
    groups = _assign_groups(values)
    residuals = np.column_stack([target - _compute_group_means(target, groups) for target in targets.T])
    if pd.api.types.is_numeric_dtype(values):
        scale = np.arcsinh(values.to_numpy(float))
        within = (scale - _compute_group_means(scale, groups))[:, None]
        residuals -= within @ np.linalg.lstsq(within, residuals, rcond=1e-9)[0]
    return residuals.T, len(groups) - len(np.unique(groups))


def _assign_groups(values: pd.Series) -> np.ndarray:
    """A group index: one for null, one per frequent value, and one or, if numeric, rank bins for the rest."""
    counts = values.value_counts().head(priors.MAX_LEAKAGE_CATEGORIES)
    frequent = counts.index[counts >= max(3, len(values) / 200)]
    groups = frequent.get_indexer(values) + 1
    rare = (groups == 0) & values.notna().to_numpy()
    bin_count = min(10, 1 + rare.sum() // 30) if pd.api.types.is_numeric_dtype(values) else 1
    groups[rare] = len(frequent) + (np.ceil(values[rare].rank(pct=True) * bin_count) if bin_count > 1 else 1)
    return groups


def _compute_group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    groups = groups.astype(int)
    return np.bincount(groups, values)[groups] / np.bincount(groups)[groups]


def _compute_correlation(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.corrcoef(a, b)[0, 1]) if min(a.std(), b.std()) > 1e-9 else 0.0


def _compute_log_likelihood(outcome: np.ndarray, probability: np.ndarray) -> float:
    # The floor bounds the influence of outliers.
    return float(np.log(np.where(outcome, probability, 1 - probability).clip(1e-3)).sum())
