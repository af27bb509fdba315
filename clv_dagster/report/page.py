"""`report.html`: one self-contained page. Each section's template queries the tables that it shows."""

from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from markupsafe import Markup

from clv_dagster.report import formatting
from clv_dagster.report.accounts import build_account_payload
from clv_dagster.report.backtest_summary import summarize_backtest
from clv_dagster.report.charts import build_asset_specs
from clv_dagster.report.charts.value import BRIDGE_LABELS
from clv_dagster.report.notes import fetch_notes
from clv_dagster.report.payload import encode_json
from clv_dagster.report.segments import build_segment_payload
from clv_dagster.report.source import Read, TableSource, load_query
from clv_dagster.report.vega import load_javascript_bundle

MAX_PAGE_BYTES = 5_000_000
SHELL_BYTES = 100_000  # an upper bound on what report.html adds: markup, styles and our own scripts
SECTIONS = {
    "summary": "Summary",
    "renewals": "Renewals and churn risk",
    "retention": "Retention and cohorts",
    "segments": "Segments",
    "scenarios": "Scenarios",
    "changes": "What changed",
    "accounts": "Accounts",
    "growth": "Cross-sell and acquisition",
    "assumptions": "Assumptions",
    "evidence": "Evidence",
}
FILTERS = {
    "compact": formatting.format_compact,
    "count_of": formatting.format_count,
    "error": formatting.format_error,
    "label": formatting.format_label,
    "month": formatting.format_month,
    "number": formatting.format_number,
    "percent": formatting.format_percent,
    "truncate_text": formatting.truncate_text,
    "encode_json": encode_json,
}


def render_report(read: Read) -> str:
    """The report on the `clv.duckdb` that `read` queries. Accounts get the bytes that the rest leaves."""
    source = TableSource(read, "portfolio")
    portfolio = source.fetch_row("from portfolio")
    environment = _create_environment()
    context: dict[str, Any] = {
        "source": source,
        "section_titles": SECTIONS,
        "bridge_labels": BRIDGE_LABELS,
        "portfolio": portfolio,
        "trained_month": source.fetch_row("select trained_as_of from model.model_card").trained_as_of,
        "next_year": source.fetch_row(load_query("next_year")),
        "backtests": summarize_backtest(read),
        "notes": fetch_notes(source),
        "build_charts": lambda asset: list(build_asset_specs(asset, source)),
    }
    sections = {name: Markup(environment.get_template(f"{name}.html").render(context)) for name in SECTIONS}
    bundle = Markup(load_javascript_bundle())
    payload = {
        "asOfMonth": f"{source.as_of_month:%Y-%m}",
        "labels": formatting.LABELS,
        "customerCount": int(portfolio.customers),
        "horizonLabels": [
            formatting.format_count(months, "month")
            for months in (portfolio.short_horizon_months, portfolio.horizon_months)
        ],
        "segments": build_segment_payload(source),
    }
    used_bytes = SHELL_BYTES + sum(len(str(part).encode()) for part in (*sections.values(), bundle, payload))
    payload["accounts"] = build_account_payload(source, MAX_PAGE_BYTES - used_bytes)
    template = environment.get_template("report.html")
    return template.render(context, sections=sections, payload=payload, vega_bundle=bundle)


def _load_static_files(names: Iterable[str]) -> Markup:
    directory = files("clv_dagster.report") / "static"
    return Markup("\n".join((directory / name).read_text("utf-8") for name in names))


@cache
def _create_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("clv_dagster.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        bytecode_cache=FileSystemBytecodeCache(),
    )
    environment.filters |= FILTERS
    environment.tests["known"] = pd.notna
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {"load_query": load_query, "load_static_files": _load_static_files}
    return environment
