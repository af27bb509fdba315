"""Contract lines, recorded from the accounts' state as each becomes known."""

import numpy as np
import pandas as pd

from clv_dagster.sample.accounts import NEVER, Accounts
from clv_dagster.sample.market import PRODUCTS


class LineRecorder:
    """Records one line per term and product, per year of a ramp, per upsell and per open-ended period.

    Args:
        account_count: The number of accounts at the end of history.
        has_amounts: If false, a line's `mrr` is 1, so only a change of products or term starts a line.
        has_terms: If false, term contracts are recorded as open-ended periods too.
    """

    def __init__(self, account_count: int, *, has_amounts: bool = True, has_terms: bool = True) -> None:
        self._has_amounts, self._has_terms = has_amounts, has_terms
        self._previous_mrr = np.zeros((account_count, len(PRODUCTS)), float if has_amounts else bool)
        self._period_start = np.zeros((account_count, len(PRODUCTS)), np.int16)
        self._lines: list[pd.DataFrame] = []
        self._notices: list[pd.DataFrame] = []

    def record_month(self, accounts: Accounts, month: int) -> None:
        """Record the changes of `month`. Call it for every simulated month, in order."""
        mrr, previous_mrr = self._encode_mrr(accounts.mrr), self._previous_mrr[: len(accounts)]
        rows, product = np.nonzero(mrr != previous_mrr)
        has_term = self._has_terms & (accounts.term_months[rows] > 1)
        is_closed = ~has_term & (previous_mrr[rows, product] > 0)
        self._lines.append(self._create_periods(rows[is_closed], product[is_closed], month))
        self._period_start[rows, product] = month
        if self._has_terms:
            self._record_upsells(accounts, (rows[has_term], product[has_term]), month)
            self._record_signed_terms(accounts, month)
            self._record_notices(accounts, month)
        previous_mrr[:] = mrr

    def get_lines(self, accounts: Accounts, first_month: int) -> pd.DataFrame:
        """The lines in force in or after `first_month`, as amended by notices. `end` is exclusive."""
        is_open_ended = (accounts.term_months == 1) | (not self._has_terms)
        rows, product = np.nonzero(self._previous_mrr * is_open_ended[:, None])
        parts = [*self._lines, self._create_periods(rows, product, NEVER)]
        lines = pd.concat([part[part["end"] > first_month] for part in parts], ignore_index=True)
        lines["notice"] = NEVER
        if self._notices:
            notices = lines[["row", "term_start"]].merge(pd.concat(self._notices), how="left").fillna(NEVER)
            lines["notice"] = notices["notice"].where(lines["end"] >= notices["end"], NEVER).astype(np.int32)
            lines["end"] = np.minimum(lines["end"], notices["end"].astype(np.int32))
        lines = lines[lines["end"] > lines["start"].clip(lower=first_month)]
        return lines.iloc[np.lexsort([lines["product"], lines["start"], lines["row"]])]

    def _encode_mrr(self, mrr: np.ndarray) -> np.ndarray:
        return mrr if self._has_amounts else mrr > 0

    def _create_periods(self, rows: np.ndarray, product: np.ndarray, end: int) -> pd.DataFrame:
        start = self._period_start[rows, product]
        return _create_lines(
            self._previous_mrr[rows, product],
            row=rows,
            product=product,
            start=start,
            end=end,
            signed=start,
            term_start=start,
            term_months=1,
        )

    def _record_upsells(self, accounts: Accounts, changes: tuple[np.ndarray, np.ndarray], month: int) -> None:
        """An increase within a term, beyond its ramp, is a line that ends with the term."""
        rows, product = changes
        elapsed_months = month - accounts.term_start[rows]
        step = accounts.compute_ramp_step(rows)[np.arange(len(rows)), product]
        step *= self._has_amounts & (elapsed_months % 12 == 0)
        increase = (self._encode_mrr(accounts.mrr[changes]) - step - self._previous_mrr[changes]).round(2)
        lines = _create_lines(
            increase,
            row=rows,
            product=product,
            start=month,
            end=accounts.term_start[rows] + accounts.term_months[rows],
            signed=month,
            term_start=accounts.term_start[rows],
            term_months=accounts.term_months[rows],
        )
        self._lines.append(lines[(elapsed_months > 0) & (increase > 0)])

    def _record_signed_terms(self, accounts: Accounts, month: int) -> None:
        rows = np.flatnonzero((accounts.signing_month == month) & (accounts.signed_term_months > 1))
        indices, product = np.nonzero(accounts.signed_mrr[rows])
        rows, step = rows[indices], accounts.compute_ramp_step(rows)[indices, product]
        start, term_months = accounts.signed_start[rows], accounts.signed_term_months[rows]
        line_months = np.where(self._has_amounts & (step > 0), 12, term_months)
        for year in range((term_months // line_months).max(initial=0)):
            lines = _create_lines(
                self._encode_mrr((accounts.signed_mrr[rows, product] + year * step).round(2)),
                row=rows,
                product=product,
                start=start + year * line_months,
                end=start + (year + 1) * line_months,
                signed=month,
                term_start=start,
                term_months=term_months,
            )
            self._lines.append(lines[year * line_months < term_months])

    def _record_notices(self, accounts: Accounts, month: int) -> None:
        rows = np.flatnonzero(accounts.notice_month == month)
        columns = {"row": rows, "term_start": accounts.term_start[rows], "end": accounts.term_end[rows]}
        self._notices.append(pd.DataFrame(columns | {"notice": month}))


def split_lines_by_year(lines: pd.DataFrame) -> pd.DataFrame:
    """Split `lines` at each anniversary of their term's start, as annual prepaid invoices do."""
    years = [
        lines.assign(
            start=np.maximum(lines["start"], lines["term_start"] + offset),
            end=np.minimum(lines["end"], lines["term_start"] + offset + 12),
        )
        for offset in range(0, lines["term_months"].to_numpy().max(initial=1), 12)
    ]
    return pd.concat([year[year["start"] < year["end"]] for year in years])


def _create_lines(mrr: np.ndarray, **columns: np.ndarray | int) -> pd.DataFrame:
    integers = {name: np.broadcast_to(values, len(mrr)).astype(np.int32) for name, values in columns.items()}
    return pd.DataFrame(integers | {"mrr": mrr.astype(float)}, copy=False)
