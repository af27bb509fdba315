"""Moving results into the output directory, which never shows a partial file or loses the last good one.

Everything is first written under `.clv/pending`. Renaming `clv.duckdb` into the output directory is the
moment of publication. The other files follow it, and if the run is killed between, the next one moves them.
"""

import os
import shutil
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from pathlib import Path

from clv_dagster.errors import UserError
from clv_dagster.schemas import PUBLISHED
from clv_dagster.warehouse.connection import Warehouse
from clv_dagster.warehouse.exports import export_table
from clv_dagster.warehouse.results_database import FILE_NAME, LAST_PUBLISHED, Publication, write_publication
from clv_dagster.warehouse.sql_models import quote_literal
from clv_dagster.warehouse.staging_database import create_staging_database

PRIVATE_DIRECTORY = ".clv"
REPORT_NAME = "report.html"


class Publisher:
    """Publishes `tables` from a database at `staging_path`. The caller holds the output directory's lock."""

    def __init__(self, output_directory: Path, staging_path: Path, tables: Iterable[str] = PUBLISHED) -> None:
        self.output_directory = output_directory
        self._staging_path = staging_path
        self._tables = list(tables)
        self._pending_directory = output_directory / PRIVATE_DIRECTORY / "pending"
        self._pending_path = self._pending_directory / FILE_NAME  # exists until the moment of publication
        self._export_directory = self._pending_directory / "files"
        self._file_list_path = output_directory / PRIVATE_DIRECTORY / "written.txt"

    def prepare_staging(self) -> Publication:
        """Finish or discard a killed run's publication, then copy the last one to the staging database."""
        self._move_exports()
        self.discard_staging()
        self._pending_directory.mkdir()
        self._pending_path.touch()
        publication = create_staging_database(self.output_directory, self._staging_path)
        self._refuse_overwrite(publication, self._tables)
        return publication

    def attach_staging(self, warehouse: Warehouse) -> None:
        warehouse.execute_sql(f"attach {quote_literal(self._staging_path)} as {LAST_PUBLISHED} (type duckdb)")

    def discard_staging(self) -> None:
        for suffix in ("", ".wal"):
            Path(f"{self._staging_path}{suffix}").unlink(missing_ok=True)
        if self._pending_path.exists():
            # The exports go first, or a kill in between would make them look published.
            shutil.rmtree(self._export_directory, ignore_errors=True)
            shutil.rmtree(self._pending_directory)

    def commit_staging(self, warehouse: Warehouse, publication: Publication, *, forecast_month: date) -> None:
        """Export the staging database's tables, and move it and them into the output directory."""
        staged = {name for (name,) in warehouse.fetch_rows(f"show tables from {LAST_PUBLISHED}.main")}
        tables = [table for table in self._tables if table in staged]
        self._refuse_overwrite(publication, tables)
        files = sorted({*self._list_own_files(publication), *_list_file_names(tables)})
        write_publication(warehouse, replace(publication, files=files), forecast_month)
        self._export_directory.mkdir()
        for table in tables:
            export_table(warehouse, table, self._export_directory, run_id=str(publication.run_id))
        if publication.report is not None:
            (self._export_directory / REPORT_NAME).write_text(publication.report, "utf-8")
        # Detaching hides a failed checkpoint, such as on a full disk, so request one first.
        warehouse.execute_sql(f"checkpoint {LAST_PUBLISHED}; detach {LAST_PUBLISHED}")
        temporary_path = self._pending_directory / self._file_list_path.name
        temporary_path.write_text("\n".join(files), "utf-8")
        _move_file(temporary_path, self._file_list_path)
        # A write-ahead log left by someone who wrote to the old file would stop the new one from opening.
        (self.output_directory / f"{FILE_NAME}.wal").unlink(missing_ok=True)
        shutil.move(self._staging_path, self._pending_path)
        _move_file(self._pending_path, self.output_directory / FILE_NAME)
        self._move_exports()

    def _move_exports(self) -> None:
        """Once the staging database has been moved into the output directory, move its exports after it."""
        if self._pending_directory.exists() and not self._pending_path.exists():
            paths = sorted(self._export_directory.glob("*"))
            # A table that outgrew its CSV must not keep an old one. A CSV moves after its Parquet file.
            for path in paths:
                if path.suffix == ".parquet" and not path.with_suffix(".csv").exists():
                    (self.output_directory / path.name).with_suffix(".csv").unlink(missing_ok=True)
            for path in reversed(paths):
                _move_file(path, self.output_directory / path.name)
            shutil.rmtree(self._pending_directory)

    def _refuse_overwrite(self, publication: Publication, tables: Iterable[str]) -> None:
        own_files = self._list_own_files(publication)
        names = [name for name in _list_file_names(tables) if name not in own_files]
        if foreign := [name for name in names if os.path.lexists(self.output_directory / name)]:
            raise UserError(
                f"{self.output_directory} already holds {', '.join(foreign)}, which clv did not write and "
                "will not replace. Rename or move it, or choose another --out directory."
            )

    def _list_own_files(self, publication: Publication) -> set[str]:
        """There are two lists, so that deleting either `clv.duckdb` or `.clv` disowns no file."""
        listed = self._file_list_path.read_text("utf-8").split() if self._file_list_path.exists() else []
        return {*listed, *publication.files}


def _list_file_names(tables: Iterable[str]) -> list[str]:
    return [REPORT_NAME, *(f"{table}.{suffix}" for table in tables for suffix in ("parquet", "csv"))]


def _move_file(source: Path, target: Path) -> None:
    with source.open("r+b") as file:
        os.fsync(file.fileno())
    source.replace(target)
