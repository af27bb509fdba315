"""The columns that a user adds to a side table, typed as numbers, categories or labels."""

import re
from collections.abc import Callable

from clv_dagster.ingest.column_mapping import ColumnMapping
from clv_dagster.ingest.parsing.columns import MISSING, ColumnParser
from clv_dagster.ingest.parsing.dates import parse_date_candidates
from clv_dagster.ingest.parsing.names import normalize_name, normalize_words
from clv_dagster.ingest.parsing.numbers import NumberPattern, build_number_sql, build_pattern_sql
from clv_dagster.warehouse.sql_models import quote_literal

LABEL_PREFIX = "label:"
MAX_TESTED_PATTERNS = 200
MIN_LABEL_VALUES = 20
_ID = re.compile(r"\b(ids?|uuid|guid)$|^(unnamed \d+|index( level \d+)?)$")
_REFERENCE = re.compile(
    r"\b(zip|zipcode|postcode|duns|iban|vat|phone|telephone|tel|mobile|fax)$"
    r"|\w (number|no|key)$|\b(zip|postal|post) code$"
)
_CONTACT = re.compile(
    r"\b(e ?mail|phone|address|street|url|website|domain|linkedin|contact|\w+ owner|notes?|description)\b"
    r"|\b(first|last|full|sur|legal|company|account|customer|client|user|parent|manager|owner|rep) "
    r"?name$|^name$"
)
_CODE = re.compile(
    r"[A-Z]{3}-?\d|\d-?[A-Z]{3}"
)  # SMB1 or NAM-2, which would pass for a currency and an amount
_CONTACT_VALUE = re.compile(
    r"\S+@\S+\.\w+|(https?://|www\.)\S+|[\w-]+\.(com|org|net|io)"
    r"|\+\d[\d ().-]{7,}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}"
)
_BOOLEANS = {"true": 1, "yes": 1, "false": 0, "no": 0}


def parse_attributes(
    parser: ColumnParser, mapping: ColumnMapping, where: str
) -> tuple[dict[str, str], list[int]]:
    """SQL for each added column by a unique name, and the indexes of those that a model may read.

    Types are inferred from the rows that meet `where`. Firmographics keep their labels, under `LABEL_PREFIX`.
    """
    table = mapping.shape.table
    current = [normalize_name(name) for name in mapping.export.get("describes_today", [])]
    kinds = {
        index: "describing today"
        if normalize_name(mapping.header[index]) in current
        else _infer_kind(parser, mapping, index, where=where)
        for index in mapping.unmapped_indexes
    }
    values = _parse_values(parser, table, kinds, where=where)
    labels = [index for index in kinds if index not in values]
    if labels:
        listed = ", ".join(f"{mapping.header[index]!r} ({kinds[index]})" for index in labels)
        parser.notes.append(
            ("unused_attributes", f"These columns of {table} are not used in forecasts: {listed}.")
        )

    columns: dict[str, str] = {}
    taken = {"input_row", *mapping.shape.columns, *(["users"] if "user_id" in mapping.indexes else [])}
    for index in sorted(values) + (labels if table == "firmographics" else []):
        name = mapping.header[index].replace(LABEL_PREFIX, "label ")
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        columns |= {name: values[index]} if index in values else {LABEL_PREFIX + name: parser.get_text(index)}
    return columns, sorted(values)


def _parse_values(parser: ColumnParser, table: str, kinds: dict[int, str], *, where: str) -> dict[int, str]:
    values: dict[int, str] = {}
    if table == "usage":
        values = parser.parse_numbers(
            {index: "" for index, kind in kinds.items() if kind in ("number", "empty")}
        )
    for index, kind in kinds.items():
        if table == "marketing":
            if kind in ("category", "boolean") or (kind == "number" and _is_code(parser, index, where)):
                values[index] = parser.get_text(index)
        elif kind == "boolean":
            cases = " ".join(f"when '{word}' then {number}" for word, number in _BOOLEANS.items())
            values[index] = f"(case lower({parser.get_text(index)}) {cases} end)::double"
        elif table != "usage" and kind in ("number", "category"):
            values[index] = (
                _parse_lenient_number(parser, index) if kind == "number" else parser.get_text(index)
            )
    return values


