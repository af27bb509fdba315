"""Vega-Lite through vl-convert: SVG for Dagster, and the JavaScript bundle for the report.

vl-convert takes 0.7 s to start and 2.6 s to build the bundle, and holds the GIL throughout. So it runs in a
subprocess, which starts while the pipeline works, and the bundle is cached on disk by version.
"""

import atexit
import json
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from threading import Lock
from typing import Any

from platformdirs import user_cache_path

_REQUEST_LOCK = Lock()


def start_chart_renderer() -> None:
    """Start the subprocess without waiting for it. Optional: the first chart starts it otherwise."""
    _start_worker()


def render_svg(spec: dict[str, Any]) -> str:
    return _send_request(spec)


def load_javascript_bundle() -> str:
    """A script that defines `vegaEmbed`, `vega` and `vegaLite`."""
    path = _get_bundle_path()
    return path.read_text("utf-8") if path.exists() else _send_request(None)


def _get_bundle_path() -> Path:
    return user_cache_path("clv-dagster") / f"vega-bundle-{version('vl-convert-python')}.js"


@cache
def _start_worker() -> subprocess.Popen[str]:
    script = Path(__file__).with_name("vega_worker.py")
    worker = subprocess.Popen(
        [sys.executable, "-P", script, _get_bundle_path()],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    atexit.register(_stop_worker, worker)
    return worker


def _stop_worker(worker: subprocess.Popen[str]) -> None:
    with suppress(BrokenPipeError), worker:
        worker.kill()


def _send_request(spec: dict[str, Any] | None) -> str:
    with _REQUEST_LOCK:
        worker = _start_worker()
        assert worker.stdin and worker.stdout
        try:
            print(json.dumps(spec), file=worker.stdin, flush=True)
            if not (line := worker.stdout.readline()):
                raise RuntimeError(f"The chart renderer exited with status {worker.wait()}.")
        except BaseException:
            # After an interrupted request, the next one would read this one's response.
            _stop_worker(worker)
            _start_worker.cache_clear()
            raise
    response = json.loads(line)
    if "error" in response:
        raise ValueError(response["error"])
    return response["result"]
