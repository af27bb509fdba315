"""The definitions as a Dagster component, for a host project's `defs.yaml`."""

from typing import Any

import dagster as dg
from pydantic import Field

from clv_dagster.orchestration.factory import build_definitions
from clv_dagster.settings import Settings


class ClvComponent(dg.Component, dg.Model, dg.Resolvable):
    """Customer lifetime value from a billing export: assets, checks, jobs, schedules and a sensor."""

    data: str = Field(description="The input directory or revenue file, relative to the project root.")
    output_directory: str = Field(description="Where results are published, relative to the project root.")
    settings: dict[str, Any] = Field(default={}, description="Values that override those in clv.toml.")
    key_prefix: str | None = Field(default=None, description="A prefix for asset keys and job names.")
    upstream: dict[str, str] = Field(
        default={}, description="For an input, the key of the asset that writes it, like billing/mrr."
    )

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return build_definitions(
            context.project_root / self.data,
            context.project_root / self.output_directory,
            settings=Settings(**self.settings),
            key_prefix=self.key_prefix,
            upstream=self.upstream,
        )
