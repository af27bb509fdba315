"""The stored cross-sell model: the likeliest products of each customer, and the MRR that each would bring."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from clv_dagster.modeling.planning.cross_sell import AdoptionModel, Holdings, fit_without_leakage
from clv_dagster.modeling.planning.cross_sell_backtest import run_backtest

OFFERS_PER_CUSTOMER = 5
MIN_PROBABILITY = 0.00005  # lower ones round to zero


@dataclass(frozen=True)
class CrossSellModel:
    """An added product's MRR is `price_scales[product] * mrr ** size_elasticity`."""

    products: list[str]
    window_months: int
    adoption: AdoptionModel
    size_elasticity: float
    price_scales: np.ndarray
    backtest: list[dict[str, Any]]

    @classmethod
    def fit(cls, training: Holdings, current: Holdings, *, products: list[str], window_months: int) -> Self:
        adoption, training = fit_without_leakage(training, current)
        backtest = run_backtest(training, window_months)
        weights = backtest.reindex(range(len(products)), columns=["model_weight"], fill_value=0.0)
        records = backtest.rename(index=dict(enumerate(products))).reset_index(names="product")
        return cls(
            products,
            window_months,
            adoption.shrink_probabilities(weights["model_weight"].to_numpy()),
            *_fit_prices(training),
            backtest=[
                {str(name): value for name, value in row.items()} for row in records.to_dict("records")
            ],
        )

    def predict(self, current: Holdings) -> pd.DataFrame:
        """The likeliest additions within 12 months. A shorter window is extended at a constant hazard."""
        probabilities = 1 - (1 - self.adoption.predict(current)) ** (12 / self.window_months)
        base_rates = np.array([model.base_rate for model in self.adoption.product_models])
        likeliest = np.argsort(-probabilities, axis=1, kind="stable")[:, :OFFERS_PER_CUSTOMER]
        rows, ranks = np.nonzero(np.take_along_axis(probabilities, likeliest, axis=1) >= MIN_PROBABILITY)
        columns = likeliest[rows, ranks]
        mrr = current.features["mrr"].to_numpy(float)[rows]
        return pd.DataFrame(
            {
                "customer_id": current.features.index[rows],
                "product": pd.array(self.products, "str")[columns],
                "probability": probabilities[rows, columns],
                "base_rate": 1 - (1 - base_rates[columns]) ** (12 / self.window_months),
                "mrr_if_added": self.price_scales[columns] * mrr**self.size_elasticity,
            }
        )


def _fit_prices(training: Holdings) -> tuple[float, np.ndarray]:
    """The within-product slope of log added MRR on log MRR, in [0, 1], and each product's scale."""
    rows, columns = np.nonzero(training.added_mrr)
    mrr, added_mrr = training.features["mrr"].to_numpy(float)[rows], training.added_mrr[rows, columns]
    log_mrr = pd.Series(np.log(mrr))
    centered = (log_mrr - log_mrr.groupby(columns).transform("mean")).to_numpy()
    # The unit ridge keeps the slope at 0 where sizes hardly vary.
    elasticity = float(np.clip(centered @ np.log(added_mrr) / (centered @ centered + 1), 0, 1))
    weight = training.recency_weight[rows]
    added, size = (
        np.bincount(columns, weight * values, training.state.shape[1])
        for values in (added_mrr, mrr**elasticity)
    )
    return elasticity, added / np.where(size > 0, size, 1)
