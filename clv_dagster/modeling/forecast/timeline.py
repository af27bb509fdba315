"""Where a future month falls in a customer's contract, tenure and calendar, as regression terms."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from clv_dagster.modeling import priors
from clv_dagster.modeling.contracts import Contracts

Terms = list[np.ndarray]

TIMELINE_FEATURES = ("tenure_months", "tenure_is_lower_bound", "months_since_mrr_change", "calendar_month")


class Timeline(NamedTuple):
    """Arrays that broadcast against each other. `lag` counts months after the snapshot, from 1."""

    lag: np.ndarray
    term_months: np.ndarray
    months_to_renewal: np.ndarray
    snapshot_tenure: np.ndarray  # 0 where the customer's start precedes the data
    snapshot_month: np.ndarray  # of the year, 1 to 12
    change_phase: np.ndarray  # months since the last change of MRR, modulo 12; -1 for none

    @classmethod
    def from_features(cls, features: pd.DataFrame, contracts: Contracts) -> Self:
        tenure, unchanged = (
            features[name].to_numpy(int) for name in ("tenure_months", "months_since_mrr_change")
        )
        is_dated, phase = features["tenure_is_lower_bound"].to_numpy() == 0, (unchanged - 1) % 12
        # A change on an anniversary says nothing more than tenure does, and would count that month twice.
        has_phase = (unchanged < np.minimum(tenure, 36)) & ~(is_dated & (phase == (tenure - 1) % 12))
        return cls(
            np.ones(len(features), int),
            contracts.term_months,
            contracts.months_to_renewal,
            tenure * is_dated,
            features["calendar_month"].to_numpy(int),
            np.where(has_phase, phase, -1),
        )

    def select_cells(self, rows: np.ndarray, lag: np.ndarray) -> Self:
        return type(self)(lag, *(values[rows] for values in self[1:]))

    def list_contract_groups(self, months: int) -> tuple[Self, np.ndarray]:
        """The distinct contracts and tenures, broadcasting to (groups, months), and each row's group."""
        return self._list_groups(
            (self.term_months * 4096 + self.months_to_renewal) * 4096 + self.snapshot_tenure, months
        )

    def list_calendar_groups(self, months: int) -> tuple[Self, np.ndarray]:
        """The same for the calendar month, `change_phase` and `has_term`."""
        return self._list_groups(
            (self.snapshot_month * 16 + self.change_phase + 1) * 2 + self.has_term, months
        )

    def _list_groups(self, key: np.ndarray, months: int) -> tuple[Self, np.ndarray]:
        _, first, group_index = np.unique(key, return_index=True, return_inverse=True)
        return self.select_cells(first[:, None], np.arange(1, months + 1)), group_index

    @property
    def has_term(self) -> np.ndarray:
        return (self.term_months > 1) | (self.months_to_renewal > 1)

    @property
    def renewal_count(self) -> np.ndarray:
        """Renewal decisions up to and including this month."""
        return self.has_term * np.maximum((self.lag - self.months_to_renewal) // self.term_months + 1, 0)

    @property
    def is_renewal(self) -> np.ndarray:
        elapsed = self.lag - self.months_to_renewal
        return self.has_term & (elapsed >= 0) & (elapsed % self.term_months == 0)

    @property
    def is_in_term(self) -> np.ndarray:
        return self.has_term & ~self.is_renewal

    @property
    def elapsed_months(self) -> np.ndarray:
        """Months paid before this one. An unknown tenure counts as mature."""
        return np.where(
            self.snapshot_tenure > 0, self.snapshot_tenure + self.lag - 1, priors.MATURE_TENURE_MONTHS
        )

    def is_anniversary(self, period: int = 12, shift: int = 0) -> np.ndarray:
        return (
            (self.snapshot_tenure > 0)
            & (self.elapsed_months > shift)
            & (self.elapsed_months % period == shift)
        )

    def compute_decay(self, months: float) -> np.ndarray:
        return np.asarray(np.exp((1 - self.lag) / months))
