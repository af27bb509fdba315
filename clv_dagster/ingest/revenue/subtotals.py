"""Rows that are subtotals or other summary figures, recognised by a caption such as 'EMEA Total'."""

import re

from clv_dagster.ingest.parsing.columns import quote_list
from clv_dagster.ingest.revenue.meanings import RowMeanings, get_configured_meanings
from clv_dagster.ingest.typed_table import TypedTable

_CAPTION = (
    r"(?i)^(.*[^a-z])?(sub.?)?totals?:?$|^(grand |sub.?)?totals?[^a-z]|^(all|sum)( [a-z]+s)?$"
    r"|roll.?up|^(consolidated|overall)$"
)
_FIGURE = r"(?i)\b(mrr|arr|churn(ed)?|retention|growth %|customer count|customers|expansion|contraction)\b"
_GROUP = "emea|apac|amer(icas?)?|latam|dach|na|us|uk|eu|europe|asia|north america|smb|enterprise|mid.?market"
# Unlike "Total" or "Total Care", these are not also the names of companies.
_CERTAIN_CAPTION = (
    rf"(?i).+[^a-z](sub.?)?totals?:?|(grand |sub.?)totals?.*|totals?( ?[-–:(]| for ).*|total ({_GROUP})"
)
# These are subtotals even if they cover only some of the other rows.
_GROUP_CAPTION = rf"(?i)({_GROUP})\W+(sub.?)?totals?:?|(sub.?)?totals?\W+({_GROUP})\W?"
MAX_CAPTIONS = 5_000
MAX_GROUPS = 30
SUM_TOLERANCE = 0.001


def find_subtotals(table: TypedTable, meanings: RowMeanings) -> None:
    """Mark captioned rows as subtotals if they sum to a multiple of the others. Raises if in doubt."""
    parser, indexes = table.parser, table.mapping.indexes
    samples = {i: parser.sample_values(i) for i, _ in table.list_unused_columns() if parser.is_text(i)}
    groups = {index: values for index, values in samples.items() if 0 < len(values) <= MAX_GROUPS}
    captions = {index: [v for v in values if re.search(_CAPTION, v)] for index, values in groups.items()}
    if "product" in table:
        captions[indexes["product"]] = _list_captions(table, indexes["product"], [])
    # A group's subtotal may also be captioned with the group's bare name.
    group_names = [value for values in groups.values() for value in values if not value.isdigit()]
    captions[indexes["customer_id"]] = _list_captions(table, indexes["customer_id"], group_names)
    for index, values in captions.items():
        configured = get_configured_meanings(table, values)
        subtotals = [caption for caption, meaning in configured.items() if meaning == "subtotal"]
        if candidates := [caption for caption in values if caption not in configured]:
            subtotals += _confirm_subtotals(table, index, candidates, known=subtotals)
        if subtotals:
            meanings.add_meaning("subtotal", f"{parser.get_text(index)} in {quote_list(subtotals)}")
            table.roles.setdefault(index, "subtotal caption")


def _is_figure_column(table: TypedTable, index: int) -> bool:
    """Below its customers, a wide sheet often has rows of figures, such as New MRR."""
    return table.shape == "wide" and index == table.mapping.indexes["customer_id"]


def _list_captions(table: TypedTable, index: int, group_names: list[str]) -> list[str]:
    text = table.parser.get_text(index)
    conditions = [
        f"regexp_matches({text}, '{_CAPTION}')",
        *([f"c{index}::varchar in {quote_list(group_names)}"] if group_names else []),
        *([f"regexp_matches({text}, '{_FIGURE}')"] if _is_figure_column(table, index) else []),
    ]
    rows = table.parser.warehouse.fetch_rows(
        f"select distinct {text} from {table.parser.group_cells(index)} "
        f"where {' or '.join(conditions)} order by 1 limit {MAX_CAPTIONS}"
    )
    return [caption for (caption,) in rows]


def _confirm_subtotals(
    table: TypedTable, index: int, candidates: list[str], *, known: list[str]
) -> list[str]:
    totals = dict(
        table.parser.warehouse.fetch_rows(
            f"""select if(caption in {quote_list(candidates + known)}, caption, null),
                coalesce(sum(amount), 0)
            from (
                select {table.parser.get_text(index)} as caption, {table[table.amount_name]} as amount
                from {table.parser.relation} where {table["customer_id"]} is not null
            )
            group by 1"""
        )
    )
    candidates = [caption for caption in candidates if caption in totals]
    certain = [caption for caption in candidates if re.fullmatch(_CERTAIN_CAPTION, caption)]
    figures = [c for c in candidates if _is_figure_column(table, index) and re.search(_FIGURE, c)]
    other_total = totals.get(None, 0)
    for group in () if figures else (candidates, certain):
        rest = other_total + sum(totals[caption] for caption in candidates if caption not in group)
        ratio = sum(totals[caption] for caption in group) / rest if rest > 0 else 0
        is_caption = any(re.search("(?i)total|overall|roll.?up", caption) for caption in group)
        # Without that word, a match with a single other value is too likely to be chance.
        if (
            round(ratio) in (1, 2, 3)
            and abs(ratio - round(ratio)) < SUM_TOLERANCE
            and (is_caption or _has_other_values(table, index, group))
        ):
            return group
    if candidates and other_total > 0 and all(re.fullmatch(_GROUP_CAPTION, c) for c in candidates):
        return candidates
    large = [c for c in candidates if "total" in c.lower() and totals[c] > other_total / 4 > 0]
    if suspects := list(dict.fromkeys(certain + figures)) or large:
        table.raise_error(
            f"column {table.mapping.header[index]!r} has values that look like subtotals, which would be "
            f"counted twice: {', '.join(map(repr, suspects[:5]))}.",
            {
                "If they are subtotals": {"statuses": dict.fromkeys(suspects, "subtotal")},
                "If they are revenue of their own": {"statuses": dict.fromkeys(suspects, "active")},
            },
        )
    return []


def _has_other_values(table: TypedTable, index: int, captions: list[str]) -> bool:
    """Whether the column has at least two values besides `captions`."""
    text = table.parser.get_text(index)
    return table.parser.fetch_row(f"count(distinct {text}) > 1", f"{text} not in {quote_list(captions)}")[0]
