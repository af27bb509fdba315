"""Customer acquisition cost (CAC), lifetime value to CAC, and payback."""

import numpy as np
import pandas as pd


def select_last_year(periods: pd.DataFrame, last_day: pd.Timestamp) -> pd.DataFrame:
    return periods[periods["date"] > last_day - pd.DateOffset(years=1)]


def compute_unit_economics(periods: pd.DataFrame, clv: float, monthly_shares: np.ndarray) -> dict[str, float]:
    """From the spend and purchases of `periods`. `monthly_shares` splits `clv` by month of tenure."""
    spend, purchases = periods["spend"].sum(), periods["purchases"].sum()
    if not (spend and purchases):
        return {}
    cac = spend / purchases
    payback_indices = np.flatnonzero(clv * np.cumsum(monthly_shares) >= cac)
    return {
        "cac": cac,
        "clv_to_cac": clv / cac,
        "payback_months": payback_indices[0] + 1 if len(payback_indices) else np.nan,
    }


def summarize_all_spend(months: pd.DataFrame, clv: float, monthly_shares: np.ndarray) -> pd.DataFrame:
    """One row over the last 12 of `months`, or no row if they hold no spend or no purchases."""
    months = select_last_year(months, months["date"].max()) if len(months) else months
    if not (economics := compute_unit_economics(months, clv, monthly_shares)):
        return pd.DataFrame()
    totals = {
        "first_month": months["date"].min(),
        "last_month": months["date"].max(),
        "spend": months["spend"].sum(),
        "new_customers": months["purchases"].sum(),
        "acquisition_clv": clv,
    }
    return pd.DataFrame([totals | economics])
