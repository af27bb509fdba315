"""The reference pages keep up with the code."""

import json
import re
import runpy
from pathlib import Path

from clv_dagster.schemas import PUBLISHED
from clv_dagster.settings import Settings

ROOT = Path(__file__).parents[1]


def read_table_rows(page):
    """The second cell of each table row, by each name in backticks in its first."""
    cells = re.findall(r"^\| (.+?) \| (.+?) \|", (ROOT / "docs" / page).read_text("utf-8"), re.MULTILINE)
    return {name: second for first, second in cells for name in re.findall(r"`(\w+)`", first)}


def test_every_setting_is_listed_with_its_default():
    listed = read_table_rows("settings.md")
    assert listed.keys() == Settings.model_fields.keys()
    for name, default in Settings():
        if default not in (None, [], {}):
            assert listed[name] == f"`{json.dumps(default)}`"


def test_every_table_is_listed():
    assert read_table_rows("outputs.md").keys() >= PUBLISHED.keys()


def test_column_reference_is_current():
    expected = runpy.run_path(ROOT / "docs/generate_columns.py")["format_reference"]()
    assert (ROOT / "docs/columns.md").read_text("utf-8") == expected, "Run make docs"


def test_architecture_page_names_every_package_and_sql_directory():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    packages = {path.parent.name for path in ROOT.glob("clv_dagster/*/**/__init__.py")}
    layers = {path.parent.name for path in ROOT.glob("dbt_like_sql/*/*.sql")}
    assert packages | layers <= set(re.findall(r"(\w+)/", page))


def test_links_lead_to_a_file_and_heading():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.+)", path.read_text("utf-8").lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w-]", "", heading.replace(" ", "-")) for heading in headings]
                assert anchor in anchors, (page, anchor)
