"""The error for a table that lacks required columns, with the likeliest mapping judged from its values."""

from pathlib import Path
from typing import Any

from clv_dagster.errors import UserError
from clv_dagster.ingest.column_mapping import ColumnMapping, rank_canonical_names
from clv_dagster.ingest.parsing.columns import MISSING, ColumnParser
from clv_dagster.ingest.parsing.intervals import find_months
from clv_dagster.ingest.parsing.names import has_word, normalize_name
from clv_dagster.ingest.readers.files import read_unmapped_file
from clv_dagster.ingest.readers.raw_table import drop_cells
from clv_dagster.ingest.remedies import Changes, create_error, map_revenue_columns, wrap_revenue_query
from clv_dagster.ingest.revenue.intervals import holds_intervals, implies_intervals
from clv_dagster.ingest.revenue.status_words import interpret_value
from clv_dagster.ingest.shapes import AMOUNT_COLUMNS, DATE_COLUMNS, NUMBER_COLUMNS
from clv_dagster.warehouse.sql_models import quote_identifier

MAX_LISTED_HEADERS = 40
_MONEY_WORDS = (
    r"\w*(amount|amt|price|fee|revenue|value|charge|cost|total|betrag|preis|montant)s?|mrr|arr|rate"
)
_ID_WORDS = r"(?!paid|valid|void)\w*id|no|nr|number|code|ref|key"
_PRICE_COLUMNS = {"mrr", "arr", "amount"}


def create_mapping_error(parser: ColumnParser, mapping: ColumnMapping, other_paths: list[Path]) -> UserError:
    """`other_paths` are the other tables in DATA, which may hold the prices. Looking there drops `cells`."""
    shape, configured = mapping.shape, mapping.configured
    missing = [
        f"{name} (set to {configured[name]!r})" if configured.get(name) else name for name in mapping.missing
    ]
    problem = (
        f"no column was found for {' or '.join(missing)}. The closest shape is {shape.name}, which needs "
        f"{', '.join(shape.required)}. Its columns are "
        f"{', '.join(repr(name) for name in mapping.header[:MAX_LISTED_HEADERS] if name)}."
    )
    if any(configured.get(name) for name in mapping.missing):
        return UserError(f"{problem} Correct the header under [columns] in clv.toml.")
    guesser = _ColumnGuesser(parser, mapping)
    remedies: dict[str, Changes]
    if shape.table != "revenue":
        headers = {f"{shape.table}.{name}": guesser.take_header(name) for name in mapping.missing}
        remedies = {"If these are the columns": {"columns": headers}} if all(headers.values()) else {}
    elif set(mapping.missing) & set(AMOUNT_COLUMNS) and (join := _suggest_join(parser, mapping, other_paths)):
        remedies = join
    else:
        remedies = _suggest_movement_sum(parser, mapping) or guesser.suggest_revenue_mappings()
    if not remedies:
        example = f'{shape.table}.{mapping.missing[0]} = "Your header"'
        problem += f" Add the column, or name it in clv.toml under [columns], like {example}."
    return create_error(parser.warehouse.settings, problem, remedies)


