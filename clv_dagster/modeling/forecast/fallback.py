"""Moving the forecast to a baseline that was clearly better in the backtest."""

from dataclasses import dataclass

import numpy as np

from clv_dagster.modeling.datasets import CustomerStates
from clv_dagster.modeling.evaluation.baselines import Baselines
from clv_dagster.modeling.forecast.paths import Paths


@dataclass(frozen=True)
class Fallback:
    """`baselines` must be fitted to the months that were tested, and no further."""

    method: str
    baselines: Baselines

    def correct_paths(self, paths: Paths, customers: CustomerStates) -> Paths:
        """The baseline's revenue in the tested months, and the model's changes from that level afterwards.

        Notices and signed terms still hold.
        """
        target = self.baselines.predict(self.method, customers) / customers.features[["margin"]].to_numpy()
        factor = target / paths.expected_revenue[:, : target.shape[1]].clip(1e-9)
        factor = np.where(paths.expected_revenue[:, : target.shape[1]] > 0, factor, 1)
        return paths.scale_revenue(
            np.pad(factor, ((0, 0), (0, paths.mrr.shape[1] - target.shape[1])), "edge")
        )
