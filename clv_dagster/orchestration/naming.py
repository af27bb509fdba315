"""The Dagster names of our definitions, which a key prefix keeps apart from a host project's."""

from dataclasses import dataclass

import dagster as dg

RESOURCE_KEY = "clv"


@dataclass(frozen=True)
class Namespace:
    prefix: tuple[str, ...] = ()

    def get_asset_key(self, name: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, name])

    def qualify_name(self, name: str) -> str:
        """The name of a job, op, group, schedule or sensor."""
        return "_".join([*self.prefix, name]).replace("-", "_").replace(".", "_")

    @property
    def resource_key(self) -> str:
        return RESOURCE_KEY if self.prefix == (RESOURCE_KEY,) else self.qualify_name(RESOURCE_KEY)


NO_PREFIX = Namespace()