class _ColumnGuesser:
    """Profiles the unmapped columns when created, and gives each of them out once."""

    def __init__(self, parser: ColumnParser, mapping: ColumnMapping) -> None:
        self.mapping, self._settings = mapping, parser.warehouse.settings
        samples = {index: parser.sample_values(index) for index, name in enumerate(parser.header) if name}
        free = [index for index in mapping.unmapped_indexes if samples[index]]
        money = [index for index in free if has_word(parser.header[index], _MONEY_WORDS)]
        ids = [index for index in free if has_word(parser.header[index], _ID_WORDS)]
        self._dates = [index for index in free if parser.holds_dates(index) and index not in money + ids]
        numbers = [index for index in free if parser.holds_numbers(index) and index not in self._dates + ids]
        self._numbers = sorted(
            numbers,
            key=lambda i: (i not in money, has_word(parser.header[i], "old|previous|prior|before|from")),
        )
        texts = [index for index in free if index not in self._dates + numbers]
        terms = [mapping.indexes["term_months"]] if "term_months" in mapping.indexes else []
        self._intervals = [index for index in texts + terms if holds_intervals(parser, index)]
        self._intervals += [index for index in free if implies_intervals(parser, index)]
        self._ids = sorted((i for i in texts if i not in self._intervals), key=lambda index: index not in ids)
        self._ids += [
            mapping.indexes[name] for name in ("subscription_id", "line_id") if name in mapping.indexes
        ]
        self._nullable = {
            mapping.header[index]
            for index in samples
            if parser.has_rows(f"{parser.get_text(index, MISSING)} is null")
        }
        plans = samples.get(mapping.indexes.get("product", -1), [])
        self._has_plan_intervals = any(
            find_months(plan) not in (None, 1) for plan in plans if not plan.isdigit()
        )

    def take_header(self, *names: str) -> str:
        """The header mapped to one of the canonical `names`, or the likeliest for the first, or ''."""
        if header := next(filter(None, map(self.mapping.get_header, names)), ""):
            return header
        candidates = self._dates if names[0] in DATE_COLUMNS else self._ids
        candidates = {"interval": self._intervals}.get(names[0], candidates)
        candidates = self._numbers if names[0] in NUMBER_COLUMNS else candidates
        return self.mapping.header[candidates.pop(0)] if candidates else ""

    def suggest_revenue_mappings(self) -> dict[str, Changes]:
        customer, amount = self.take_header("customer_id"), self.take_header(*AMOUNT_COLUMNS)
        start = self.take_header("start_date", "period_start", "month", "date", "payment_date")
        end = self.take_header("end_date", "period_end", "cancel_date", "churn_date")
        interval = self.take_header("interval")
        if not (customer and amount and start):
            return {}
        known = next(
            (name for name in AMOUNT_COLUMNS if name in self.mapping.indexes and name != "amount"), ""
        )
        if not (end or "start_date" in self.mapping.indexes):
            base = {"customer_id": customer}
            options = _list_dated_options(start, amount, interval, known)
        else:
            base = {"customer_id": customer, "start_date": start, "end_date": end}
            options = self._list_period_options(amount, interval, known)
            if end and not known and not interval:
                billed = {"start_date": None, "end_date": None, "period_start": start, "period_end": end}
                option = {
                    f"If {amount!r} is the total for the row's whole period": billed | {"amount": amount}
                }
                options = options | option if end in self._nullable else option | options
        suffix = " and no row has an end date" if base.get("end_date") == "" else ""
        remedies = {text + suffix: self._build_changes(base | columns) for text, columns in options.items()}
        term = self.mapping.get_header("term_months")
        if self.mapping.missing == ["end_date"] and term and term != interval:
            end = f"({quote_identifier(start)} + to_months({quote_identifier(term)}::integer))::date"
            remedies[f"If each row ends after its {term!r}"] = wrap_revenue_query(
                self._settings, f"*, {end} as end_date"
            )
        return remedies

    def _list_period_options(self, amount: str, interval: str, known: str) -> dict[str, dict[str, Any]]:
        if known:
            return {"If these are the columns": {known: amount}}
        if interval:
            return {
                f"If {amount!r} is the price for each {interval!r}": {"amount": amount, "interval": interval},
                f"If {amount!r} is per month in every row": {"mrr": amount, "interval": ""},
            }
        if name := next((word for word in ("quarterly", "weekly") if has_word(amount, word)), ""):
            return {f"If {amount!r} is billed {name}": {"amount": amount, "billing_interval": name}}
        if self._has_plan_intervals:
            columns = {
                "amount": amount,
                "interval": self.mapping.get_header("product"),
                "billing_interval": "month",
            }
            return {"If plans are billed monthly unless their name gives an interval": columns}
        options = {
            f"If {amount!r} is per month": {"mrr": amount},
            f"If {amount!r} is per year": {"arr": amount},
        }
        return dict(reversed(options.items())) if has_word(amount, "annual|yearly|year|arr") else options

    def _build_changes(self, columns: dict[str, Any]) -> Changes:
        settings = {
            name: columns.pop(name) for name in ("billing_interval", "overlapping_rows") if name in columns
        }
        removed = {name: None for name in AMOUNT_COLUMNS if name in self.mapping.configured}
        changed = {name: header for name, header in columns.items() if header != name}
        return settings | map_revenue_columns(**removed | changed | {"amount": columns.get("amount")})


