"""The data that models are fitted to: forecast horizons, customer snapshots and training matrices."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from clv_dagster.modeling import priors
from clv_dagster.modeling.contracts import ContractPaths, Contracts
from clv_dagster.modeling.statistics import compute_weighted_quantile


def compute_discount_factors(month_count: int, annual_rate: float) -> np.ndarray:
    """The present value of 1 paid in each of months 1 to `month_count`."""
    return (1 + annual_rate) ** (-np.arange(1, month_count + 1) / 12)


@dataclass(frozen=True)
class Horizons:
    """T′ and T, in months."""

    short_months: int
    long_months: int


@dataclass(frozen=True, kw_only=True)
class CustomerStates:
    """What was known about customers at the end of a month in which they paid. One row each."""

    features: pd.DataFrame
    contracts: Contracts

    def __len__(self) -> int:
        return len(self.features)

    def select_rows(self, rows: np.ndarray) -> Self:
        arrays = {
            field.name: values[rows]
            for field in fields(self)
            if isinstance(values := getattr(self, field.name), np.ndarray)
        }
        return replace(
            self, features=self.features.iloc[rows], contracts=self.contracts.select_rows(rows), **arrays
        )


@dataclass(frozen=True, kw_only=True)
class Snapshots(CustomerStates):
    """Past customer states with what followed.

    The monthly arrays have shape (rows, months ahead), are undiscounted, and hold NaN where censored. The
    others have shape (rows,).
    """

    monthly_mrr: np.ndarray
    monthly_usage: np.ndarray | None  # usage charges; None if the business has none
    monthly_values: np.ndarray  # MRR and usage charges, times margin
    customer_index: np.ndarray  # non-negative integers
    family_index: np.ndarray  # the same, for the ultimate parent
    observed_month_count: np.ndarray  # months from the snapshot to the forecast origin
    sample_weight: np.ndarray  # inverse sampling probability
    assumed_churn: float = 0.0  # annual churn rate to impose on an export without churned customers

    def censor_last_months(self, month_count: int) -> Self:
        """The snapshots as they were observable `month_count` months earlier."""
        earlier = self.select_rows(self.observed_month_count > month_count)
        observed_month_count = earlier.observed_month_count - month_count
        width = min(self.monthly_mrr.shape[1], observed_month_count.max(initial=1))
        earlier = earlier.censor_cells(np.arange(width) >= observed_month_count[:, None])
        return replace(earlier, observed_month_count=observed_month_count)

    def censor_cells(self, is_censored: np.ndarray) -> Self:
        """Set outcomes to NaN where `is_censored`, and drop the months beyond its width."""
        outcomes: dict[str, Any] = {
            name: np.where(is_censored, np.nan, values[:, : is_censored.shape[1]])
            for name in ("monthly_mrr", "monthly_usage", "monthly_values")
            if (values := getattr(self, name)) is not None
        }
        return replace(self, **outcomes)

    def compute_size_weight(self, size: np.ndarray) -> np.ndarray:
        """A fitting weight that grows less than in proportion to `size`, and not among the largest rows."""
        cap = compute_weighted_quantile(size, self.sample_weight, priors.SIZE_WEIGHT_CAP_QUANTILE)
        return np.asarray(self.sample_weight * np.minimum(size, cap) ** priors.SIZE_WEIGHT_EXPONENT)

    @cached_property
    def fold_index(self) -> np.ndarray:
        """Each row's cross-validation fold. All rows of a cluster share one."""
        return np.asarray(self.cluster_index % priors.FOLD_COUNT)

    @cached_property
    def cluster_index(self) -> np.ndarray:
        """Groups of dependent rows: a family's, or a customer's if its family is very large."""
        is_large = np.bincount(self.family_index)[self.family_index] > priors.MAX_CLUSTER_SHARE * len(self)
        first_customer = np.full(self.family_index.max() + 1, self.customer_index.max())
        np.minimum.at(first_customer, self.family_index, self.customer_index)
        clusters = np.where(is_large, self.customer_index, first_customer[self.family_index])
        return np.unique(clusters, return_inverse=True)[1]

    @cached_property
    def contract_paths(self) -> ContractPaths:
        return self.contracts.compute_paths(self.features["mrr"].to_numpy(), self.monthly_mrr.shape[1])

    @property
    def monthly_revenue(self) -> np.ndarray:
        return self.monthly_mrr if self.monthly_usage is None else self.monthly_mrr + self.monthly_usage

    @cached_property
    def history_months(self) -> int:
        """The longest span that follows a snapshot without censoring. It can exceed the outcomes' width."""
        observed = int(np.isfinite(self.monthly_mrr).any(axis=0).sum())
        return int(self.observed_month_count.max()) if observed == self.monthly_mrr.shape[1] else observed

    @property
    def fitted_months(self) -> int:
        """The months ahead that are observed from enough snapshot months to be fitted."""
        return min(self.monthly_mrr.shape[1], self.history_months - min(11, self.history_months // 4))

    @cached_property
    def overlap_weight(self) -> np.ndarray:
        """By cell, its share of a customer-month that many snapshots observe. Nearer snapshots take more.

        The number of other snapshots is an expectation: the actual number depends on the outcome.
        """
        observed, width = self.observed_month_count, self.monthly_mrr.shape[1]
        key = self.customer_index * (observed.max() + 1) + observed
        has_successor = (self.monthly_mrr[:, 0] > 0) & (observed > 1)
        density = np.isin(key[has_successor] - 1, key).sum() / max(has_successor.sum(), 1)
        earlier_count = np.minimum(
            self.features["tenure_months"].to_numpy(int) - 1, observed.max() - observed
        )
        own = 1 / np.arange(1, width + 1, dtype=np.float32)
        total = own.cumsum().take(earlier_count[:, None] + np.arange(width), mode="clip")
        return np.asarray(own / (own + np.float32(density) * (total - own)))

    @cached_property
    def survival(self) -> np.ndarray:
        """By cell, the probability that the customer had not yet churned for good; NaN where censored.

        It is 1 up to the last payment. After that, it is the Kaplan-Meier probability that a customer who has
        paid nothing for so long will pay again (a mixture cure model).
        """
        is_observed, is_paid = np.isfinite(self.monthly_mrr), self.monthly_mrr > 0
        width, observed = is_paid.shape[1], is_observed.sum(axis=1)
        lag = np.arange(width)
        last_paid = np.where(is_paid, lag + 1, 0).max(axis=1)

        lapsed = np.flatnonzero((is_observed & ~is_paid).any(axis=1))
        start = (~is_paid[lapsed]).argmax(axis=1)
        is_return = is_paid[lapsed] & (lag > start[:, None])
        has_returned = is_return.any(axis=1)
        gap = np.where(has_returned, is_return.argmax(axis=1), observed[lapsed] - 1) - start
        weight = 1 / (1.0 + start)
        at_risk = np.bincount(gap, weight, width + 1)[::-1].cumsum()[::-1]
        return_hazard = np.bincount(gap, weight * has_returned, width + 1) / (at_risk + 1)
        will_return = 1 - np.cumprod(1 - return_hazard[::-1])[::-1]

        survival = np.where(lag < last_paid[:, None], 1, will_return[observed - last_paid][:, None])
        return np.where(is_observed, survival, np.nan).astype(np.float32)


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """An estimator's input. `X` has shape (rows, columns), and the other arrays (rows,)."""

    X: np.ndarray
    y: np.ndarray
    sample_weight: np.ndarray
    customer_index: np.ndarray
    fold_index: np.ndarray
    label_months: int  # labels overlap, so up to this many rows of a customer are one observation
    random_state: int

    def select_rows(self, rows: np.ndarray) -> Self:
        arrays = ("X", "y", "sample_weight", "customer_index", "fold_index")
        return replace(self, **{name: getattr(self, name)[rows] for name in arrays})

    @property
    def design_effect(self) -> float:
        """Rows per independent observation."""
        return min(len(self.y) / len(np.unique(self.customer_index)), self.label_months)
