"""From a header to a column mapping: the table's shape, and the source column of each canonical one."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from clv_dagster.errors import UserError
from clv_dagster.ingest.parsing.dates import parse_date_candidates
from clv_dagster.ingest.parsing.names import normalize_name, normalize_words
from clv_dagster.ingest.readers.raw_table import MAX_COLUMNS
from clv_dagster.ingest.shapes import SHAPES, Shape
from clv_dagster.settings import INPUT_TABLES, Settings

HEADERS = tomllib.loads(Path(__file__).with_name("headers.toml").read_text("utf-8"))
MAX_HEADER_LENGTH = 80
# A required column is not needed if the table has one of these.
_SUBSTITUTES = {
    "end_date": ("cancel_date", "churn_date", "status"),
    "interval": ("interval_count", "current_period_start"),
}


@dataclass
class ColumnMapping:
    header: Sequence[str]
    shape: Shape
    indexes: dict[str, int]  # by canonical name
    configured: dict[str, str]  # the [columns] setting for this table
    missing: list[str] = field(default_factory=list)
    month_indexes: list[int] = field(default_factory=list)  # of a wide table
    export: dict[str, Any] = field(default_factory=dict)
    fallback_count: int = 0
    rivals: list["ColumnMapping"] = field(default_factory=list)  # other shapes that the header also fits

    @property
    def unmapped_indexes(self) -> list[int]:
        mapped = {*self.indexes.values(), *self.month_indexes}
        return [index for index, name in enumerate(self.header) if name and index not in mapped]

    def get_header(self, name: str) -> str:
        """The source header of a canonical column, or '' if it has none."""
        return self.header[self.indexes[name]] if name in self.indexes else ""


def map_columns(
    header: Sequence[str], table: str, settings: Settings, *, is_widest: bool = True
) -> ColumnMapping:
    """The mapping of the shape that fits `header` best. It may lack required columns."""
    ignored = {normalize_name(name) for name in settings.ignored_columns if table == "revenue"}
    names = {normalize_name(name): index for index, name in reversed(list(enumerate(header))) if name}
    names = {name: index for name, index in sorted(names.items(), key=lambda n: n[1]) if name not in ignored}
    configured = _get_configured_columns(table, settings, names)
    candidates = []
    for shape in (shape for shape in SHAPES if shape.table == table):
        mapping = ColumnMapping(header, shape, {}, configured, export=find_export(shape, names))
        _assign_columns(mapping, names)
        if shape.name == "wide" and not _assign_month_columns(mapping, is_widest):
            continue
        mapping.missing = _list_missing_columns(mapping, settings)
        candidates.append(mapping)
    ranks = list(map(_rank_mapping, candidates))
    best = candidates[ranks.index(max(ranks))]
    tied = [other for other, rank in zip(candidates, ranks, strict=True) if rank[:3] == max(ranks)[:3]]
    best.rivals = [other for other in tied if other is not best]
    return best


def score_header(row: Sequence[str], is_widest: bool, *, table: str, settings: Settings) -> tuple[bool, int]:
    """Whether `row` has every required column, and how many columns it maps."""
    mapping = map_columns(row, table, settings, is_widest=is_widest)
    if mapping.missing and any(re.fullmatch(r"[\d.,]+", cell) for cell in row):
        return False, 0  # a row of data can hold a word such as "month"
    return not mapping.missing, len(mapping.indexes) + len(mapping.month_indexes)


def find_export(shape: Shape, names: dict[str, int]) -> dict[str, Any]:
    """The first vendor export of this shape whose signature is among the normalized `names`."""
    for export in HEADERS["exports"]:
        if export["shape"] == shape.name and all(
            any(name in names for name in _split_alternatives(header)) for header in export["signature"]
        ):
            return export
    return {}


def remove_unit_words(header: str) -> str:
    """The normalized `header` without words such as USD, UTC or cents."""
    return normalize_name(re.sub(rf"\b({HEADERS['unit_words']})\b", "", normalize_words(header)))


def remove_measure_words(header: str) -> str:
    """The month in a header of a wide table, such as 'MRR Jan-24'."""
    return re.sub(r"(?i)^(mrr|arr|revenue)[\W_]+|[\W_]+(mrr|arr|revenue)\W?$", "", header)


@lru_cache(maxsize=4096)
def rank_canonical_names(header: str, table: str) -> dict[str, int]:
    """The canonical columns that `header` may be, each with the rank of the name that it matches."""
    if len(header) > MAX_HEADER_LENGTH or not re.search(r"[^\W\d]{2}", header):
        return {}
    spellings = {normalize_name(header), remove_unit_words(header)}
    if table == "revenue" and (qualified := re.fullmatch(r"([^.:]+?)s?(?:\.|: )(\S[^.:]*)", header)):
        spellings.add(remove_unit_words(" ".join(qualified.groups())))
        spellings |= {remove_unit_words(qualified[2])} - {"id"}
    ranks: dict[str, int] = {}
    for name, rank, pattern in _compile_names(table):
        if name not in ranks and any(map(pattern.fullmatch, spellings)):
            ranks[name] = 2 * rank + (not pattern.fullmatch(normalize_name(header)))
    return ranks


@cache
def _compile_names(table: str) -> list[tuple[str, int, re.Pattern[str]]]:
    canonical_names = dict.fromkeys(
        name for shape in SHAPES if shape.table == table for name in shape.columns
    )
    extra = HEADERS["revenue_names"] if table == "revenue" else {}
    return [
        (name, rank, re.compile(pattern))
        for name in canonical_names
        for rank, pattern in enumerate(
            [normalize_name(name), *HEADERS["names"].get(name, []), *extra.get(name, [])]
        )
    ]


@cache
def _split_alternatives(headers: str) -> list[str]:
    return [normalize_name(header) for header in headers.split("|")]


def _get_configured_columns(table: str, settings: Settings, names: dict[str, int]) -> dict[str, str]:
    """The [columns] setting for `table`. A key with no table is for revenue, and others with that header."""
    configured = {}
    for key, source_header in sorted(settings.columns.items(), key=lambda item: "." in item[0]):
        owner, _, name = key.rpartition(".")
        known = dict.fromkeys(c for shape in SHAPES if owner in ("", shape.table) for c in shape.columns)
        if name not in known:
            raise UserError(
                f"[columns] has the unknown key {key!r}. Write our name on the left and your header on the "
                f'right, like mrr = "Monthly fee". Use one of: {", ".join(known or INPUT_TABLES)}.'
            )
        if owner == table or (not owner and (table == "revenue" or normalize_name(source_header) in names)):
            configured[name] = source_header
    return configured


def _assign_columns(mapping: ColumnMapping, names: dict[str, int]) -> None:
    """Each header serves once: as configured, as the export has it, under its own name, or under another."""
    shape, indexes = mapping.shape, mapping.indexes
    exported = mapping.export.get("columns", {})

    def assign_column(name: str, index: int | None) -> None:
        # A plan's name can give its interval too.
        taken = [i for other, i in indexes.items() if other != "interval" or other not in mapping.configured]
        if name in shape.columns and name not in indexes and index is not None and index not in taken:
            indexes[name] = index

    for name, header in mapping.configured.items():
        assign_column(name, names.get(normalize_name(header)))
    free = [name for name in shape.columns if name not in mapping.configured and exported.get(name) != ""]
    for name in (name for name in free if name in exported):
        for header in _split_alternatives(exported[name]):
            assign_column(name, names.get(header))
    matches = [
        (name not in shape.required, rank > 0, free.index(name), rank, index)
        for index in names.values()
        for name, rank in rank_canonical_names(mapping.header[index], shape.table).items()
        if name in free
    ]
    for _, _, position, _, index in sorted(match for match in matches if not match[0]):
        assign_column(free[position], index)
    matched_count = len(indexes)
    for name, index in _list_fallbacks(shape, mapping.header, names):
        assign_column(name, index if name in free else None)
    mapping.fallback_count = len(indexes) - matched_count
    for _, _, position, _, index in sorted(match for match in matches if match[0]):
        assign_column(free[position], index)
    mapping.indexes = {name: indexes[name] for name in shape.columns if name in indexes}


def _list_fallbacks(shape: Shape, header: Sequence[str], names: dict[str, int]) -> list[tuple[str, int]]:
    fallbacks = [fallback for fallback in HEADERS["fallbacks"] if fallback["shape"] == shape.name]
    return [
        (name, index)
        for fallback in fallbacks
        if all(any(re.fullmatch(pattern, name) for name in names) for pattern in fallback["signature"])
        for name, pattern in fallback["names"].items()
        for index in names.values()
        if re.fullmatch(pattern, remove_unit_words(header[index]))
    ]


def _assign_month_columns(mapping: ColumnMapping, is_widest: bool) -> bool:
    """Map the headers that are dates, and the likeliest id if none is known. False if there are none."""
    header = mapping.header[: MAX_COLUMNS + 1]
    months = [index for index, name in enumerate(header) if parse_date_candidates(remove_measure_words(name))]
    if "customer_id" not in mapping.indexes:
        # A row of data can hold dates too, but it has amounts beside them.
        has_amounts = any(re.fullmatch(r"[\d\W]+", name) for i, name in enumerate(header) if i not in months)
        index = next((i for i, name in enumerate(header) if re.search(r"(?i)(\b|_)id$", name)), 0)
        if not is_widest or has_amounts or len(months) < 2 or index in (*months, *mapping.indexes.values()):
            return False
        mapping.indexes = {"customer_id": index, **mapping.indexes}
    mapping.month_indexes = months
    return bool(months)


def _list_missing_columns(mapping: ColumnMapping, settings: Settings) -> list[str]:
    available = set(mapping.indexes)
    available |= {name for name, others in _SUBSTITUTES.items() if available.intersection(others)}
    if mapping.configured.get("end_date") == "":
        available.add("end_date")
    if settings.billing_interval:
        available.add("interval")
    return [
        name
        for name in mapping.shape.columns
        if (mapping.configured.get(name) and name not in mapping.indexes)
        or (name in mapping.shape.required and name not in available)
    ]


def _rank_mapping(mapping: ColumnMapping) -> tuple[int, ...]:
    shape = mapping.shape
    headers = {name: normalize_name(mapping.get_header(name)) for name in shape.required}
    inexact_count = sum(
        header != normalize_name(name) and not (name == "month" and name in header)
        for name, header in headers.items()
    )
    configured_count = len(mapping.configured.keys() & set(shape.columns))
    # Of incomplete mappings, the closest is the one with the most required columns.
    mapped_count = sum(name in mapping.indexes for name in shape.required) if mapping.missing else 0
    if shape.name == "payments" and mapping.missing:
        mapped_count = 0  # any table of months has a date and an amount
    is_export = bool(mapping.export)
    return (
        configured_count,
        -len(mapping.missing),
        is_export,
        mapped_count,
        -mapping.fallback_count,
        -inexact_count,
    )
