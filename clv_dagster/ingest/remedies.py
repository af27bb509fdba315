"""Errors that end with the clv.toml lines that resolve them."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from clv_dagster.errors import UserError
from clv_dagster.settings import Settings

# New values by setting name. In a table of settings, None removes a key.
Changes = Mapping[str, Any]


def map_revenue_columns(**headers: str | None) -> dict[str, Any]:
    """The changes to `[columns]` that give these canonical names these source headers."""
    return {
        "columns": dict.fromkeys(headers) | {f"revenue.{name}": header for name, header in headers.items()}
    }


def wrap_revenue_query(settings: Settings, columns: str, clauses: str = "") -> dict[str, Any]:
    """The change to `[queries]` that selects `columns` from revenue as it is now read."""
    source = settings.queries.get("revenue", "").strip().rstrip(";")
    query = f"select {columns} from {f'({source})' if source else 'revenue'} {clauses}"
    return {"queries": {"revenue": query.strip()}}


def create_error(settings: Settings, problem: str, remedies: Mapping[str, Changes]) -> UserError:
    """An error that states `problem`, then the lines for each condition in `remedies`, likeliest first."""
    paragraphs = [problem]
    for condition, changes in remedies.items():
        tables = [name for name, value in changes.items() if isinstance(value, dict)]
        position = "in" if len(tables) == len(changes) else "above any [section] of"
        replaced = [name for name in changes if getattr(settings, name)]
        replacement = f", in place of the present {' and '.join(replaced)}" if replaced else ""
        lines = "\n".join(f"    {line}" for line in _format_lines(settings, changes))
        paragraphs.append(f"{condition}, put this {position} clv.toml{replacement}:\n{lines}")
    return UserError("\n\n".join(paragraphs))


def _format_lines(settings: Settings, changes: Changes) -> Iterator[str]:
    """Lists and tables are given whole, because TOML forbids defining one twice."""
    for name, value in sorted(changes.items(), key=lambda change: isinstance(change[1], dict)):
        if not isinstance(value, dict):
            merged = [*getattr(settings, name), *value] if isinstance(value, list) else value
            yield f"{name} = {_format_value(merged)}"
            continue
        yield f"[{name}]"
        for key, item in (getattr(settings, name) | value).items():
            is_bare = name != "statuses" and re.fullmatch(r"[a-z_.]+", key)
            if item is not None:
                yield f"{key if is_bare else _format_value(key)} = {_format_value(item)}"


def _format_value(value: object) -> str:
    """JSON's strings, lists and booleans are valid TOML."""
    return json.dumps(value, ensure_ascii=False)
