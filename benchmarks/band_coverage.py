"""How often the 95% bands of quantile regression cover the true slope, on simulated data.

Run with `python benchmarks/band_coverage.py [REPEATS]`. The data follow y = 2x + (0.3 + 0.6x) e, so the true
slope at a quantile is 2 plus 0.6 times that quantile of e. Any further covariates have no effect.
"""

import sys
from typing import Any

import numpy as np
from scipy import stats

from clv_dagster.modeling.quantile_regression import QUANTILES, QuantileRegression

ERRORS = {"exponential": stats.expon(), "log-normal": stats.lognorm(0.8), "left-skewed": stats.gumbel_l()}
SHAPES = ((200, 1), (1000, 6))


def measure_coverage(errors: Any, rows: int, covariates: int, sample_count: int) -> np.ndarray:
    """The share of samples whose band holds the true slope, at each quantile."""
    rng, true_slopes, covered = np.random.default_rng(1), 2 + 0.6 * errors.ppf(QUANTILES), []
    for _ in range(sample_count):
        X = rng.uniform(0, 4, (rows, covariates))
        y = 2 * X[:, 0] + (0.3 + 0.6 * X[:, 0]) * errors.rvs(rows, random_state=rng)
        model = QuantileRegression().fit(X, y)
        covered.append(np.abs(model.coef_[:, 0] - true_slopes) <= model.margins_[:-1, 1])
    return np.mean(covered, axis=0)


def main(sample_count: int = 1000) -> None:
    print("| Errors | Rows | Covariates | Mean | Lowest | Highest |\n|---|---|---|---|---|---|")
    for rows, covariates in SHAPES:
        for name, errors in ERRORS.items():
            shares = measure_coverage(errors, rows, covariates, sample_count)
            cells = " | ".join(f"{share:.1%}" for share in (shares.mean(), shares.min(), shares.max()))
            print(f"| {name} | {rows:,} | {covariates} | {cells} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
