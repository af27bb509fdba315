"""The `clv` command. Each subcommand imports what it needs, so that `--help` and `check` start quickly."""

import atexit
import gc
import io
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from clv_dagster.errors import UserError
from clv_dagster.openmp import require_openmp

if TYPE_CHECKING:
    from clv_dagster.pipeline.graph import Job
    from clv_dagster.pipeline.run_config import RunConfig

LOG_INTERVAL_SECONDS = 10

app = typer.Typer(
    help="Customer lifetime value for subscription businesses, with ranges and a backtest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Data = Annotated[
    Path, typer.Argument(metavar="DATA", help="A directory of input tables, or the revenue file.")
]
OutputDirectory = Annotated[
    Path | None,
    typer.Option(
        "--out",
        metavar="DIRECTORY",
        help="Where results go. Default: data/output, or data/demo for the sample company.",
    ),
]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="Settings. Default: DATA/clv.toml.")]
AsOf = Annotated[
    str | None,
    typer.Option(metavar="YYYY-MM", help="The month to forecast from. Default: the last complete."),
]
ShortHorizon = Annotated[
    int | None,
    typer.Option(metavar="MONTHS", help="The horizon that is learned directly. Default: up to 24."),
]
Horizon = Annotated[
    str | None, typer.Option(metavar="MONTHS|auto", help="The horizon of lifetime value. Default: 60.")
]
DiscountRate = Annotated[float | None, typer.Option(metavar="RATE", help="Annual. Default: 0.10.")]
AllowShrinking = Annotated[
    bool | None,
    typer.Option("--allow-shrinking", help="Publish even though the input holds much less than last time."),
]


@app.command()
def demo(
    context: typer.Context,
    output_directory: OutputDirectory = None,
    config: Config = None,
    as_of: AsOf = None,
    short_horizon: ShortHorizon = None,
    horizon: Horizon = None,
    discount_rate: DiscountRate = None,
) -> None:
    """Write a simulated company and run everything on it."""
    _run_job("train", _create_run_config(context))


@app.command()
def check(
    context: typer.Context,
    data: Data,
    csv: Annotated[bool, typer.Option("--csv", help="Print only month,customers,mrr.")] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Also print every month and excluded row.")
    ] = False,
    config: Config = None,
    as_of: AsOf = None,
    short_horizon: ShortHorizon = None,
    horizon: Horizon = None,
    discount_rate: DiscountRate = None,
) -> None:
    """Read and validate the inputs, and show how they were understood."""
    from clv_dagster.pipeline.input_check import check_inputs

    lines = check_inputs(data, _create_run_config(context).load_settings(), as_csv=csv, verbose=verbose)
    _print_text("\n".join(line.replace("\n", r"\n") for line in lines))


def _add_job_command(command: str, job: "Job", description: str) -> None:
    @app.command(command, help=description)
    def run(
        context: typer.Context,
        data: Data,
        output_directory: OutputDirectory = None,
        config: Config = None,
        as_of: AsOf = None,
        short_horizon: ShortHorizon = None,
        horizon: Horizon = None,
        discount_rate: DiscountRate = None,
        allow_shrinking: AllowShrinking = None,
    ) -> None:
        _run_job(job, _create_run_config(context))


_add_job_command("run", "train", "Train, score and publish.")
_add_job_command("score", "score", "Score with the stored model, without training, and publish.")
_add_job_command("compare", "compare", "Run, and also compare every model family. Slow.")


@app.command()
def ui(
    context: typer.Context,
    data: Annotated[
        Path | None, typer.Argument(metavar="[DATA]", help="Default: the sample company.")
    ] = None,
    output_directory: OutputDirectory = None,
    config: Config = None,
    as_of: AsOf = None,
    short_horizon: ShortHorizon = None,
    horizon: Horizon = None,
    discount_rate: DiscountRate = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 3000,
) -> None:
    """Open the Dagster UI, and run the schedules and the sensor."""
    from clv_dagster.orchestration.launch import HOST, get_lineage_url, serve_ui

    run_config = _create_run_config(context)
    require_openmp()
    _print_text(f"Run the train job at http://{HOST}:{port}/jobs")
    _print_text(f"See the main lineage at {get_lineage_url(port)}")
    raise typer.Exit(serve_ui(run_config, port))


def main() -> None:
    # The libraries create a million long-lived objects, which the default threshold would scan repeatedly.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected output may be in an encoding that lacks T′
            stream.reconfigure(errors="backslashreplace")
    try:
        app()
    except UserError as error:
        _print_text(f"Error: {error}", sys.stderr)
        sys.exit(1)


def _create_run_config(context: typer.Context) -> "RunConfig":
    """The configuration that the command's arguments give. An option named after a setting overrides it."""
    from clv_dagster.pipeline.run_config import RunConfig, get_default_output_directory
    from clv_dagster.settings import Settings

    provided = {name: value for name, value in context.params.items() if value is not None}
    paths = {name: Path(provided[name]) for name in provided.keys() & {"data", "output_directory", "config"}}
    run_config = RunConfig(
        paths.get("data"),
        paths.get("output_directory", get_default_output_directory(is_sample="data" not in paths)),
        paths.get("config"),
        overrides={name: value for name, value in provided.items() if name in Settings.model_fields},
    )
    run_config.validate_paths()
    run_config.load_settings()
    return run_config


def _run_job(job: "Job", run_config: "RunConfig") -> None:
    with _show_progress() as report_progress:
        from clv_dagster.pipeline.graph import load_graph

        load_graph()  # before Dagster, because importing skops searches every module that is already loaded
        from clv_dagster.orchestration.launch import run_job

        summary = run_job(run_config, job, report_progress)
    _print_text(summary)


@contextmanager
def _show_progress() -> Iterator[Callable[[str, int], None]]:
    """A spinner on a terminal. In a log, every warning and otherwise a line every `LOG_INTERVAL_SECONDS`."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("starting") as status:
            yield lambda message, level: status.update(Text(_escape_control_characters(message)))
        return
    last_logged_at = time.monotonic()

    def log_message(message: str, level: int) -> None:
        nonlocal last_logged_at
        if time.monotonic() - last_logged_at >= LOG_INTERVAL_SECONDS or level >= logging.WARNING:
            last_logged_at = time.monotonic()
            _print_text(message, sys.stderr)

    yield log_message


def _print_text(text: str, file: TextIO | None = None) -> None:
    print(_escape_control_characters(text), file=file, flush=True)


def _escape_control_characters(text: str) -> str:
    """Users' data must not be able to drive the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else repr(each)[1:-1] for each in text)
