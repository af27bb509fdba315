"""A simulated company's state as its billing system, product logs and CRM would export it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from clv_dagster.sample.accounts import NEVER, NO_FAMILY, Accounts
from clv_dagster.sample.contract_lines import LineRecorder, split_lines_by_year
from clv_dagster.sample.market import (
    CHANNELS,
    EDITIONS,
    INDUSTRIES,
    LAST_MONTH,
    PRODUCTS,
    REGIONS,
    SALES_SEGMENTS,
)
from clv_dagster.sample.presets import Preset

OWNERS_PER_TERRITORY = 2  # a territory is a region and a sales segment


class Exporter:
    """Builds the input tables, from `first_month` on, for accounts acquired on `purchase_dates`."""

    def __init__(self, purchase_dates: np.ndarray, first_month: int, preset: Preset) -> None:
        count = len(purchase_dates)
        self._first_month, self._format = first_month, preset.revenue_format
        self._ids = format_ids(np.arange(count))
        # Day offsets stop at the 28th, which every month has.
        self._purchase_day = (purchase_dates - purchase_dates.astype("datetime64[M]")).astype(int).clip(0, 27)
        self._recorders = {}
        if self._format != "mrr":
            self._recorders["revenue"] = LineRecorder(count, has_terms=self._format != "subscriptions")
        if preset.has_licenses:
            self._recorders["licenses"] = LineRecorder(count, has_amounts=False)

    def export_month(self, accounts: Accounts, month: int) -> Iterator[pa.Table]:
        """The revenue rows that are final at the end of `month`. Call it for every month, in order."""
        for recorder in self._recorders.values():
            recorder.record_month(accounts, month)
        if month < self._first_month:
            return
        if self._format == "mrr":
            rows, product = np.nonzero(accounts.mrr)
            columns = {"product": _get_names(PRODUCTS, product), "mrr": accounts.mrr[rows, product]}
            yield self.create_monthly_table(rows, month, columns)
        elif self._format == "invoices":
            yield from self._export_monthly_invoices(accounts, month)

    def export_contracts(self, accounts: Accounts) -> Iterator[tuple[str, pa.Table]]:
        """The revenue and license rows that later months could amend, as of the end of history."""
        for name, recorder in self._recorders.items():
            lines = recorder.get_lines(accounts, self._first_month)
            export = self._export_licenses if name == "licenses" else self._export_revenue_lines
            yield name, export(accounts, lines)

    def create_monthly_table(self, rows: np.ndarray, month: int, columns: dict[str, np.ndarray]) -> pa.Table:
        months = np.full(len(rows), _to_date(month))
        return pa.table({"customer_id": self._ids.take(rows), "month": months} | columns)

    def export_firmographics(self, accounts: Accounts, rng: np.random.Generator) -> pa.Table:
        """Every account that paid during history or has signed. A family's oldest one is its parent."""
        rows = np.flatnonzero((accounts.last_paid_month >= self._first_month) | (accounts.signed_start > 0))
        family = accounts.family[rows]
        _, first_indices, inverse = np.unique(family, return_index=True, return_inverse=True)
        parent = rows[first_indices[inverse]]
        segment = np.digitize(accounts.employees[rows], SALES_SEGMENTS["min_employees"]) - 1
        territory = accounts.region[rows] * len(SALES_SEGMENTS) + segment
        owner = territory * OWNERS_PER_TERRITORY + rng.integers(OWNERS_PER_TERRITORY, size=len(rows))
        return pa.table(
            {
                "customer_id": self._ids.take(rows),
                "name": format_ids(rows, prefix="Account "),
                "parent_id": self._ids.take(pa.array(parent, mask=(family == NO_FAMILY) | (parent == rows))),
                "industry": _get_names(INDUSTRIES, accounts.industry[rows]),
                "region": _get_names(REGIONS, accounts.region[rows]),
                "employees": accounts.employees[rows],
                "sales_segment": _get_names(SALES_SEGMENTS, segment),
                "account_owner": format_ids(owner, prefix="Rep ", width=2),
            }
        )

    def export_marketing(self, campaigns: pd.DataFrame) -> pa.Table:
        campaigns = campaigns[campaigns["date"] >= LAST_MONTH + self._first_month]
        table = pa.Table.from_pandas(campaigns, preserve_index=False)
        return table.set_column(0, "date", table["date"].cast(pa.date32())).replace_schema_metadata()

    def _export_licenses(self, accounts: Accounts, lines: pd.DataFrame) -> pa.Table:
        table, rows = self._format_lines(accounts, lines), lines["row"].to_numpy()
        table = table.append_column("channel", _get_names(CHANNELS, accounts.channel[rows]))
        return table.append_column("edition", _get_names(EDITIONS, accounts.edition[rows]))

    def _export_revenue_lines(self, accounts: Accounts, lines: pd.DataFrame) -> pa.Table:
        # Earlier starts would extend the history with months in which only the retained accounts appear.
        lines = lines.assign(start=lines["start"].clip(lower=self._first_month))
        if self._format == "invoices":
            lines = split_lines_by_year(lines[lines["term_months"] > 1]).query("start <= 0")
            return self._format_invoices(accounts, lines)
        table = self._format_lines(accounts, lines).append_column("mrr", pa.array(lines["mrr"]))
        contract_columns = ["term_months", "signed_date", "notice_date"]
        return table.drop_columns(contract_columns) if self._format == "subscriptions" else table

    def _export_monthly_invoices(self, accounts: Accounts, month: int) -> Iterator[pa.Table]:
        """Month-to-month fees, and usage charges for the calendar month on the account's largest product."""
        rows, product = np.nonzero(accounts.mrr * (accounts.term_months == 1)[:, None])
        fees = {"row": rows, "product": product, "mrr": accounts.mrr[rows, product]}
        yield self._format_invoices(accounts, pd.DataFrame(fees).assign(start=month, end=month + 1))
        rows = np.flatnonzero(accounts.usage_revenue)
        yield pa.table(
            {
                "customer_id": self._ids.take(rows),
                "product": _get_names(PRODUCTS, accounts.mrr[rows].argmax(axis=1)),
                "period_start": np.full(len(rows), _to_date(month)),
                "period_end": np.full(len(rows), _to_date(month + 1) - 1),
                "amount": accounts.usage_revenue[rows],
                "line_type": pa.repeat("usage", len(rows)),
            }
        )

    def _format_invoices(self, accounts: Accounts, lines: pd.DataFrame) -> pa.Table:
        rows, start, end = (lines[name].to_numpy() for name in ("row", "start", "end"))
        billing_day = self._get_billing_day(accounts, rows)
        return pa.table(
            {
                "customer_id": self._ids.take(rows),
                "product": _get_names(PRODUCTS, lines["product"].to_numpy()),
                "period_start": _to_date(start) + billing_day,
                "period_end": _to_date(end) + billing_day - 1,
                "amount": (lines["mrr"].to_numpy() * (end - start)).round(2),
                "line_type": pa.repeat("subscription", len(rows)),
            }
        )

    def _format_lines(self, accounts: Accounts, lines: pd.DataFrame) -> pa.Table:
        rows, start, end, notice = (lines[name].to_numpy() for name in ("row", "start", "end", "notice"))
        billing_day, event_day = self._get_billing_day(accounts, rows), self._purchase_day[rows]
        start_date, end_date = _to_date(start) + billing_day, _to_date(end) + billing_day - 1
        return pa.table(
            {
                "customer_id": self._ids.take(rows),
                "product": _get_names(PRODUCTS, lines["product"].to_numpy()),
                "start_date": start_date,
                "end_date": pa.array(end_date, mask=end == NEVER),
                "term_months": lines["term_months"].to_numpy(),
                "signed_date": np.minimum(_to_date(lines["signed"].to_numpy()) + event_day, start_date),
                "notice_date": pa.array(_to_date(notice) + billing_day, mask=notice == NEVER),
            }
        )

    def _get_billing_day(self, accounts: Accounts, rows: np.ndarray) -> np.ndarray:
        return np.where(accounts.is_quarter_aligned[rows], 0, self._purchase_day[rows])


def format_ids(indices: np.ndarray, prefix: str = "C", width: int = 6) -> pa.Array:
    digits = pc.utf8_lpad(pa.array(indices + 1).cast(pa.string()), width, "0")
    return pc.binary_join_element_wise(prefix, digits, "")


def _get_names(categories: pd.DataFrame, indices: np.ndarray) -> pa.Array:
    return pa.array(categories["name"].tolist()).take(indices)


def _to_date(month: int | np.ndarray) -> np.ndarray:
    """The first day of `month`."""
    return (LAST_MONTH + month).astype("datetime64[D]")
