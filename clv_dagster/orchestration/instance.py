"""The Dagster instance in the output directory, which `clv run` and `clv ui` share."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import dagster as dg
import sqlalchemy
from filelock import FileLock

from clv_dagster.pipeline.run_config import RunConfig

CONCURRENCY_CONFIG = """\
# Runs take turns through a file lock, so a killed run blocks no other. A backfill starts one month at a time.
concurrency:
  runs:
    max_concurrent_runs: -1
    tag_concurrency_limits:
      - key: dagster/backfill
        value:
          applyLimitPerUniqueValue: true
        limit: 1
"""
DEFAULT_CONFIG = f"""\
# Written once by clv, and yours to edit.
telemetry:
  enabled: false
nux:
  enabled: false
{CONCURRENCY_CONFIG}\
compute_logs:
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
"""
# What release 0.1.0 wrote, as patterns. Its storage subclassed this one, so its run log opens as it is.
CONFIG_MIGRATIONS = {
    r"clv_dagster\.orchestration\.instance": "dagster.core.storage.event_log",
    "PooledEventLog": "ConsolidatedSqliteEventLogStorage",
    r"# Runs take turns .*\nrun_coordinator:\n.*\n  class: DefaultRunCoordinator\n": CONCURRENCY_CONFIG,
}
# Dagster uses DAGSTER_HOME as a glob pattern and inside SQLite URLs, with no escaping.
UNSAFE_CHARACTERS = re.compile(r"[*?\[%#{}]")


@contextmanager
def use_dagster_home(config: RunConfig) -> Iterator[Path]:
    """Create or migrate the instance, and point this process and those that it starts at it."""
    home = config.private_directory.absolute() / "dagster"
    home.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(home.with_suffix(".lock")):
        if not home.exists():
            _create_instance(home)
        _migrate_config(home / "dagster.yaml")
    with _export_home(home) as safe_home:
        yield safe_home


@contextmanager
def keep_run_log_open(home: Path) -> Iterator[None]:
    """Hold a connection to each SQLite file in `home` that Dagster opens, and sync it only at checkpoints.

    Dagster connects anew for every event, and closing a file's last connection checkpoints and syncs it.
    """
    connections: dict[Path, sqlite3.Connection] = {}

    def configure_connection(connection: object, _: object) -> None:
        if isinstance(connection, sqlite3.Connection):
            path = Path(connection.execute("pragma database_list").fetchone()[2])
            if path.is_relative_to(home.resolve()):
                connection.execute("pragma synchronous = normal")
                if path not in connections:
                    connections[path] = sqlite3.connect(path, check_same_thread=False)
                connections[path].execute("pragma schema_version").fetchall()

    sqlalchemy.event.listen(sqlalchemy.Engine, "connect", configure_connection)
    try:
        yield
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "connect", configure_connection)
        for connection in connections.values():
            connection.close()


def _create_instance(home: Path) -> None:
    """It is renamed into place, because Dagster cannot open storage that it was killed while creating."""
    with TemporaryDirectory(dir=home.parent) as directory:
        temporary_home = Path(directory, "home")
        temporary_home.mkdir()
        (temporary_home / "dagster.yaml").write_text(DEFAULT_CONFIG, "utf-8")
        with _export_home(temporary_home), keep_run_log_open(temporary_home):
            dg.DagsterInstance.get().dispose()
        temporary_home.rename(home)


def _migrate_config(path: Path) -> None:
    """A missing file gets the default, because without one Dagster's telemetry is on."""
    original = path.read_text("utf-8") if path.exists() else None
    migrated = DEFAULT_CONFIG if original is None else original
    for pattern, replacement in CONFIG_MIGRATIONS.items():
        migrated = re.sub(pattern, replacement, migrated)
    if migrated != original:
        temporary_path = path.with_suffix(".new")
        temporary_path.write_text(migrated, "utf-8")
        temporary_path.replace(path)


@contextmanager
def _export_home(home: Path) -> Iterator[Path]:
    """Set DAGSTER_HOME to `home`, or to a temporary symbolic link to it if Dagster would misread its path."""
    previous = os.environ.get("DAGSTER_HOME", "")
    with TemporaryDirectory() as directory:
        if UNSAFE_CHARACTERS.search(str(home)):
            link = Path(directory, "dagster")
            link.symlink_to(home, target_is_directory=True)
            home = link
        os.environ["DAGSTER_HOME"] = str(home)
        try:
            yield home
        finally:
            os.environ["DAGSTER_HOME"] = previous
