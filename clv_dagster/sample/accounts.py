"""The hidden state of simulated accounts, and its distribution at acquisition."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from clv_dagster.sample import market
from clv_dagster.sample.market import CHANNELS, EDITIONS, INDUSTRIES, PRODUCTS, REGIONS
from clv_dagster.sample.presets import TERM_MONTHS, Preset

PRICES, SEAT_SHARES = PRODUCTS["price"].to_numpy(), PRODUCTS["seat_share"].to_numpy()
NEVER = 30_000  # the month of an event that has not been scheduled
NO_FAMILY = -1
ACCOUNTS_PER_FAMILY = 40  # every 40th account can acquire subsidiaries
MAX_NOTICE_MONTHS = 6


@dataclass
class Accounts:
    """Arrays of shape (accounts,) or (accounts, products). Categories index the tables of `market`.

    Month-to-month service is a term of one month. The `signed_` arrays describe the latest signed term,
    which is the current term unless a renewal or a new account has been signed ahead of its start.
    """

    channel: np.ndarray
    region: np.ndarray
    industry: np.ndarray
    edition: np.ndarray
    initial_product: np.ndarray
    family: np.ndarray
    employees: np.ndarray
    size: np.ndarray  # log employees, relative to the preset's median
    has_fixed_price: np.ndarray
    is_quarter_aligned: np.ndarray

    mean_health: np.ndarray
    health: np.ndarray
    engagement: np.ndarray  # an effect on usage that is independent of health
    log_consumption: np.ndarray  # the persistent part of usage charges
    is_family_exiting: np.ndarray

    seat_capacity: np.ndarray  # the seat count at which the expansion rate halves
    seats: np.ndarray
    price_factor: np.ndarray
    mrr: np.ndarray
    usage_revenue: np.ndarray
    tenure_start: np.ndarray
    last_paid_month: np.ndarray

    term_start: np.ndarray
    term_end: np.ndarray  # exclusive
    term_months: np.ndarray
    decision_month: np.ndarray  # when the renewal at `term_end` is decided
    notice_month: np.ndarray
    signing_month: np.ndarray
    signed_start: np.ndarray
    signed_term_months: np.ndarray
    signed_mrr: np.ndarray  # in the first year of the term
    signed_ramp: np.ndarray  # the step on each anniversary, as a fraction of `signed_mrr`

    def __len__(self) -> int:
        return len(self.health)

    def select_rows(self, rows: slice | np.ndarray) -> Self:
        """A subset of the accounts: a slice gives a view, an array gives a copy."""
        return replace(self, **{name: values[rows] for name, values in vars(self).items()})

    @property
    def total_mrr(self) -> np.ndarray:
        return np.asarray(np.einsum("ij->i", self.mrr))  # several times faster than a sum over a short axis

    @property
    def is_active(self) -> np.ndarray:
        return self.total_mrr > 0

    def compute_list_mrr(self, rows: np.ndarray) -> np.ndarray:
        """The MRR of every product, held or not, at the current seats and prices of `rows`."""
        seats = np.ceil(self.seats[rows, None] * SEAT_SHARES)
        return np.asarray((seats * PRICES * self.price_factor[rows, None]).round(2))

    def compute_ramp_step(self, rows: slice | np.ndarray) -> np.ndarray:
        return np.asarray((self.signed_mrr[rows] * self.signed_ramp[rows, None]).round(2))

    def compute_signed_mrr(self, month: int, future_month: int) -> np.ndarray:
        """The MRR by account and product that, as of `month`, is under contract for `future_month`."""
        step = self.compute_ramp_step(slice(None))
        elapsed_months = future_month - self.signed_start
        is_pending = self.signed_start > month
        step_count = elapsed_months // 12 - np.maximum(month - self.signed_start, 0) // 12
        in_current_term = self.is_active & (future_month < self.term_end)
        in_next_term = is_pending & (elapsed_months >= 0) & (elapsed_months < self.signed_term_months)
        current_mrr = self.mrr + step * (step_count * ~is_pending)[:, None]
        next_mrr = self.signed_mrr + step * step_count[:, None]
        return np.asarray(
            (current_mrr * in_current_term[:, None] + next_mrr * in_next_term[:, None]).round(2)
        )

    def start_signed_terms(self, rows: np.ndarray, preset: Preset, rng: np.random.Generator) -> None:
        """Make the signed term of `rows` their current term, and schedule its renewal decision."""
        term_months, start = self.signed_term_months[rows], self.signed_start[rows]
        is_decided_early = (term_months > 1) & (rng.random(len(rows)) < preset.notice_share)
        lead_months = is_decided_early * rng.integers(1, MAX_NOTICE_MONTHS + 1, len(rows))
        self.mrr[rows] = self.signed_mrr[rows]
        self.term_start[rows], self.term_end[rows] = start, start + term_months
        self.term_months[rows] = term_months
        self.decision_month[rows] = start + term_months - lead_months
        self.notice_month[rows] = NEVER
        self.last_paid_month[rows] = start


def create_accounts(
    channel: np.ndarray, month: np.ndarray, *, preset: Preset, rng: np.random.Generator
) -> Accounts:
    """Accounts, oldest first, at the end of the `month` in which each signs its first term."""
    count = len(channel)

    def draw_category(shares: pd.Series) -> np.ndarray:
        return rng.choice(len(shares), count, p=shares).astype(np.int8)

    region, industry = draw_category(REGIONS["share"]), draw_category(INDUSTRIES["share"])
    product = draw_category(PRODUCTS["initial_share"])
    employees = preset.median_employees * np.exp(rng.normal(CHANNELS["size"].to_numpy()[channel], 1.4))
    employees = employees.clip(2, 300_000).round()
    size = np.log(employees / preset.median_employees)
    has_fixed_price = (employees > 1500) & (rng.random(count) < 0.35)
    seats = 0.725 * employees**0.6 * rng.lognormal(0, 0.55, count) * np.where(has_fixed_price, 5, 1)
    seats = np.ceil(seats).clip(1, employees)
    edition = np.digitize(rng.normal(np.log(employees)), [4.5, 6.4]).astype(np.int8)
    discount = np.where(has_fixed_price, rng.uniform(0.45, 0.8, count), rng.choice([1, 1, 0.9, 0.85], count))
    price = EDITIONS["price"].to_numpy()[edition] * REGIONS["price"].to_numpy()[region] * discount
    categories = ((CHANNELS, channel), (REGIONS, region), (INDUSTRIES, industry), (PRODUCTS, product))
    mean_health = rng.normal(
        sum(table["health"].to_numpy()[index] for table, index in categories), 0.5, count
    )
    accounts = Accounts(
        channel=channel,
        region=region,
        industry=industry,
        edition=edition,
        initial_product=product,
        family=_draw_families(count, preset.subsidiary_share, rng),
        employees=employees.astype(np.int32),
        size=size,
        has_fixed_price=has_fixed_price,
        mean_health=mean_health,
        health=rng.normal(mean_health, 0.7, count),
        engagement=rng.normal(0, 0.6, count),
        log_consumption=rng.normal(-0.3, 0.5, count),
        is_family_exiting=np.zeros(count, bool),
        seat_capacity=np.minimum(seats * rng.lognormal(0.7, 0.6, count), 1.5 * employees),
        seats=seats,
        price_factor=price * market.compute_price_index(month, preset.annual_price_increase),
        mrr=np.zeros((count, len(PRODUCTS))),
        signed_mrr=np.zeros((count, len(PRODUCTS))),
        usage_revenue=np.zeros(count),
        **_draw_first_terms(size, month, preset=preset, rng=rng),
    )
    rows = np.arange(count)
    accounts.signed_mrr[rows, product] = accounts.compute_list_mrr(rows)[rows, product]
    accounts.start_signed_terms(np.flatnonzero(accounts.signed_start == month), preset, rng)
    return accounts


def draw_ramps(term_months: np.ndarray, ramp_share: float, rng: np.random.Generator) -> np.ndarray:
    """Annual steps of 5% to 30% for `ramp_share` of the multi-year terms, and 0 for all others."""
    has_ramp = (term_months > 12) & (rng.random(len(term_months)) < ramp_share)
    return np.asarray(has_ramp * rng.uniform(0.05, 0.3, len(term_months)))


def _draw_first_terms(
    size: np.ndarray, month: np.ndarray, *, preset: Preset, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """The contract fields of `Accounts`. A Gaussian copula gives larger accounts longer terms."""
    count = len(size)
    rank = ndtr(rng.normal(0.4 * size, 0.8))
    term_months = np.array(TERM_MONTHS, np.int32)[np.searchsorted(np.cumsum(preset.term_shares)[:-1], rank)]
    is_quarter_aligned = (term_months > 1) & (rng.random(count) < preset.quarter_aligned_share)
    start = month + (term_months > 1) * rng.integers(preset.max_start_delay_months + 1, size=count)
    # Month 1 is a January. An aligned term starts on the first day of a quarter, after its signature.
    start = np.where(is_quarter_aligned, np.maximum(start, month + 1), start)
    start = (start + is_quarter_aligned * ((1 - start) % 3)).astype(np.int32)
    return {
        "is_quarter_aligned": is_quarter_aligned,
        "signing_month": month.astype(np.int32),
        "signed_ramp": draw_ramps(term_months, preset.ramp_share, rng),
        **{name: term_months.copy() for name in ("term_months", "signed_term_months")},
        **{name: start.copy() for name in ("tenure_start", "term_start", "term_end", "signed_start")},
        **{name: np.full(count, NEVER, np.int32) for name in ("decision_month", "notice_month")},
        "last_paid_month": np.full(count, -NEVER, np.int32),
    }


def _draw_families(count: int, subsidiary_share: float, rng: np.random.Generator) -> np.ndarray:
    """A family index by account. A subsidiary joins a family founded before it, chosen uniformly."""
    latest_family, offset = np.divmod(np.arange(count), ACCOUNTS_PER_FAMILY)
    family = np.where(rng.random(count) < subsidiary_share, rng.integers(latest_family + 1), NO_FAMILY)
    return np.where(offset == 0, latest_family, family).astype(np.int32)
