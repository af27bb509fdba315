"""The ranges of parents' values, from the summed paths of customers that may leave together."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from clv_dagster.modeling.datasets import CustomerStates
from clv_dagster.modeling.forecast.forecaster import Forecaster
from clv_dagster.modeling.forecast.intervals import Draws
from clv_dagster.modeling.forecast.valuation import list_month_weights, name_quantile_column

LEVELS = [0.05, 0.95]


@dataclass(frozen=True)
class FamilyDraws:
    parent_ids: np.ndarray  # sorted
    draws: np.ndarray  # shape (parents, values, parts of `Draws`, draws)

    @classmethod
    def simulate_draws(
        cls,
        forecaster: Forecaster,
        customers: CustomerStates,
        parent_ids: np.ndarray,
        *,
        discount_rate: float,
    ) -> Self:
        """`customers` are sorted by `parent_ids`. A family may continue in the next batch."""
        forecast = forecaster.predict(customers)
        sample = forecast.sample_paths()
        totals = [
            sample.compute_totals(weights)
            for weights in list_month_weights(forecaster.horizons, discount_rate).values()
        ]
        draws = np.array([[each.guaranteed, each.undecided] for each in totals]).transpose(2, 0, 1, 3)
        rng = np.random.default_rng(list(customers.features.index[0].encode()))
        order = forecaster.quantile_model.draw_member_orders(len(customers), rng)
        draws = (
            np.take_along_axis(draws, order[:, None, None], axis=-1) * forecast.margin[:, None, None, None]
        )
        starts = np.flatnonzero(np.append(True, parent_ids[1:] != parent_ids[:-1]))
        return cls(parent_ids[starts], np.add.reduceat(draws, starts))

    def summarize_draws(self, forecaster: Forecaster) -> pd.DataFrame:
        columns = {"parent_id": self.parent_ids}
        for index, (name, weights) in enumerate(list_month_weights(forecaster.horizons, 0).items()):
            systematic_sd = float(forecaster.quantile_model.compute_systematic_sd(len(weights)))
            quantiles = Draws(*self.draws[:, index].swapaxes(0, 1)).compute_quantiles(LEVELS, systematic_sd)
            columns |= {
                name_quantile_column(name, level): quantiles[:, column] for column, level in enumerate(LEVELS)
            }
        return pd.DataFrame(columns)


def compute_family_quantiles(forecaster: Forecaster, batches: Iterable[FamilyDraws]) -> pd.DataFrame:
    """One row per parent. A family that spans batches is summarized with the last of them."""
    tables, previous = [pd.DataFrame()], None
    for batch in batches:
        if previous and previous.parent_ids[-1] == batch.parent_ids[0]:
            batch.draws[0] += previous.draws[-1]
        tables.append(batch.summarize_draws(forecaster))
        previous = batch
    quantiles = pd.concat(tables, ignore_index=True)
    return quantiles.drop_duplicates("parent_id", keep="last") if previous else quantiles
