"""Users' files, databases and DataFrames to typed raw tables."""

from clv_dagster.ingest.input_files import find_input_files
from clv_dagster.ingest.loading import load_input

__all__ = ["find_input_files", "load_input"]
