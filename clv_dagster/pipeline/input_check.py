"""`clv check`: the staging layer of the graph, built in a temporary database."""

from pathlib import Path
from tempfile import TemporaryDirectory

from clv_dagster.ingest.validation_report import format_validation_report
from clv_dagster.pipeline.direct import build_missing_tables, stage_inputs
from clv_dagster.settings import Settings
from clv_dagster.warehouse.connection import Warehouse, translate_storage_errors


def check_inputs(
    input_path: Path, settings: Settings, *, as_csv: bool = False, verbose: bool = False
) -> list[str]:
    """Read and validate the inputs as a run would, and return the lines to print."""
    with (
        TemporaryDirectory() as directory,
        translate_storage_errors(Path(directory).parent),
        Warehouse(settings, Path(directory) / "check.duckdb") as warehouse,
    ):
        stage_inputs(warehouse, input_path)
        if settings.short_horizon:
            build_missing_tables(warehouse, ["origins"])
        return format_validation_report(warehouse, input_path, as_csv=as_csv, verbose=verbose)
