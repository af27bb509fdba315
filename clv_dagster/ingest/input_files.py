"""Finding the files of an input directory."""

from pathlib import Path

from clv_dagster.errors import UserError
from clv_dagster.ingest.readers.raw_table import MAX_FILE_GB
from clv_dagster.schemas import PUBLISHED
from clv_dagster.settings import INPUT_TABLES

_OWN_FILES = ("clv.toml", "clv.duckdb", "report.html", "dagster.yaml")


def list_data_files(data: Path) -> list[Path]:
    """The user's files in `data`: not hidden ones, lock files or, where it is also OUT, our outputs."""
    if not data.is_dir():
        return [data] if data.is_file() else []
    outputs = PUBLISHED if (data / "clv.duckdb").exists() else ()
    return [
        path
        for path in sorted(data.iterdir())
        if path.is_file()
        and not path.name.startswith((".", "~$", *_OWN_FILES))
        and not (path.stem in outputs and path.suffix in (".csv", ".parquet"))
    ]


def list_table_files(data: Path) -> list[Path]:
    """The files that a query can read."""
    return [path for path in list_data_files(data) if path == data or path.suffix.lower() in MAX_FILE_GB]


def find_input_files(data: Path) -> dict[str, Path]:
    """Every file that can affect the result: inputs by input name, and other tables by file name.

    `data` is a directory, or the revenue file itself.
    """
    if data.is_file():
        return {"revenue": data}
    files: dict[str, Path] = {}
    for path in list_table_files(data):
        table = path.stem.lower().replace("licences", "licenses")
        if table in files:
            raise UserError(f"{data} holds both {files[table].name} and {path.name}. Remove one of them.")
        files[table if table in INPUT_TABLES else path.name] = path
    return files
