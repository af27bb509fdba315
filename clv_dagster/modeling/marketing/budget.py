"""The optimal split of a fixed daily budget over segments, bounded by observed spend."""

import numpy as np
import pandas as pd


def split_budget(segments: pd.DataFrame, budget: float) -> pd.DataFrame:
    """`budget_spend`, `budget_gain` and `budget_note` for each row of the ROI table.

    At the optimum, every unconstrained segment has the same marginal ROI / target, which makes spend
    proportional to a / target. Amounts are per calendar day, so days without spend count.
    """
    current = segments["average_spend"]
    share_of_days = current / segments["spend"]
    is_adjustable = (segments["marginal_roi_low"] > 0) | (segments["advice"] == "decrease")
    weights = (
        (share_of_days * segments["a"].clip(lower=0) / segments["target"]).where(is_adjustable, 0).to_numpy()
    )
    low = (share_of_days * segments["spend_low"]).where(is_adjustable, current).to_numpy()
    high = np.where(weights > 0, share_of_days * segments["spend_high"], low)

    # Total spend is piecewise linear in the common multiple of `weights`, with a knot at each bound.
    knots = np.unique(
        [0, *(low[weights > 0] / weights[weights > 0]), *(high[weights > 0] / weights[weights > 0])]
    )
    totals = [(knot * weights).clip(low, high).sum() for knot in knots]
    optimum = (np.interp(budget, totals, knots) * weights).clip(low, high)

    note = pd.Series(None, segments.index, "str")
    note[np.isclose(optimum, high)] = "At the top of observed spend."
    note[np.isclose(optimum, low)] = "At the bottom of observed spend."
    note[~is_adjustable] = "Held at current spend, as its response is not known."
    if not np.isclose(optimum.sum(), budget):
        range_note = (
            f"The data supports budgets from {low.sum():,.0f} to {high.sum():,.0f} a day, "
            f"so this splits {optimum.sum():,.0f}, not {budget:,.0f}. "
        )
        note = (range_note + note.fillna("")).str.strip()
    gain = share_of_days * segments["a"] * np.log(optimum / current)
    return pd.DataFrame(
        {"budget_spend": optimum, "budget_gain": gain.where(is_adjustable, 0), "budget_note": note}
    )
