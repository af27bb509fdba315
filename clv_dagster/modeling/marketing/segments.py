"""Marketing segments: their column names, labels and ROI targets."""

from collections.abc import Iterable

import pandas as pd

from clv_dagster.errors import UserError
from clv_dagster.modeling.marketing.acquisition_groups import normalize_name
from clv_dagster.schemas import PUBLISHED


def get_published_names(columns: list[str]) -> dict[str, str]:
    """Each segment column's published name: its own, prefixed if that collides with a declared column."""
    reserved = {*PUBLISHED["projected_value"], *PUBLISHED["marketing_roi"]}
    taken = reserved | {column.casefold() for column in columns}
    names = {}
    for column in columns:
        name = column
        if column.casefold() in reserved:
            while name.casefold() in taken:
                name = f"marketing_{name}"
        names[column] = name
    return names


def format_segment_name(values: Iterable[object]) -> str:
    return " / ".join("(blank)" if pd.isna(value) else str(value) for value in values) or "All marketing"


def resolve_targets(segments: list[tuple], default: float, targets: dict[str, float]) -> list[float]:
    """Each segment's target: the one under its name, else the highest under its values, else the default."""
    provided = {normalize_name(key): target for key, target in targets.items()}
    names = [format_segment_name(values) for values in segments]
    known = {
        normalize_name(key) for name, values in zip(names, segments, strict=True) for key in (name, *values)
    }
    if unknown := [key for key in targets if normalize_name(key) not in known]:
        raise UserError(
            f"The setting roi_targets names {', '.join(map(repr, unknown))}, which matches no marketing "
            f"segment. Use a segment's name or one of its values. Segments include: {'; '.join(names[:20])}."
        )
    by_value = [
        [provided[key] for key in map(normalize_name, values) if key in provided] for values in segments
    ]
    return [
        provided.get(normalize_name(name), max(matches, default=default))
        for name, matches in zip(names, by_value, strict=True)
    ]


def split_by_segment(days: pd.DataFrame, columns: list[str]) -> list[tuple[tuple, pd.DataFrame]]:
    """Each segment's values and rows, in order. Without segment columns, all rows are one segment."""
    return list(days.groupby(columns, dropna=False)) if columns else [((), days)]


def select_columns(table: pd.DataFrame, segment_columns: list[str], table_name: str) -> pd.DataFrame:
    """The user's segment columns as text, then the columns of the published table. Absent ones are null."""
    table = table.reindex(columns=[*segment_columns, *PUBLISHED[table_name]])
    return table.astype(dict.fromkeys(segment_columns, "str"))
