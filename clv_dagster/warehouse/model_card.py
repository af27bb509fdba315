"""The model stored in `clv.duckdb`: its card, whether it applies to a run, and restoring it for scoring."""

import json
from collections.abc import Mapping
from importlib.metadata import distributions
from typing import Any

from clv_dagster.errors import UserError
from clv_dagster.settings import Settings
from clv_dagster.settings.forecast import TRAINED_SETTINGS
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.manifest import ManifestEntry
from clv_dagster.warehouse.results_database import LAST_PUBLISHED, copy_tables
from clv_dagster.warehouse.sql_models import quote_identifier

# What scoring takes from the training run unless it is given. Margins have no command-line option, so
# leaving them out of the settings file is a choice and not a shorter command.
INHERITED_SETTINGS = {*TRAINED_SETTINGS, "discount_rate", "quantiles"} - {"margins"}
PACKAGE = "clv-dagster"
LIBRARIES = (PACKAGE, "lightgbm", "scikit-learn", "skops")
MODEL_SCHEMA = f"{LAST_PUBLISHED}.model"


class IncompatibleModelError(UserError):
    """The stored model cannot score this run. The caller, who knows the run's command, adds the remedy."""


def write_model_card(warehouse: Warehouse) -> None:
    """Write `model_card`: what a later run must know to tell whether this model applies to it."""
    settings = warehouse.settings
    libraries = [*LIBRARIES, *({"xgboost"} & set(settings.families))]
    warehouse.store_table(
        "model_card",
        """
        select
            as_of_month as trained_as_of, currency, short_horizon_months, horizon_months,
            (
                select max(rmse) filter (method = 'model') / nullif(max(rmse) filter (method = 'flat_mrr'), 0)
                from backtest where segment_by = 'all'
            )::double as error_against_flat_mrr,
            ? as settings, ? as features, ? as libraries
        from calendar, origins
        where purpose = 'forecast'
        """,
        settings.model_dump_json(include=set(TRAINED_SETTINGS)),
        json.dumps(warehouse.get_columns("customer_features")),
        json.dumps({name: get_installed_version(name) for name in libraries}),
    )


def store_model_tables(
    warehouse: Warehouse, entries: Mapping[str, ManifestEntry], *, run_id: str, lasting_settings: Settings
) -> None:
    """Replace the stored model by the tables in `entries`.

    `lasting_settings` leave out the values that were given for this run only.
    """
    warehouse.execute_sql(f"drop schema {MODEL_SCHEMA} cascade; create schema {MODEL_SCHEMA}")
    copy_tables(warehouse, "model", entries)
    warehouse.execute_sql(
        f"create table {MODEL_SCHEMA}.training_run as "
        "select ? as run_id, ? as inherited_settings, ? as manifest",
        run_id,
        lasting_settings.model_dump_json(include=INHERITED_SETTINGS),
        json.dumps({name: entry.to_json() for name, entry in entries.items()}),
    )


def has_stored_model(warehouse: Warehouse) -> bool:
    """Whether there is a stored model from this release, whose tables have the columns that it expects."""
    cards = warehouse.fetch_rows(f"select card from {MODEL_SCHEMA}.model_card as card")
    return any(
        json.loads(card["libraries"]).get(PACKAGE) == get_installed_version(PACKAGE) for (card,) in cards
    )


def read_stored_manifest(warehouse: Warehouse) -> dict[str, ManifestEntry]:
    entries = json.loads(warehouse.fetch_scalar(f"select manifest from {MODEL_SCHEMA}.training_run"))
    return {name: ManifestEntry.from_json(text) for name, text in entries.items()}


def restore_table(warehouse: Warehouse, table: str) -> None:
    warehouse.store_table(table, f"from {MODEL_SCHEMA}.{quote_identifier(table)}")


def resolve_scoring_settings(warehouse: Warehouse) -> Settings:
    """The run's settings, with those left unset inherited from training, and the model's two horizons."""
    card, provided = _read_card(warehouse), warehouse.settings
    for name, expected in json.loads(card["libraries"]).items():
        if (actual := get_installed_version(name)) != expected:
            raise IncompatibleModelError(
                f"The stored model needs {name} {expected}, but {actual} is installed."
            )
    inherited = json.loads(
        warehouse.fetch_scalar(f"select inherited_settings from {MODEL_SCHEMA}.training_run")
    )
    settings = provided.model_copy(
        update={name: value for name, value in inherited.items() if name not in provided.model_fields_set}
    )
    trained = json.loads(card["settings"])
    horizons = {"short_horizon": card["short_horizon_months"], "horizon": card["horizon_months"]}
    for name, trained_value in sorted((trained | horizons).items()):
        if (value := getattr(settings, name)) not in (trained[name], trained_value):
            raise IncompatibleModelError(
                f"The stored model was trained with {name} = {trained_value!r}, not {value!r}."
            )
    return settings.model_copy(update=horizons)


def validate_scoring_inputs(warehouse: Warehouse) -> None:
    """Refuse inputs that the stored model cannot score, or whose future it has seen."""
    card = _read_card(warehouse)
    [(as_of_month, currency)] = warehouse.fetch_rows("select as_of_month, currency from calendar")
    if card["trained_as_of"] > as_of_month:
        raise IncompatibleModelError(
            f"The stored model has seen data up to {card['trained_as_of']:%Y-%m}, "
            f"so it cannot forecast from {as_of_month:%Y-%m}."
        )
    if card["currency"] != currency:
        raise IncompatibleModelError(
            f"The stored model was trained on currency {card['currency']!r}, not {currency!r}."
        )
    expected, actual = json.loads(card["features"]), warehouse.get_columns("customer_features")
    if changed := sorted({name for name, _ in expected.items() ^ actual.items()}):
        raise IncompatibleModelError(
            f"The inputs' columns have changed since training. {len(changed)} features are missing, new or "
            f"of another type, such as {', '.join(map(repr, changed[:3]))}."
        )


def _read_card(warehouse: Warehouse) -> dict[str, Any]:
    cards = warehouse.fetch_rows(f"select card from {MODEL_SCHEMA}.model_card as card")
    if not cards:
        raise IncompatibleModelError("There is no stored model to score with.")
    return cards[0][0]


def get_installed_version(library: str) -> str:
    # XGBoost's CPU build is a distribution of another name.
    versions = (each.version for name in (library, f"{library}-cpu") for each in distributions(name=name))
    return next(versions, "none")
