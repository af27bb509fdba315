"""Small businesses whose true values have closed forms. History ends in December 2025."""

import numpy as np
import pandas as pd

from clv_dagster.pipeline.direct import compute_tables
from clv_dagster.settings import Settings

MONTHS_AHEAD = np.arange(1, 61)
DISCOUNT_FACTORS = 1.10 ** (-MONTHS_AHEAD / 12)


def compute_multiple(monthly_churn, price_index=1):
    """Five-year value over MRR at a constant hazard: 47.5 without churn."""
    return ((1 - monthly_churn) ** MONTHS_AHEAD * price_index) @ DISCOUNT_FACTORS


def get_date(month, day=1):
    """The date of `day` in the month that is `month` months after December 2025."""
    return pd.Timestamp(2025, 12, day) + pd.DateOffset(months=int(month))


def simulate_mrr(customer_count, churn_by_month):
    """MRR of shape (customers, 1 + len(churn_by_month)), flat for each customer.

    Each month, that share of the paying customers is chosen at random and replaced by new ones. The share is
    exact up to rounding, so tolerances need not allow for sampling error in the overall rate.
    """
    rng = np.random.default_rng(0)
    churn_counts = np.diff(np.round(np.cumsum([0, *churn_by_month]) * customer_count)).astype(int)
    is_paying = np.zeros((customer_count + churn_counts.sum(), len(churn_counts) + 1), bool)
    paying, next_index = np.arange(customer_count), customer_count
    is_paying[paying, 0] = True
    for month, count in enumerate(churn_counts, 1):
        paying[rng.choice(customer_count, count, replace=False)] = next_index + np.arange(count)
        next_index += count
        is_paying[paying, month] = True
    return is_paying * rng.lognormal(5, 0.3, (len(is_paying), 1)).round(2)


def to_revenue_table(mrr):
    rows, columns = np.nonzero(mrr)
    months = pd.date_range(end=get_date(0), periods=mrr.shape[1], freq="MS")
    return pd.DataFrame(
        {"customer_id": [f"c{row}" for row in rows], "month": months[columns], "mrr": mrr[rows, columns]}
    )


def run_forecast(revenue, *table_names, firmographics=None, **settings):
    """`customer_clv`, indexed by customer, followed by the tables `table_names`."""
    inputs = {"revenue": revenue} | ({} if firmographics is None else {"firmographics": firmographics})
    tables = compute_tables(inputs, ["customer_clv", *table_names], Settings(trials=1, **settings))
    customers = tables["customer_clv"].set_index("customer_id").sort_index()
    assert (customers["as_of_month"] == get_date(0)).all()
    return customers, *(tables[name] for name in table_names)


def get_multiple(customers):
    return customers["clv"].sum() / customers["mrr"].sum()


def get_total_path(revenue_forecast):
    return revenue_forecast.query("segment_by == 'all'").sort_values("month", ignore_index=True)
