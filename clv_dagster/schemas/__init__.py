"""Table schemas, each declared once in a TOML file as `column = [DuckDB type, description]`.

Tables in `published/` are written to the output directory. Those in `internal/` stay in the work database or
the `state` schema. A table may hold further columns that depend on the inputs or settings.
`extends` names an earlier table whose columns come first.
"""

import tomllib
from pathlib import Path
from typing import NamedTuple


class Column(NamedTuple):
    type: str
    description: str


Schema = dict[str, Column]


def _load_schemas(directory_name: str) -> dict[str, Schema]:
    schemas: dict[str, Schema] = {}
    for path in sorted(Path(__file__).with_name(directory_name).glob("*.toml")):
        for table, columns in tomllib.loads(path.read_text("utf-8")).items():
            inherited = schemas[columns.pop("extends")] if "extends" in columns else {}
            schemas[table] = inherited | {name: Column(*declaration) for name, declaration in columns.items()}
    return schemas


PUBLISHED = _load_schemas("published")
SCHEMAS = PUBLISHED | _load_schemas("internal")
