"""Every setting, typed once for `clv.toml`, the command line and Dagster's Launchpad."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, ValidationError

from clv_dagster.errors import UserError
from clv_dagster.settings.forecast import ForecastSettings
from clv_dagster.settings.inputs import INPUT_TABLES, InputSettings
from clv_dagster.settings.operations import OperationSettings
from clv_dagster.settings.planning import PlanningSettings

__all__ = [
    "INPUT_TABLES",
    "InputSettings",
    "OperationSettings",
    "Settings",
    "get_config_path",
    "get_explicit_values",
    "load_settings",
]


class Settings(OperationSettings, PlanningSettings, ForecastSettings, InputSettings):
    """What a user may choose. Nothing is needed for a first run."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)

    @property
    def recorded_settings(self) -> str:
        """The JSON that history keeps with a forecast. It names no database and holds no query."""
        names = {*InputSettings.model_fields, *ForecastSettings.model_fields}
        names -= {"as_of", "short_horizon", "horizon", "database", "database_tables", "queries"}
        terms = self.model_dump(include={"discount_rate", "margins"})
        return json.dumps(terms | self.model_dump(mode="json", include=names, exclude_defaults=True))


def get_explicit_values(settings: Settings | None) -> dict[str, Any]:
    """The values that were passed to `settings`, as overrides for `load_settings`."""
    return settings.model_dump(exclude_unset=True) if settings else {}


def get_config_path(input_path: Path) -> Path:
    """The default settings file: `clv.toml` in the input directory, or beside a single input file."""
    return (input_path.parent if input_path.is_file() else input_path) / "clv.toml"


def load_settings(input_path: Path, config_path: Path | None = None, **overrides: Any) -> Settings:
    """Read `config_path`, or the default settings file if it exists, then apply `overrides` not None."""
    path = config_path or get_config_path(input_path)
    try:
        stored = tomllib.loads(path.read_text("utf-8-sig")) if config_path or path.is_file() else {}
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read settings from {path}: {error}. Give a TOML file in UTF-8.") from None
    provided = {name: value for name, value in overrides.items() if value is not None}
    try:
        return Settings(**stored | provided)
    except ValidationError as error:
        problems = {problem["loc"][:1]: problem for problem in reversed(error.errors())}.values()
        raise UserError("\n".join(_format_error(problem, path, provided) for problem in problems)) from None


def _format_error(problem: Mapping[str, Any], path: Path, provided: dict[str, Any]) -> str:
    cause = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        return f"Impossible settings: {cause}."
    name = problem["loc"][0]
    source = "" if name in provided else f" in {path}"
    if name not in Settings.model_fields:
        return (
            f"Unknown setting '{name}'{source}. Remove it, or use one of: {', '.join(Settings.model_fields)}."
        )
    key = ".".join(str(part) for part in problem["loc"] if "[" not in str(part) and part != "constrained-int")
    return f"Bad setting '{key}'{source}: {cause}. {Settings.model_fields[name].description}"
