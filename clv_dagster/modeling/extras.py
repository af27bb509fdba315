"""Optional dependencies."""

from importlib.util import find_spec

from clv_dagster.errors import UserError
from clv_dagster.settings import Settings

EXTRAS = {"xgboost": "compare", "pmdarima": "compare", "distributed": "dask"}


def require_extras(settings: Settings, comparing: bool = False) -> None:
    """Raise a `UserError` naming the extra to install if `settings` need a library that is absent."""
    needs = {
        "xgboost": "The family xgboost" if "xgboost" in settings.families else None,
        **(dict.fromkeys(["xgboost", "pmdarima"], "The model comparison") if comparing else {}),
        "distributed": "The setting dask_scheduler" if settings.dask_scheduler else None,
    }
    for library, purpose in needs.items():
        if purpose and not find_spec(library):
            raise UserError(
                f"{purpose} needs {library}, which comes with the `{EXTRAS[library]}` extra. "
                f"Install it with: pip install 'clv-dagster[{EXTRAS[library]}]'"
            )
