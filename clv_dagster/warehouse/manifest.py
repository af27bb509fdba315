"""The build manifest: what each table of a work database was built from, and what its build reported."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from clv_dagster.warehouse.connection import Warehouse


@dataclass(frozen=True)
class ManifestEntry:
    key: str  # a hash of the code, settings and input versions
    version: str  # identifies the content: the key itself wherever the build is deterministic
    result: Any = None  # JSON values and DataFrames
    source: str | None = None  # for an input, a digest of the files that it was read from

    def to_json(self) -> str:
        return json.dumps(vars(self), default=_encode_value)

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text, object_hook=_decode_frame))


class BuildManifest:
    """Stored in the work database, so that after a crash it describes exactly the tables that survived."""

    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        # An append-only log, in which a null entry removes a name.
        warehouse.execute_sql("create table if not exists build_manifest (name varchar, entry varchar)")
        warehouse.execute_sql(
            "delete from build_manifest "
            "where rowid not in (select max(rowid) from build_manifest group by name)"
        )
        self._entries = {
            name: ManifestEntry.from_json(entry)
            for name, entry in warehouse.fetch_rows("from build_manifest where entry is not null")
        }

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def __getitem__(self, name: str) -> ManifestEntry:
        return self._entries[name]

    def has_key(self, name: str, key: str) -> bool:
        return name in self and self[name].key == key

    def add_entry(self, name: str, entry: ManifestEntry) -> None:
        self._entries[name] = entry
        self._append_row(name, entry.to_json())

    def remove_entry(self, name: str) -> None:
        if self._entries.pop(name, None):
            self._append_row(name, None)

    def _append_row(self, name: str, entry: str | None) -> None:
        self._warehouse.execute_sql("insert into build_manifest values (?, ?)", name, entry)


def compute_hash(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _encode_value(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return {"__frame__": value.to_dict("list")}
    return value.item() if hasattr(value, "item") else str(value)


def _decode_frame(value: dict[str, Any]) -> Any:
    return pd.DataFrame(value["__frame__"]) if "__frame__" in value else value
