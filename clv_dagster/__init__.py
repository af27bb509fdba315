"""Customer lifetime value for subscription businesses."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clv_dagster.orchestration.component import ClvComponent
    from clv_dagster.orchestration.factory import build_definitions
    from clv_dagster.pipeline.direct import compute_tables
    from clv_dagster.settings import Settings

__all__ = ["ClvComponent", "Settings", "build_definitions", "compute_tables"]

# Imported on first use, so that `clv --help` loads none of the libraries.
_MODULES = {
    "ClvComponent": "orchestration.component",
    "Settings": "settings",
    "build_definitions": "orchestration.factory",
    "compute_tables": "pipeline.direct",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
