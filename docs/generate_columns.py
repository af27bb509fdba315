"""Print the column reference from the schemas: `python docs/generate_columns.py > docs/columns.md`."""

from clv_dagster.pipeline.graph import load_graph
from clv_dagster.schemas import PUBLISHED

INTRODUCTION = """\
# Column reference

Generated from the [schemas](../clv_dagster/schemas/published) by `make docs`. [Outputs](outputs.md) gives the
conventions. T is the lifetime horizon, and T′ the shorter one that is learned directly.
"""


def format_reference() -> str:
    lines = [INTRODUCTION]
    for table, columns in sorted(PUBLISHED.items()):
        description = " ".join(load_graph()[table].description.split())
        lines += [f"## {table}\n\n{description}\n\n| Column | Type | Meaning |\n|---|---|---|"]
        lines += [f"| `{name}` | {column.type} | {column.description} |" for name, column in columns.items()]
        lines += [""]
    return "\n".join(lines)


if __name__ == "__main__":
    print(format_reference(), end="")