def _list_dated_options(date: str, amount: str, interval: str, known: str) -> dict[str, dict[str, Any]]:
    """Mappings for a table with one date in each row."""
    if known:
        return {"If these are the columns": {"date" if "change" in known else "month": date, known: amount}}
    if interval:
        columns = {"payment_date": date, "amount": amount, "interval": interval}
        return {f"If each row is a payment for one {interval!r}": columns}
    options = {
        f"If {amount!r} is the customer's MRR in that month": {"month": date, "mrr": amount},
        f"If {amount!r} is a change in MRR": {"date": date, "mrr_change": amount},
    }
    columns = {"start_date": date, "end_date": "", "mrr": amount, "overlapping_rows": "replace"}
    log = {f"If {amount!r} is the customer's MRR from that date until its next row": columns}
    if has_word(amount, "ytd|cumulative|to date"):
        return {}  # no mapping reads a running total
    if has_word(amount, "change|delta|movement"):
        return dict(reversed(options.items()))
    return log | options if has_word(amount, "new|after") else options | log


def _suggest_movement_sum(parser: ColumnParser, mapping: ColumnMapping) -> dict[str, Changes]:
    """A query that adds up separate columns of gains and losses, such as new_mrr and churned_mrr."""
    headers = [
        parser.header[index]
        for index in range(len(parser.header))
        if parser.holds_numbers(index)
        and not parser.holds_dates(index)
        and not has_word(parser.header[index], "net|end|start|count|customers|seats|flag|is|rate|%")
    ]
    gains, losses = (
        [quote_identifier(header) for header in headers if interpret_value(header, "movement") == meaning]
        for meaning in ("increase", "decrease")
    )
    date = mapping.get_header("month") or mapping.get_header("date")
    if not (gains and losses and date and "customer_id" in mapping.indexes):
        return {}
    change = " + ".join(f"coalesce({gain}, 0)" for gain in gains)
    change += "".join(f" - abs(coalesce({loss}, 0))" for loss in losses)
    measure = "arr" if any(has_word(gain, "arr") for gain in gains) else "mrr"
    names = [name for name in ("customer_id", "product", "currency") if name in mapping.indexes]
    keys = ", ".join(f"{quote_identifier(mapping.get_header(name))} as {name}" for name in names)
    opening = next((h for h in headers if has_word(h, r"opening|beginning|starting|bop")), "")
    columns = f"{keys}, {quote_identifier(date)} as " + (
        f"month, coalesce({quote_identifier(opening)}, 0) + {change} as {measure}"
        if opening
        else f"date, {change} as {measure}_change"
    )
    return {
        f"If these columns are changes in {measure.upper()}": wrap_revenue_query(
            parser.warehouse.settings, columns
        )
    }


def _suggest_join(parser: ColumnParser, mapping: ColumnMapping, paths: list[Path]) -> dict[str, Any]:
    """A query that takes the price from another file that shares a key with revenue."""
    own = {normalize_name(name): name for name in mapping.header if name}
    for path in paths:
        drop_cells(parser.warehouse)
        try:
            header = read_unmapped_file(parser.warehouse, path).header
        except UserError:
            continue
        roles = {name: rank_canonical_names(name, "revenue").keys() for name in header}
        prices = [name for name in header if roles[name] & _PRICE_COLUMNS]
        keys = [
            (own[candidate], name)
            for name in header
            for candidate in (
                normalize_name(path.stem.lower().removesuffix("s") + name),
                normalize_name(name),
            )
            if candidate in own
            and candidate != "id"
            and has_word(own[candidate], r"\w*id|code|plan|product|sku|tier")
        ]
        if not (prices and keys):
            continue
        terms = [
            name for name in header if roles[name] & {"interval", "interval_count", "currency", "product"}
        ]
        table = quote_identifier(path.stem)
        added = ", ".join(
            f"{table}.{quote_identifier(n)}" for n in prices + terms if normalize_name(n) not in own
        )
        condition = f"revenue.{quote_identifier(keys[0][0])} = {table}.{quote_identifier(keys[0][1])}"
        query = f"select revenue.*, {added} from revenue left join {table} on {condition}"
        return {f"If the prices are in {path.name}": {"queries": {"revenue": query}}}
    return {}
