"""Marketing advice by segment, from the response of projected value to spend (SaaS paper, Eq. 11-13)."""

from typing import Any

import numpy as np
import pandas as pd

from clv_dagster.modeling.marketing.budget import split_budget
from clv_dagster.modeling.marketing.curve import SpendCurve, fit_spend_curve
from clv_dagster.modeling.marketing.segments import (
    resolve_targets,
    select_columns,
    split_by_segment,
)
from clv_dagster.modeling.marketing.unit_economics import compute_unit_economics, select_last_year
from clv_dagster.schemas import PUBLISHED

# Windows that end on the marketing table's last day.
CURVE_DAYS = 730
CURRENT_DAYS = 28
STALE_DAYS = 62  # two months: data that ends longer before the end of the as-of month gives no advice
NEEDS_DAILY_ROWS = "A spend curve needs spend and purchases by day."


def estimate_roi(
    projected: pd.DataFrame,
    monthly_shares: np.ndarray,
    *,
    target: float = 1.0,
    targets: dict[str, float] | None = None,
    budget: float | None = None,
    as_of_day: pd.Timestamp | None = None,
) -> pd.DataFrame:
    """One row per segment of `projected`: its spend curve, marginal ROI, advice and unit economics.

    `monthly_shares` is the share of acquisition CLV in each month of tenure. `targets` override `target`
    by segment name or value. `budget` is a total for a day. `as_of_day` ends the as-of month.
    """
    columns = [column for column in projected if column not in PUBLISHED["projected_value"]]
    if projected.empty:
        return select_columns(pd.DataFrame(), columns, "marketing_roi")

    period_ends = projected["date"] + pd.to_timedelta(projected["period_days"] - 1, unit="D")
    last_day = period_ends.max()
    projected = projected.assign(date=period_ends).sort_values("date")
    current_days = max(
        min(CURRENT_DAYS, (last_day - period_ends.min()).days + 1), projected["period_days"].iloc[-1]
    )
    is_stale = as_of_day is not None and (as_of_day - last_day).days > STALE_DAYS
    segments = split_by_segment(projected, columns)
    resolved_targets = resolve_targets([values for values, _ in segments], target, targets or {})
    rows = []
    for (_, periods), segment_target in zip(segments, resolved_targets, strict=True):
        days_ago = (last_day - periods["date"]).dt.days.to_numpy()
        row = periods.iloc[0][[*columns, "segment", "acquisition_clv", "clv_basis"]].to_dict()
        row |= {"target": segment_target, "advice": "unclear", "is_stale": is_stale}
        row |= compute_unit_economics(
            select_last_year(periods, last_day), row["acquisition_clv"], monthly_shares
        )
        if is_stale:
            row["reason"] = (
                f"The marketing data ends on {last_day:%Y-%m-%d}, too long before the as-of month."
            )
        else:
            row |= _compute_advice(periods, days_ago, segment_target)
            row["average_spend"] = periods["spend"][days_ago < CURRENT_DAYS].sum() / current_days
        rows.append(row)
    table = select_columns(pd.DataFrame(rows), columns, "marketing_roi")
    return table if budget is None or is_stale else table.assign(**split_budget(table, budget))


def _compute_advice(periods: pd.DataFrame, days_ago: np.ndarray, target: float) -> dict[str, Any]:
    is_used = (periods["spend"].to_numpy() > 0) & (days_ago < CURVE_DAYS)
    spend = (periods["spend"] / periods["period_days"]).to_numpy()[is_used]
    value, days_ago = periods["projected_value"].to_numpy()[is_used], days_ago[is_used]
    is_daily = periods["period_days"].iloc[0] == 1
    fit = (
        fit_spend_curve(-days_ago, spend, value) if is_daily else SpendCurve(failure_reason=NEEDS_DAILY_ROWS)
    )
    row: dict[str, Any] = {"a": fit.a, "c": fit.c}
    if not (days_ago < CURRENT_DAYS).any():
        return row | {"spend": 0.0, "reason": f"No spend in the last {CURRENT_DAYS} days."}
    current = spend[days_ago < CURRENT_DAYS].mean()
    spend_bounds = np.quantile(spend, [0.05, 0.95])
    row |= {
        "spend": current,
        "spend_low": min(spend_bounds[0], current),
        "spend_high": max(spend_bounds[1], current),
    }
    if fit.failure_reason:
        return row | {"reason": fit.failure_reason}

    # An error in purchase rate or CLV scales the whole curve, so more days do not reduce it.
    scale = np.exp(1.96 * periods["relative_error"].iloc[0] * np.array([-1, 1]))
    lower_margin, upper_margin = np.hypot(fit.margin_of_error, np.sort(fit.a * (scale - 1)))
    low, roi, high = np.array([fit.a - lower_margin, fit.a, fit.a + upper_margin]) * np.log1p(1 / current)
    row |= {
        "marginal_roi": roi,
        "marginal_roi_low": low,
        "marginal_roi_high": high,
        "flip_margin": target / roi if low > 0 else np.nan,
        "break_even_spend": np.exp(-target / fit.a) / -np.expm1(-target / fit.a) if low > 0 else np.nan,
    }
    if low < target <= high:
        return row | {"reason": f"The 95% interval, {low:.2f} to {high:.2f}, includes the target."}
    return row | {"advice": "increase" if low >= target else "decrease"}
