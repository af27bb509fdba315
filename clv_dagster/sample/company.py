"""A simulated company: its history as input tables, and the true distribution of its future."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.csv import CSVWriter
from pyarrow.parquet import ParquetWriter

from clv_dagster.errors import UserError
from clv_dagster.sample import campaigns
from clv_dagster.sample.accounts import Accounts, create_accounts
from clv_dagster.sample.exports import Exporter, format_ids
from clv_dagster.sample.market import CHANNELS, LAST_MONTH, PRODUCTS, REGIONS
from clv_dagster.sample.presets import PRESETS, Preset
from clv_dagster.sample.transitions import (
    Transition,
    advance_economy,
    charge_usage,
    measure_usage,
    simulate_future,
)

MAX_CUSTOMERS, MAX_MONTHS = 2_000_000, 240
USAGE_HISTORY_SHARE = 0.4  # the final share of history for which product usage is exported
PILOT_ACCOUNT_COUNT = 1000  # the size of the cohort whose retention sets the acquisition rate

# Independent random streams, so that calling one method never changes the result of another.
CAMPAIGNS, HISTORY, USAGE, OWNERS, FUTURES, NEW_CUSTOMERS = range(6)


class Future(NamedTuple):
    """One sample path. Both arrays have shape (active customers, months ahead)."""

    mrr: np.ndarray
    usage_revenue: np.ndarray


@dataclass(frozen=True)
class Company:
    """A seeded SaaS company with about `customers` paying accounts after `months` of history.

    `preset` is a name in `PRESETS`, or a `Preset`.
    """

    customers: int = 2000
    months: int = 72
    seed: int = 0
    preset: str | Preset = "default"

    def __post_init__(self) -> None:
        if not (30 <= self.customers <= MAX_CUSTOMERS and 1 <= self.months <= MAX_MONTHS and self.seed >= 0):
            raise UserError(
                f"Cannot simulate customers={self.customers}, months={self.months}, seed={self.seed}. "
                f"Choose 30 to {MAX_CUSTOMERS:,} customers, 1 to {MAX_MONTHS} months and a seed of 0 or more."
            )
        if not isinstance(self.preset, Preset) and self.preset not in PRESETS:
            raise UserError(f"Unknown preset {self.preset!r}. Choose one of {', '.join(PRESETS)}.")

    @property
    def parameters(self) -> Preset:
        return self.preset if isinstance(self.preset, Preset) else PRESETS[self.preset]

    def tables(self) -> dict[str, pd.DataFrame]:
        """The input tables by name: revenue, usage, firmographics, marketing and, if any, licenses."""
        parts = defaultdict(list)
        for name, part in self._export_tables():
            parts[name].append(part)
        return {name: pa.concat_tables(parts[name]).to_pandas(date_as_object=False) for name in parts}

    def write(self, folder: Path | str, format: Literal["csv", "parquet"] = "csv") -> None:
        """Write the input tables into the directory `folder`. Monthly rows are streamed."""
        open_writer = {"csv": CSVWriter, "parquet": ParquetWriter}[format]
        Path(folder).mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            writers = {}
            for name, part in self._export_tables():
                if name not in writers:
                    path = Path(folder, f"{name}.{format}")
                    writers[name] = stack.enter_context(open_writer(str(path), part.schema))
                writers[name].write_table(part)

    @property
    def active_ids(self) -> np.ndarray:
        """The customers who pay in the last month, in the row order of `futures`."""
        return format_ids(np.flatnonzero(self._final_state[0].is_active)).to_numpy(zero_copy_only=False)

    def futures(self, months: int, replays: int, seed: int = 0) -> Iterator[np.ndarray]:
        """The `mrr` of each path of `simulate_futures`."""
        return (future.mrr for future in self.simulate_futures(months, replays, seed))

    def simulate_futures(self, months: int, replays: int, seed: int = 0) -> Iterator[Future]:
        """`replays` independent paths of the next `months`, from the true hidden state."""
        accounts, economy = self._final_state
        accounts, rng = accounts.select_rows(accounts.is_active), self._create_rng(FUTURES, seed)
        for _ in range(replays):
            path = simulate_future(
                accounts, range(1, months + 1), economy=economy, preset=self.parameters, rng=rng
            )
            yield Future(*map(np.column_stack, zip(*path, strict=True)))

    def compute_signed_mrr(self, months: int) -> np.ndarray:
        """MRR under contract in the last month, of shape (active customers, `months` ahead)."""
        accounts = self._final_state[0].select_rows(self._final_state[0].is_active)
        return np.column_stack(
            [accounts.compute_signed_mrr(0, month).sum(axis=1) for month in range(1, months + 1)]
        )

    def new_customers(self, count: int, months: int = 60, discount_rate: float = 0.10) -> pd.DataFrame:
        """Customers who sign in the last month, with the discounted revenue `clv` of their first `months`.

        The mean of `clv` over any group of them estimates that group's true acquisition value.
        """
        rng, preset = self._create_rng(NEW_CUSTOMERS), self.parameters
        accounts = _create_cohort(count, preset, rng)
        discount_factors = (1 + discount_rate) ** (-np.arange(1, months + 1) / 12)
        clv = (accounts.total_mrr + accounts.usage_revenue) * discount_factors[0]
        path = simulate_future(accounts, range(1, months), economy=0, preset=preset, rng=rng)
        for discount_factor, (mrr, usage_revenue) in zip(discount_factors[1:], path, strict=True):
            clv += discount_factor * (mrr + usage_revenue)
        return pd.DataFrame(
            {
                "product": PRODUCTS["name"].to_numpy()[accounts.initial_product],
                "channel": CHANNELS["name"].to_numpy()[accounts.channel],
                "region": REGIONS["name"].to_numpy()[accounts.region],
                "employees": accounts.employees,
                "first_value": accounts.signed_mrr.sum(axis=1),
                "clv": clv,
            }
        )

    @property
    def marketing_response(self) -> pd.DataFrame:
        """By channel, the true curve: expected daily purchases are `slope * ln(spend / threshold)`."""
        return campaigns.compute_response_curves(self._peak_daily_purchases)

    def simulate_history(self) -> Iterator[tuple[int, Accounts, float]]:
        """Each month up to month 0, with the accounts acquired so far and the state of the economy.

        The accounts are updated in place from one month to the next.
        """
        rng, preset = self._create_rng(HISTORY), self.parameters
        channel, purchase_date = self._purchases
        purchase_month = (purchase_date.astype("datetime64[M]") - LAST_MONTH).astype(int)
        all_accounts, economy = create_accounts(channel, purchase_month, preset=preset, rng=rng), 0.0
        for month in range(1 - self._simulated_month_count, 1):
            economy = advance_economy(economy, rng)
            previous_count, count = np.searchsorted(purchase_month, [month, month + 1])
            Transition(
                all_accounts.select_rows(slice(previous_count)), month, economy, preset, rng
            ).apply_changes()
            accounts = all_accounts.select_rows(slice(count))
            charge_usage(accounts, month, preset=preset, rng=rng)
            yield month, accounts, economy

    def _export_tables(self) -> Iterator[tuple[str, pa.Table]]:
        exporter = Exporter(self._purchases[1], 1 - self.months, self.parameters)
        rng = self._create_rng(USAGE)
        for month, accounts, _ in self.simulate_history():
            yield from (("revenue", table) for table in exporter.export_month(accounts, month))
            if month > -self.months * USAGE_HISTORY_SHARE:
                rows = np.flatnonzero(accounts.is_active)
                usage = measure_usage(accounts, rows, month=month, rng=rng)
                yield "usage", exporter.create_monthly_table(rows, month, usage)
        yield from exporter.export_contracts(accounts)
        yield "firmographics", exporter.export_firmographics(accounts, self._create_rng(OWNERS))
        yield "marketing", exporter.export_marketing(self._campaigns)

    def _create_rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])

    @property
    def _simulated_month_count(self) -> int:
        return self.months + self.parameters.months_before_history

    @property
    def _peak_daily_purchases(self) -> float:
        """The acquisition rate that leaves about `customers` paying in the last month."""
        retention = _estimate_retention(self.parameters, self._simulated_month_count)
        trend = campaigns.compute_trend(-np.arange(len(retention)), self.parameters.acquisition_growth)
        # With a month or two of history, few of the accounts with a delayed start are paying yet.
        return self.customers / max(float(retention @ trend), 0.1) / campaigns.DAYS_IN_MONTH

    @cached_property
    def _campaigns(self) -> pd.DataFrame:
        return campaigns.simulate_campaigns(
            self._peak_daily_purchases,
            self._simulated_month_count,
            growth=self.parameters.acquisition_growth,
            rng=self._create_rng(CAMPAIGNS),
        )

    @cached_property
    def _purchases(self) -> tuple[np.ndarray, np.ndarray]:
        """The channel and date of every account's first purchase, oldest first."""
        channel = pd.Index(CHANNELS["name"]).get_indexer(self._campaigns["channel"]).astype(np.int8)
        date = self._campaigns["date"].to_numpy("datetime64[D]")
        return channel.repeat(self._campaigns["purchases"]), date.repeat(self._campaigns["purchases"])

    @cached_property
    def _final_state(self) -> tuple[Accounts, float]:
        *_, (_, accounts, economy) = self.simulate_history()
        return accounts, economy


def _create_cohort(count: int, preset: Preset, rng: np.random.Generator) -> Accounts:
    """`count` accounts that sign in month 0."""
    channel = rng.choice(len(CHANNELS), count, p=CHANNELS["share"])
    accounts = create_accounts(channel, np.zeros(count, int), preset=preset, rng=rng)
    charge_usage(accounts, 0, preset=preset, rng=rng)
    return accounts


@cache
def _estimate_retention(preset: Preset, month_count: int) -> np.ndarray:
    """The paying share of a pilot cohort by months since signature, in a neutral economy."""
    rng = np.random.default_rng(0)
    accounts = _create_cohort(PILOT_ACCOUNT_COUNT, preset, rng)
    retention = [accounts.is_active.mean()]
    for month in range(1, month_count):
        Transition(accounts, month, 0, preset, rng).apply_changes()
        retention.append(accounts.is_active.mean())
    return np.array(retention)
