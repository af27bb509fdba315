"""The SQL models in `dbt_like_sql`: their headers, their inputs and their rendered SQL.

A file opens with comment lines: a description, and `name: value` fields such as `grain` and `key`. Its body
is Jinja with `ref` (another model), `source` (a table that Python writes), `var` (a setting), `columns` (a
table's column types) and the filters `name` and `literal`, which quote users' text.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
from itertools import takewhile
from pathlib import Path
from typing import Any

import jinja2

PACKAGE_DIRECTORY = Path(__file__).parents[1]
# A wheel holds the SQL inside the package, and a checkout beside it.
SQL_DIRECTORY = PACKAGE_DIRECTORY / "sql"
if not SQL_DIRECTORY.is_dir():
    SQL_DIRECTORY = PACKAGE_DIRECTORY.parent / "dbt_like_sql"
JINJA_TAG = r"(?s)\{[{%].*?[%}]\}"


def quote_identifier(name: str) -> str:
    """A table or column name as SQL, whatever characters it holds."""
    return '"' + name.replace('"', '""') + '"'


def quote_literal(value: object) -> str:
    """A value as SQL, for statements that accept no bound parameter."""
    if value is None:
        return "null"
    return str(value) if isinstance(value, int | float) else "'" + str(value).replace("'", "''") + "'"


_JINJA = jinja2.Environment(
    loader=jinja2.FileSystemLoader(SQL_DIRECTORY),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    bytecode_cache=jinja2.FileSystemBytecodeCache(),
)
_JINJA.filters.update(name=quote_identifier, literal=quote_literal)
_JINJA.globals.update(ref=quote_identifier, source=quote_identifier)


@dataclass(frozen=True)
class SqlModel:
    name: str
    layer: str
    text: str
    description: str
    fields: dict[str, str]
    inputs: tuple[str, ...]

    @property
    def key(self) -> list[str]:
        """The columns that identify a row, or none if the header has no `key`."""
        return self.list_field("key")

    def list_field(self, name: str) -> list[str]:
        """The comma-separated names in a header field, or none if the header lacks it."""
        return re.findall(r"\w+", self.fields.get(name, ""))

    def render(self, **context: Any) -> str:
        return _JINJA.get_template(f"{self.layer}/{self.name}.sql").render(context)


@cache
def load_sql_models() -> dict[str, SqlModel]:
    """Every model by name, including the data tests in `checks/`."""
    paths = [path for path in sorted(SQL_DIRECTORY.glob("*/*.sql")) if path.parent.name != "macros"]
    return {path.stem: _parse_model(path) for path in paths}


def _parse_model(path: Path) -> SqlModel:
    text = path.read_text("utf-8")
    header = [line[2:].strip() for line in takewhile(lambda line: line.startswith("--"), text.splitlines())]
    fields = {line: re.fullmatch(r"([a-z]+): (.+)", line) for line in header}
    inputs = set(re.findall(r"\b(?:ref|source|columns)\('(\w+)'\)", "".join(re.findall(JINJA_TAG, text))))
    return SqlModel(
        name=path.stem,
        layer=path.parent.name,
        text=text,
        description=" ".join(line for line in header if not fields[line]),
        fields={match[1]: match[2] for match in fields.values() if match},
        inputs=tuple(sorted(inputs)),
    )


def sort_topologically(names: Iterable[str], get_inputs: Callable[[str], Iterable[str]]) -> list[str]:
    """`names` and their transitive inputs, each after its own inputs."""
    inputs: dict[str, Iterable[str]] = {}
    pending = list(names)
    while pending:
        name = pending.pop(0)
        if name not in inputs:
            inputs[name] = get_inputs(name)
            pending += inputs[name]
    return list(TopologicalSorter(inputs).static_order())


def list_sql_ancestors(names: Iterable[str]) -> list[str]:
    """These models and every model or source that they read, each after its inputs."""
    models = load_sql_models()
    return sort_topologically(names, lambda name: models[name].inputs if name in models else ())
