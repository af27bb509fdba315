"""Which tables of a work database are up to date, so that none is rebuilt needlessly or published stale.

A node's key hashes its code, the settings that it reads and the versions of its inputs. The version of an
input or a small table hashes its content. Any other is its key, because builds are deterministic.
"""

import hashlib
import re
import time
from collections.abc import Callable, Iterable
from datetime import date
from functools import cache
from pathlib import Path
from uuid import uuid4

from clv_dagster import ingest
from clv_dagster.errors import UserError
from clv_dagster.pipeline.graph import Check, Node
from clv_dagster.pipeline.step import Metadata, load_steps
from clv_dagster.settings import InputSettings, OperationSettings, Settings
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.manifest import BuildManifest, ManifestEntry, compute_hash
from clv_dagster.warehouse.model_card import get_installed_version
from clv_dagster.warehouse.sql_models import PACKAGE_DIRECTORY, SQL_DIRECTORY, load_sql_models

LIBRARIES = ("duckdb", "lightgbm", "numpy", "optuna", "pandas", "scikit-learn", "scipy", "skops", "xgboost")
INPUT_SETTINGS = {*InputSettings.model_fields, "as_of"}
SMALL_TABLE_ROWS = 1000
CHECKPOINT_SECONDS = 2  # a longer build is saved at once, which frees the blocks of the table it replaced
CODE_DIRECTORIES = {
    "input": [PACKAGE_DIRECTORY / "ingest"],
    "sql": [SQL_DIRECTORY / "macros"],
    "step": [PACKAGE_DIRECTORY / "modeling", PACKAGE_DIRECTORY / "pipeline" / "steps"],
    "publish": [PACKAGE_DIRECTORY / "report"],
}


class BuildCache:
    def __init__(self, warehouse: Warehouse, input_digest: str) -> None:
        self.warehouse = warehouse
        self._input_digest = input_digest
        self.manifest = BuildManifest(warehouse)

    def build_node(
        self, node: Node, build: Callable[[Node], Metadata], *, may_reuse: bool
    ) -> tuple[Metadata, bool]:
        """The node's metadata, and whether its table was reused."""
        self.require_built(node.name, node.dependencies)
        key = self._compute_key(node)
        # An input whose files have changed is read again, but it is not stale until then.
        source = self._input_digest if node.kind == "input" else None
        if may_reuse and self.manifest.has_key(node.name, key) and self.manifest[node.name].source == source:
            return self.manifest[node.name].result, True
        self.manifest.remove_entry(node.name)
        start = time.monotonic()
        metadata = build(node)
        data_version = self._hash_table(node.name) if self._is_versioned_by_content(node) else key
        self.manifest.add_entry(node.name, ManifestEntry(key, data_version, metadata, source))
        if time.monotonic() - start > CHECKPOINT_SECONDS:
            self.warehouse.execute_sql("checkpoint")
        return metadata, False

    def evaluate_check(self, node: Node, check: Check) -> str | None:
        """The check's failure message, evaluated again only if its SQL or a table that it reads changed."""
        name = f"{node.name}.{check.name}"
        key = compute_hash(self._render_sql(check.name), self._get_versions([node.name, *check.inputs]))
        if not self.manifest.has_key(name, key):
            self.manifest.add_entry(name, ManifestEntry(key, key, check.evaluate(self.warehouse)))
        return self.manifest[name].result

    def require_built(self, consumer: str, names: Iterable[str]) -> None:
        if missing := [name for name in names if name not in self.manifest]:
            raise UserError(
                f"{consumer} needs {', '.join(missing)}, which no run has built yet. "
                "Select it together with its upstream assets, or choose Materialize all."
            )

    def is_current(self, node: Node) -> bool:
        """Whether the node was built from the present code, settings and versions of its direct inputs."""
        return all(name in self.manifest for name in node.inputs) and self.manifest.has_key(
            node.name, self._compute_key(node)
        )

    def _is_versioned_by_content(self, node: Node) -> bool:
        """A small table that reads a setting or the date often comes out the same when those change."""
        if node.kind != "sql":
            return node.kind == "input"
        return (
            bool(re.search(r"var\(|current_date", load_sql_models()[node.name].text))
            and not self.warehouse.is_view(node.name)
            and self.warehouse.fetch_scalar(f"select count(*) from {node.name}") <= SMALL_TABLE_ROWS
        )

    def _compute_key(self, node: Node) -> str:
        settings = self.warehouse.settings.model_dump(include=_list_settings(node))
        definition = self._render_sql(node.name), settings, compute_code_version(node.kind, node.name)
        return compute_hash(_hash_environment(), definition, self._get_versions(node.inputs))

    def _render_sql(self, name: str) -> str:
        sql = self.warehouse.render_sql(name) if name in load_sql_models() else ""
        return sql.replace("current_date", str(date.today()))

    def _get_versions(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self.manifest[name].version for name in names}

    def _hash_table(self, table: str) -> str:
        content = self.warehouse.fetch_rows(f"select count(*), sum(hash(*columns(*))) from {table}")
        comment = self.warehouse.fetch_rows("select comment from duckdb_tables() where table_name = ?", table)
        return compute_hash(self.warehouse.get_columns(table), content, comment)


def compute_input_digest(input_path: Path, settings: Settings) -> str:
    """A hash of the input files and of how they are read. Inputs that a query computes never hash alike."""
    if settings.database or settings.queries or not input_path.exists():
        return str(uuid4())
    digests = {}
    for path in ingest.find_input_files(input_path).values():
        with path.open("rb") as file:
            digests[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return compute_hash(digests, settings.model_dump(include=INPUT_SETTINGS))


def compute_code_version(kind: str, name: str) -> str:
    """A hash of a SQL model and the macros, or of the Python packages behind another kind of node."""
    text = load_sql_models()[name].text if kind == "sql" else ""
    return compute_hash(text, [_hash_directory(directory) for directory in CODE_DIRECTORIES[kind]])


def _list_settings(node: Node) -> set[str]:
    """The settings that can affect a node other than through its rendered SQL."""
    if node.kind == "sql":
        return set()
    if node.kind == "input":
        return INPUT_SETTINGS
    return set(load_steps()[node.name].settings) - OperationSettings.model_fields.keys()


@cache
def _hash_directory(directory: Path) -> str:
    paths = [path for path in sorted(directory.rglob("*.*")) if path.suffix != ".pyc" and path.is_file()]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


@cache
def _hash_environment() -> str:
    shared_code = [_hash_directory(PACKAGE_DIRECTORY / name) for name in ("schemas", "settings", "warehouse")]
    return compute_hash(shared_code, [get_installed_version(name) for name in ("clv-dagster", *LIBRARIES)])