def _infer_kind(parser: ColumnParser, mapping: ColumnMapping, index: int, *, where: str) -> str:
    table, words = mapping.shape.table, normalize_words(mapping.header[index])
    # A campaign id is a valid segment, and usage may count sessions on mobile.
    if table != "marketing" and (_ID.search(words) or (table != "usage" and _REFERENCE.search(words))):
        return "label"
    if parser.is_number(index):
        return "number"
    if not parser.is_text(index):
        return "date" if parser.is_date(index) else "label"
    # An invalid value in usage is an error to report. In a CRM it is ordinary.
    kind = _infer_text_kind(parser.list_patterns(index, where=where), 0.5 if table == "usage" else 0.9)
    if kind != "category" or table == "marketing":
        return kind
    if _CONTACT.search(words):
        return "label"
    text = parser.get_text(index, MISSING)
    value_count = parser.warehouse.fetch_scalar(
        f"select count(distinct {text}) from {parser.group_cells(index, where)}"
    )
    if value_count < MIN_LABEL_VALUES:
        return "category"
    customer_count = f"count(distinct c{mapping.indexes['customer_id']})"
    is_unique = parser.fetch_row(
        f"{value_count} >= 0.9 * {customer_count}", f"{where} and {text} is not null"
    )
    return "label" if is_unique[0] else "category"


def _infer_text_kind(patterns: list[NumberPattern], min_number_share: float) -> str:
    def compute_share(predicate: Callable[[NumberPattern], object], limit: int | None = None) -> float:
        row_count = sum(pattern.row_count for pattern in patterns[:limit] if predicate(pattern))
        return row_count / sum(pattern.row_count for pattern in patterns)

    if not patterns:
        return "empty"
    if all(pattern.example.lower() in _BOOLEANS for pattern in patterns):
        return "boolean"
    if compute_share(lambda pattern: _CONTACT_VALUE.fullmatch(pattern.example), MAX_TESTED_PATTERNS) > 0.5:
        return "label"
    if compute_share(lambda p: p.decimal_separators and not _CODE.search(p.example)) >= min_number_share:
        return "number"
    return (
        "date" if compute_share(lambda pattern: parse_date_candidates(pattern.example)) > 0.5 else "category"
    )


def _is_code(parser: ColumnParser, index: int, where: str) -> bool:
    """Whether numbers name segments, as tiers 1 to 3 do, and are not counts, as clicks are."""
    return parser.fetch_row(f"count(distinct c{index}) <= least(10, count(*) / 10)", where)[0]


def _parse_lenient_number(parser: ColumnParser, index: int) -> str:
    """The column as numbers, with null for any value that is not one."""
    value = f"c{index}::double"
    if parser.is_text(index):
        text, patterns = parser.get_text(index, MISSING), parser.list_patterns(index)
        separator = parser.select_separator(index, patterns)
        value = build_number_sql(f"c{index}::varchar", text, separator)
        if invalid := [pattern for pattern in patterns if separator not in pattern.decimal_separators]:
            examples = ", ".join(quote_literal(pattern.example) for pattern in invalid)
            listed = f"select {build_pattern_sql('text')} from unnest([{examples}]) as invalid(text)"
            value = f"if({build_pattern_sql(text)} in ({listed}), null, {value})"
            note = (
                f"{sum(pattern.row_count for pattern in invalid)} values of {parser.header[index]!r}, "
                f"such as "
                f"{invalid[0].example[:60]!r}, are not numbers and count as missing."
            )
            parser.notes.append(("invalid_numbers", note))
    return f"if(isfinite({value}), {value}, null)"
