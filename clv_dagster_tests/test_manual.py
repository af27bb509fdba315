"""The manual's examples, run as a reader would type them."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import dagster as dg
import pytest
import yaml

from clv_dagster import ClvComponent, Settings

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
# These tests run under the first two, and the browser test starts the third.
SKIPPED_COMMANDS = ("make test", ". .venv/bin/activate", "clv ui")


def extract_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def run_commands(block, directory):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    for line in block.splitlines():
        command = shlex.split(line, comments=True)
        if command[0] == "make":
            command[1:1] = ["-f", str(ROOT / "Makefile"), "-o", ".venv/synced", f"BIN={BIN}"]
        if not line.startswith(SKIPPED_COMMANDS):
            subprocess.run(command, cwd=directory, env=environment, check=True)


def test_readme_commands_run(first_run, tmp_path):
    # A smaller sample company and its work database, for speed.
    shutil.copytree(first_run / "data", tmp_path / "data/demo/sample_company")
    for directory in ("data/demo", "results"):
        shutil.copytree(first_run / "out/.clv/work", tmp_path / directory / ".clv/work")
    run_commands("".join(extract_blocks("README.md", "sh")), tmp_path)

    assert (tmp_path / "data/demo/report.html").exists()
    demo, scored = (tmp_path / directory / "customer_clv.csv" for directory in ("data/demo", "results"))
    assert demo.read_bytes() == scored.read_bytes()


def test_worked_example_gives_the_board_figures_that_it_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page, namespace = (ROOT / "docs/example.md").read_text("utf-8"), {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "sh":
            run_commands(block, tmp_path)
        elif language == "toml":
            Path("exports/clv.toml").write_text(block)
        elif language == "python":
            exec(block, namespace)

    arr, nrr = namespace["retention"].iloc[-1][["arr", "nrr"]]
    assert f"ARR is {arr:,.0f}" in page and f"NRR {nrr:.1%}" in page


@pytest.mark.parametrize("page", ["python.md", "dagster.md", "sample.md"])
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in extract_blocks(f"docs/{page}", "python"):
        exec(block, namespace)

    assert namespace.keys() & {"features", "defs", "company"}
    if "defs" in namespace:
        dg.Definitions.validate_loadable(namespace["defs"])


def test_settings_and_component_examples_are_valid():
    blocks = [block for page in ROOT.glob("docs/*.md") for block in extract_blocks(page, "toml")]
    assert all(Settings(**tomllib.loads(block)).model_fields_set for block in blocks) and len(blocks) > 5

    component = yaml.safe_load(extract_blocks("docs/dagster.md", "yaml")[-1])
    assert ClvComponent(**component["attributes"]).key_prefix == "clv"
