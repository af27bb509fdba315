"""Sums of customers' monthly paths by segment, with the error terms that their ranges need."""

import numpy as np
import pandas as pd
from scipy import sparse

from clv_dagster.modeling.forecast.hazard import HazardModel
from clv_dagster.modeling.forecast.intervals import QuantileModel
from clv_dagster.modeling.forecast.valuation import compute_shared_error


def sum_segment_paths(
    hazard: HazardModel,
    quantiles: QuantileModel,
    customers: dict[str, np.ndarray],
    memberships: pd.DataFrame,
    *,
    guaranteed_share: float,
) -> pd.DataFrame:
    """One row per segment_key and month ahead.

    Args:
        customers: columns of `customer_forecasts`, of shape (customers, months) or (customers, 1).
        memberships: the `share` of the customer in each `row` that belongs to each `segment_key`.
    """
    expected, committed, survival = (
        customers[name] for name in ("expected_mrr", "committed_mrr", "survival_probability")
    )
    months = expected.shape[1]
    variation = customers["revenue_variation"] * quantiles.windows[0].compute_monthly_scale(months)
    variance = (
        expected**2 * ((1 + variation**2) / survival.clip(1e-5) - 1) * customers["family_variance_factor"]
    )
    keys, segment_index = np.unique(memberships["segment_key"], return_inverse=True)
    shares = sparse.csr_array(
        (memberships["share"], (segment_index, memberships["row"])), shape=(len(keys), len(expected))
    )
    sums = {
        "committed_mrr": shares @ committed,
        "expected_mrr": shares @ expected,
        "expected_usage_revenue": shares
        @ np.nan_to_num(np.broadcast_to(customers["expected_usage_revenue"], expected.shape)),
        "expected_customers": shares.sign() @ customers["active_probability"],
        "minimum_mrr": shares @ (guaranteed_share * committed * (survival == 1)),
        "own_variance": shares.power(2) @ variance,
        "shared_sd": shares
        @ compute_shared_error(hazard, quantiles, expected=expected, committed=committed, survival=survival),
    }
    index = pd.MultiIndex.from_product([keys, range(1, months + 1)], names=["segment_key", "months_ahead"])
    return pd.DataFrame({name: values.ravel() for name, values in sums.items()}, index).reset_index()
