"""Hyperparameter search with seeded, in-memory Optuna studies whose trials run in parallel."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from clv_dagster.modeling import priors
from clv_dagster.modeling.cross_validation import predict_fold
from clv_dagster.modeling.datasets import TrainingSet
from clv_dagster.modeling.estimators import FAMILIES
from clv_dagster.modeling.parallel import run_parallel

if TYPE_CHECKING:
    from optuna import Study, Trial


@dataclass(frozen=True)
class SearchResult:
    """The parameters and validation error of each trial, in order."""

    parameters: list[dict[str, Any]]
    errors: list[float]

    @property
    def best_parameters(self) -> dict[str, Any]:
        """Empty, which selects the defaults, if there were no trials."""
        return self.parameters[np.argmin(self.errors)] if self.errors else {}

    def to_frame(self) -> pd.DataFrame:
        """One row per trial: `trial`, `error`, `is_best`, then a column per parameter."""
        table = pd.DataFrame({"trial": np.arange(len(self.errors)), "error": np.array(self.errors)})
        table["is_best"] = table["error"].rank(method="first") == 1
        return table.join(pd.DataFrame(self.parameters))


def create_study(seed: int, random_trial_count: int) -> "Study":
    """A tree-structured Parzen estimator study whose first `random_trial_count` trials are random."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(n_startup_trials=random_trial_count, seed=seed)
    return optuna.create_study(sampler=sampler)


def run_study(
    study: "Study",
    suggest_parameters: Callable[["Trial"], dict[str, Any]],
    compute_error: Callable[[dict[str, Any]], float],
    *,
    trial_count: int,
) -> SearchResult:
    """Minimize `compute_error` over `trial_count` trials, in batches of `TRIAL_BATCH_SIZE`."""
    result = SearchResult([], [])
    for start in range(0, trial_count, priors.TRIAL_BATCH_SIZE):
        trials = [study.ask() for _ in range(min(priors.TRIAL_BATCH_SIZE, trial_count - start))]
        candidates = [suggest_parameters(trial) for trial in trials]
        errors = run_parallel([partial(compute_error, parameters) for parameters in candidates])
        for trial, error in zip(trials, errors, strict=True):
            study.tell(trial, error)
        result.parameters.extend(candidates)
        result.errors.extend(errors)
    return result


def tune_family(data: TrainingSet, family: str, trial_count: int) -> SearchResult:
    """Minimize the squared error on the first fold, starting from the defaults. One trial needs no search."""
    if trial_count == 1:
        return SearchResult([], [])
    sample = data.select_rows(np.arange(0, len(data.y), 1 + len(data.y) // priors.MAX_TUNING_ROWS))
    study = create_study(data.random_state, priors.TRIAL_BATCH_SIZE)
    study.enqueue_trial(FAMILIES[family]().get_params())
    compute_error = partial(_compute_validation_error, sample, family)
    return run_study(study, FAMILIES[family].suggest_parameters, compute_error, trial_count=trial_count)


def _compute_validation_error(data: TrainingSet, family: str, parameters: dict[str, Any]) -> float:
    is_test = data.fold_index == 0
    squared_errors = (data.y[is_test] - predict_fold(data, family, parameters, fold=0)) ** 2
    # Rounded, so that summation order cannot break a tie.
    return float(f"{data.sample_weight[is_test] @ squared_errors / data.sample_weight.sum():.9g}")
