"""A step: a Python function that writes the table or model of its own name into the warehouse."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from inspect import cleandoc
from pkgutil import iter_modules
from typing import Any

from clv_dagster.openmp import require_openmp
from clv_dagster.pipeline import steps
from clv_dagster.settings.forecast import TRAINED_SETTINGS
from clv_dagster.warehouse.connection import Warehouse

Metadata = dict[str, Any]  # numbers, text and small DataFrames
StepFunction = Callable[[Warehouse], Metadata]


@dataclass(frozen=True)
class Step:
    name: str
    group: str
    inputs: tuple[str, ...]
    settings: tuple[str, ...]
    trains: bool
    is_ephemeral: bool
    description: str
    run: StepFunction


def step(
    group: str, *inputs: str, settings: tuple[str, ...] = (), trains: bool = False, ephemeral: bool = False
) -> Callable[[StepFunction], Step]:
    """Declare a step that can read only the tables `inputs` and the `settings`.

    The table of a step that `trains` is stored with the model, and scoring reuses it, so its settings are the
    `TRAINED_SETTINGS` and the discount rate. An `ephemeral` step is not a Dagster asset.
    """

    if trains:
        settings = (
            *TRAINED_SETTINGS,
            "discount_rate",
        )  # the backtest is stated at that rate

    def declare_step(run: StepFunction) -> Step:
        return Step(
            run.__name__, group, inputs, settings, trains, ephemeral, cleandoc(run.__doc__ or ""), run
        )

    return declare_step


@cache
def load_steps() -> dict[str, Step]:
    """Every step that a module of `steps` declares, by name. This imports the modelling libraries."""
    require_openmp()
    modules = (import_module(f"{steps.__name__}.{module.name}") for module in iter_modules(steps.__path__))
    return {each.name: each for module in modules for each in vars(module).values() if isinstance(each, Step)}
