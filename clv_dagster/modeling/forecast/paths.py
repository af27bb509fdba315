"""Forecast paths: each customer's survival and revenue in every month ahead."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True, kw_only=True)
class Paths:
    """Undiscounted arrays of shape (customers, months ahead). Amounts are conditional on survival."""

    hazard: np.ndarray  # the modeled probability of churning for good; notices are in `survival` only
    survival: np.ndarray
    signed: np.ndarray
    scheduled: np.ndarray
    floor: np.ndarray  # signed MRR less the expected shortfall within a term
    mrr: np.ndarray
    usage: np.ndarray

    @property
    def revenue(self) -> np.ndarray:
        return np.asarray(self.mrr + self.usage)

    @property
    def expected_revenue(self) -> np.ndarray:
        return np.asarray(self.survival * self.revenue)

    @property
    def expected_undecided(self) -> np.ndarray:
        """The expected revenue that no contract fixes."""
        return np.asarray(self.survival * (self.revenue - self.floor))

    def scale_undecided(self, factor: np.ndarray) -> Self:
        return replace(self, mrr=self.floor + (self.mrr - self.floor) * factor, usage=self.usage * factor)

    def scale_revenue(self, factor: np.ndarray) -> Self:
        return replace(self, mrr=np.maximum(self.floor, self.mrr * factor), usage=self.usage * factor)
