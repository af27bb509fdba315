"""What the Dagster UI shows about a materialization. Users' text is never read as Markdown."""

import math
import re
from base64 import b64encode
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import dagster as dg
import pandas as pd

from clv_dagster.orchestration.naming import Namespace
from clv_dagster.pipeline.executor import NodeResult
from clv_dagster.pipeline.lineage import ColumnSource, find_column_sources
from clv_dagster.pipeline.run_context import RunContext
from clv_dagster.report import render_asset_charts
from clv_dagster.schemas import SCHEMAS

PREVIEW_ROWS, PREVIEW_COLUMNS, MAX_CELL_LENGTH = 5, 30, 200


def create_metadata(run: RunContext, result: NodeResult, namespace: Namespace) -> dict[str, Any]:
    """What the node reported and, if it wrote a table, that table's charts, size, columns and first rows."""
    warehouse, name, reported = run.warehouse, result.node.name, result.metadata
    if name == "portfolio":  # its one row is the headline, which is worth plotting from run to run
        reported = warehouse.frame("from portfolio").select_dtypes("number").to_dict("records")[0]
    metadata = {key: _convert_value(value) for key, value in reported.items() if not _is_missing(value)}
    if result.node.kind == "publish":
        return metadata
    metadata |= {"seconds": round(result.seconds, 3), "is_reused": result.is_reused}
    if "calendar" in run.cache.manifest and (charts := render_asset_charts(name, warehouse.frame, reported)):
        metadata["charts"] = dg.MetadataValue.md(" ".join(map(_format_image, charts)))
    columns = warehouse.get_columns(name)
    if "BLOB" in columns.values():
        return metadata
    sources = find_column_sources(warehouse, name)
    metadata["dagster/column_schema"] = _create_schema(name, columns, sources)
    if any(sources.values()):
        metadata["dagster/column_lineage"] = dg.TableColumnLineage(
            {
                column: [dg.TableColumnDep(namespace.get_asset_key(asset), source) for asset, source in pairs]
                for column, pairs in sources.items()
                if pairs
            }
        )
    if not warehouse.is_view(name):  # reading a view would compute it again
        rows = warehouse.fetch_rows(f"select columns(*)::varchar from {name} limit {PREVIEW_ROWS}")
        metadata["dagster/row_count"] = warehouse.fetch_scalar(f"select count(*) from {name}")
        metadata["preview"] = _create_table(list(columns), rows)
    return metadata


def _create_schema(
    table: str, columns: dict[str, str], sources: dict[str, list[ColumnSource]]
) -> dg.TableSchema:
    """The open-source UI does not draw column lineage, so each description ends with its sources."""

    def describe_column(name: str) -> str | None:
        declared = SCHEMAS.get(table, {}).get(name)
        listed = ", ".join(map(".".join, sources[name]))
        sentences = [
            declared.description if declared else "",
            f"From {_format_code(listed)}." if listed else "",
        ]
        return " ".join(sentences).strip() or None

    return dg.TableSchema(
        [dg.TableColumn(name, kind, describe_column(name)) for name, kind in columns.items()]
    )


def _is_missing(value: Any) -> bool:
    """Such a value is left out, because a metric that was text in one run would not plot over time."""
    return value is None or (isinstance(value, Real) and not math.isfinite(value))


def _convert_value(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return _create_table(list(map(str, value.columns)), list(value.round(4).itertuples(index=False)))
    if isinstance(value, bool | list):
        return value
    if isinstance(value, Integral):
        return int(value)
    return round(float(value), 4) if isinstance(value, Real) else str(value)


def _create_table(names: list[str], rows: Sequence[Sequence[Any]]) -> dg.MetadataValue:
    names = names[:PREVIEW_COLUMNS]
    cells = [["" if cell is None else str(cell)[:MAX_CELL_LENGTH] for cell in row] for row in rows]
    return dg.MetadataValue.table(
        [dg.TableRecord(dict(zip(names, row, strict=False))) for row in cells],
        dg.TableSchema([dg.TableColumn(name) for name in names]),
    )


def _format_image(svg: str) -> str:
    """A chart draws its own title, so none of its text reaches the Markdown."""
    return f"![chart](data:image/svg+xml;base64,{b64encode(svg.encode()).decode()})"


def _format_code(text: str) -> str:
    """Text as a Markdown code span, in which nothing is a link, an image or HTML."""
    return "`" + re.sub(r"[`\s]", " ", text) + "`"
