"""The value of a day's signups: signups * purchase rate * acquisition CLV (SaaS paper, Eq. 9-10)."""

import numpy as np
import pandas as pd

from clv_dagster.modeling import priors
from clv_dagster.modeling.forecast.intervals import compute_systematic_error_sd
from clv_dagster.modeling.marketing.acquisition import NewCustomers
from clv_dagster.modeling.marketing.acquisition_groups import match_attribute, normalize_name
from clv_dagster.modeling.marketing.periods import MEASURES, is_monthly, list_segment_columns
from clv_dagster.modeling.marketing.segments import (
    format_segment_name,
    get_published_names,
    select_columns,
    split_by_segment,
)

# The mean recent customer was acquired half of `RECENT_MONTHS` ago.
LAG_ERROR_SD = compute_systematic_error_sd(priors.RECENT_MONTHS // 2)
NO_MATCH = "overall (no customer attribute matches)"
TOO_FEW_MATCHES = "overall (too few recent customers match)"
NO_CUSTOMERS = "none (too few new customers)"


def project_value(marketing: pd.DataFrame, customers: NewCustomers | None) -> pd.DataFrame:
    """One row per segment and period of `marketing`, with the expected value of that period's signups.

    A segment's purchase rate is the posterior mean of a gamma-Poisson model centered on the overall rate.
    Without signups, purchases are valued directly.
    """
    columns = list_segment_columns(marketing)
    names = get_published_names(columns)
    if marketing.empty:
        return select_columns(pd.DataFrame(), list(names.values()), "projected_value")

    totals = marketing.groupby([*columns, "date"], dropna=False, as_index=False)[MEASURES].sum(min_count=1)
    has_signups, has_monthly_rows = totals["signups"].notna().any(), is_monthly(totals)
    overall_rate = totals["purchases"].sum() / totals["signups"].sum() if totals["signups"].any() else 0.0
    parts = []
    for values, periods in split_by_segment(totals, columns):
        purchases = periods["purchases"].sum() + priors.PURCHASE_RATE_PRIOR_COUNT
        prior_purchases = overall_rate * periods["signups"].sum() + priors.PURCHASE_RATE_PRIOR_COUNT
        rate = overall_rate * purchases / prior_purchases
        expected_purchases = periods["signups"] * rate if has_signups else periods["purchases"]
        clv, error, basis = _estimate_segment_clv(dict(zip(columns, values, strict=True)), customers)
        parts.append(
            periods.rename(columns=names).assign(
                segment=format_segment_name(values),
                period_days=periods["date"].dt.days_in_month if has_monthly_rows else 1,
                purchase_rate=rate if has_signups else np.nan,
                acquisition_clv=round(clv, 2),
                clv_basis=basis,
                projected_value=expected_purchases * round(clv, 2),
                relative_error=np.sqrt(max(1 - rate, 0) / purchases + error**2 + LAG_ERROR_SD**2),
            )
        )
    return select_columns(pd.concat(parts, ignore_index=True), list(names.values()), "projected_value")


def _estimate_segment_clv(
    segment: dict[str, object], customers: NewCustomers | None
) -> tuple[float, float, str]:
    """A segment's acquisition CLV, its relative error, and the columns that matched enough customers."""
    if customers is None:
        return np.nan, np.nan, NO_CUSTOMERS
    rows, matched, fallback_basis = customers.all_rows, [], NO_MATCH
    for column, value in segment.items():
        categories = customers.groups.get(match_attribute(column, customers.groups) or "", {})
        matches = [
            indices
            for category, indices in categories.items()
            if normalize_name(category) == normalize_name(value)
        ]
        intersection = rows[np.isin(rows, np.concatenate([rows[:0], *matches]))]
        if customers.has_enough_customers(intersection):
            rows = intersection
            matched.append(column)
        elif matches:
            fallback_basis = TOO_FEW_MATCHES
    return *customers.estimate_clv(rows), ", ".join(matched) or fallback_basis
