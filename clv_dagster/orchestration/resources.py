"""The one resource: the settings that the Launchpad overrides for a run."""

from typing import Any

import dagster as dg
from pydantic import Field, create_model

from clv_dagster.orchestration.naming import Namespace
from clv_dagster.pipeline.run_config import RunConfig
from clv_dagster.settings import Settings, load_settings

# Run config is stored before it is validated, so the Launchpad has no field for a URL or a query.
FILE_ONLY_SETTINGS = {"database", "database_tables", "queries", "output_database", "output_schema"}
# Dagster config has no unions, literals or bounds: `Settings` validates those.
JSON_TYPES = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "array": list,
    "object": dict[str, Any],
}


def create_settings_resource(config: RunConfig) -> dg.ResourceDefinition:
    """Its config is validated as the execution plan is built, so an impossible value launches no run."""

    def validate_overrides(values: dict[str, Any]) -> dict[str, Any]:
        if provided := {name: value for name, value in values.items() if value is not None}:
            load_settings(config.input_path, config.config_path, **config.overrides | provided)
        return values

    fields: dict[str, Any] = {
        name: (_get_field_type(schema), Field(None, description=schema.get("description")))
        for name, schema in Settings.model_json_schema()["properties"].items()
        if name not in FILE_ONLY_SETTINGS
    }
    resource_class = create_model("LaunchpadSettings", __base__=dg.ConfigurableResource, **fields)
    return (
        resource_class()
        .get_resource_definition()
        .configured(
            validate_overrides,
            resource_class.to_config_schema().as_field(),
            description="Settings for this run only. Where one is null, clv.toml or the default applies.",
        )
    )


def create_run_config(namespace: Namespace, **settings: Any) -> dict[str, Any]:
    return {"resources": {namespace.resource_key: {"config": settings}}}


def create_launchpad_defaults(namespace: Namespace) -> dict[str, Any]:
    """What the Launchpad opens with. The values are null, because each run reads clv.toml afresh."""
    return create_run_config(namespace, **dict.fromkeys(Settings.model_fields.keys() - FILE_ONLY_SETTINGS))


def _get_field_type(schema: dict[str, Any]) -> Any:
    types = {option.get("type") for option in schema.get("anyOf", [schema])} - {"null"}
    return JSON_TYPES[types.pop()] | None if len(types) == 1 else Any
