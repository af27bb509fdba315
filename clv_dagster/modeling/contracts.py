"""What each customer had signed at its snapshot."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from clv_dagster.settings.forecast import MAX_HORIZON

ROUNDING_TOLERANCE = 0.005  # share of MRR below which a remainder is rounding, not revenue


class ContractPaths(NamedTuple):
    """MRR by customer and month ahead."""

    signed: np.ndarray
    scheduled: np.ndarray  # if every line without a notice or a signed successor renews unchanged


@dataclass(frozen=True)
class Contracts:
    """One entry per snapshot. A month-to-month customer has a term of 1 month that renews in 1 month.

    The step matrices have shape (n, MAX_HORIZON) and hold each path's change in every month ahead.
    """

    term_months: np.ndarray
    months_to_renewal: np.ndarray
    signed_steps: sparse.csr_array
    scheduled_steps: sparse.csr_array

    @classmethod
    def create_month_to_month(cls, count: int) -> Self:
        steps = sparse.csr_array((count, MAX_HORIZON))
        return cls(np.ones(count, int), np.ones(count, int), steps, steps)

    @property
    def has_term(self) -> np.ndarray:
        return (self.term_months > 1) | (self.months_to_renewal > 1)

    def select_rows(self, rows: np.ndarray) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    def scale_amounts(self, factor: np.ndarray) -> Self:
        """Multiply each row's steps by its `factor`."""
        scaling = sparse.diags_array(factor, format="csr")
        return replace(
            self, signed_steps=scaling @ self.signed_steps, scheduled_steps=scaling @ self.scheduled_steps
        )

    def compute_paths(self, mrr: np.ndarray, months: int) -> ContractPaths:
        """`mrr` is each customer's MRR in its snapshot month."""
        signed, scheduled = (
            steps[:, :months].toarray().cumsum(axis=1) for steps in (self.signed_steps, self.scheduled_steps)
        )
        scheduled += mrr[:, None]
        scheduled *= scheduled > ROUNDING_TOLERANCE * mrr[:, None]
        return ContractPaths(np.minimum(signed * (signed > 1e-6), scheduled), scheduled)

    def compute_line_retention(
        self, paths: ContractPaths, monthly_churn: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows whose contracts end at different times, and the share of their MRR retained by each month.

        A customer cannot churn before its last term ends, but it can cancel the lines that end earlier.
        """
        months = paths.signed.shape[1]
        last = np.arange(len(paths.signed)), (self.months_to_renewal - 2).clip(0, months - 1)
        is_unsigned = paths.signed[last] < (1 - ROUNDING_TOLERANCE) * paths.scheduled[last]
        rows = np.flatnonzero(is_unsigned & (self.months_to_renewal > 1))
        unsigned_share = (paths.scheduled[rows] - paths.signed[rows]) / paths.scheduled[rows].clip(1e-9)
        unsigned_share *= np.arange(1, months + 1) < self.months_to_renewal[rows, None]
        return rows, np.exp(-monthly_churn * unsigned_share.cumsum(axis=1))
