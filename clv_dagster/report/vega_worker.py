"""The vl-convert subprocess: one JSON request per line of stdin, one response per line of stdout.

A request is a Vega-Lite spec, or null for the JavaScript bundle. A response is {"result": text} or
{"error": message}. The process ends when stdin closes. To start quickly, it imports none of our modules.
"""

import json
import os
import signal
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import vl_convert


@cache
def build_bundle(cache_path: Path) -> str:
    """Bundle the Vega libraries, and store them atomically at `cache_path` if it is writable."""
    bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg]  # the stub lacks the defaults
    with suppress(OSError):
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = cache_path.with_suffix(f".{os.getpid()}.tmp")
        temporary_path.write_text(bundle, "utf-8")
        temporary_path.replace(cache_path)
    return bundle


def serve_requests(cache_path: Path) -> None:
    vl_convert.vegalite_to_svg({"data": {"values": []}, "mark": "point"})  # starts the JavaScript runtime
    if not cache_path.exists():
        build_bundle(cache_path)
    for line in sys.stdin:
        spec = json.loads(line)
        try:
            if spec is None:
                response = {"result": build_bundle(cache_path)}
            else:
                response = {"result": vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])}
        except ValueError as error:
            response = {"error": str(error)}
        print(json.dumps(response), flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C, and its exit closes stdin
    with suppress(BrokenPipeError):
        serve_requests(Path(sys.argv[1]))
