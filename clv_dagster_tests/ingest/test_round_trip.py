"""One simulated business, with upgrades, credits, failed payments and versions, in every shape."""

import random
from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

import pytest

MONTH_COUNT = 20


@dataclass
class Subscription:
    customer: str
    billing_day: int
    cycle_months: int
    prices: dict[int, Decimal]  # monthly list price by the month in which it takes effect
    discount: Decimal
    stop: int | None  # the first month without MRR
    has_failed_renewal: bool

    def get_date(self, month):
        return date(2023 + month // 12, month % 12 + 1, self.billing_day)

    def get_mrr(self, month):
        if month < min(self.prices) or (self.stop is not None and month >= self.stop):
            return 0
        return self.prices[max(m for m in self.prices if m <= month)] - self.discount

    def list_segments(self):
        """The first month, stop month and MRR of each price."""
        starts = sorted(self.prices)
        return [(a, b, self.get_mrr(a)) for a, b in zip(starts, [*starts[1:], self.stop], strict=True)]


def simulate_business(rng):
    subscriptions = []
    for index in range(3 * MONTH_COUNT):
        first, cycle_months = index % MONTH_COUNT, rng.choice([1, 3, 12])
        stop = first + rng.randint(2, 25)
        stop = stop if stop < MONTH_COUNT else None
        prices = {first: Decimal(rng.randint(5_000, 500_000)) / 100}
        later_months = range(first + 1, stop or MONTH_COUNT)
        for month in sorted(rng.sample(later_months, min(len(later_months), rng.randint(0, 2)))):
            prices[month] = prices[max(prices)] + Decimal(rng.randint(2_000, 90_000)) / 100
        billing_day = 28 if index == MONTH_COUNT - 1 else rng.randint(1, 28)
        discount = Decimal(rng.choice([0, 0, 10]))
        subscriptions.append(
            Subscription(
                f"0{rng.randrange(40)}", billing_day, cycle_months, prices, discount, stop, rng.random() < 0.5
            )
        )
    return subscriptions


def export_months(subscriptions):
    yield "customer_id", "month", "product", "mrr"
    for s in subscriptions:
        for month in filter(s.get_mrr, range(MONTH_COUNT)):
            day = s.get_date(month).replace(day=1)
            yield s.customer, day, "Plan", s.get_mrr(month) + s.discount
            yield s.customer, day, "Discount", -s.discount


def export_wide_arr(subscriptions):
    yield ("ARR by account",)
    yield "Account", *(f"{subscriptions[0].get_date(month):%b-%y}" for month in range(MONTH_COUNT))
    for s in subscriptions:
        yield s.customer, *(12 * s.get_mrr(month) or "" for month in range(MONTH_COUNT))


def export_versioned_periods(subscriptions):
    """Each amendment copies all earlier segments under a new version."""
    yield (
        "account_id",
        "charge_number",
        "version",
        "effective_start_date",
        "effective_end_date",
        "price",
        "billing_period",
    )
    for number, s in enumerate(subscriptions):
        segments = s.list_segments()
        for version in range(1, len(segments) + 2):
            for index, (first, stop, mrr) in enumerate(segments[:version], 1):
                end = s.get_date(stop) if stop and index < version else ""
                yield (
                    s.customer,
                    f"C-{number}",
                    version,
                    s.get_date(first),
                    end,
                    mrr * s.cycle_months,
                    f"{s.cycle_months} months",
                )


def export_history_table(subscriptions):
    """Every version has the subscription's start date, and the date from which it was valid."""
    yield "id", "customer_id", "start_date", "end_date", "mrr", "_fivetran_start"
    for number, s in enumerate(subscriptions):
        start = s.get_date(min(s.prices))
        for first, _, mrr in s.list_segments():
            yield number, s.customer, start, "", mrr, s.get_date(first)
        if s.stop:
            yield number, s.customer, start, s.get_date(s.stop), s.get_mrr(s.stop - 1), s.get_date(s.stop)


def export_invoice_lines(subscriptions):
    yield "customer_id", "period_start", "period_end", "amount", "line_type", "status"
    for s in subscriptions:
        for month in range(min(s.prices), s.stop or MONTH_COUNT, s.cycle_months):
            for first, mrr, line_type, status in list_cycle_lines(s, month):
                renewal = month + s.cycle_months
                end = s.get_date(renewal) - timedelta(s.billing_day == 1)
                yield s.customer, s.get_date(first), end, mrr * (renewal - first), line_type, status
        if s.stop and s.has_failed_renewal:
            yield (
                s.customer,
                s.get_date(s.stop),
                s.get_date(s.stop + 1),
                Decimal(99),
                "subscription",
                "uncollectible",
            )
        yield s.customer, "", "", Decimal(-25), "credit", "paid"


def list_cycle_lines(s, month):
    """The first month, monthly amount, type and status of each line of one billing cycle."""
    yield month, s.get_mrr(month) + s.discount, "subscription", "paid"
    yield month, -s.discount, "discount", "paid"
    if month % 7 == 0:
        yield month, Decimal(77), "subscription", "void"
    for later in range(month + 1, min(month + s.cycle_months, MONTH_COUNT)):
        if s.get_mrr(later) != s.get_mrr(later - 1):
            yield later, -s.get_mrr(later - 1), "proration", "paid"
            yield later, Decimal(s.get_mrr(later)), "proration", "paid"


def export_unsigned_movements(subscriptions):
    yield "customer_id", "date", "type", "mrr_change"
    for s in subscriptions:
        for month in range(MONTH_COUNT):
            if change := s.get_mrr(month) - s.get_mrr(month - 1):
                yield s.customer, s.get_date(month), "expansion" if change > 0 else "churn", abs(change)


def format_european(value):
    if isinstance(value, Decimal):
        return f"{value:,.2f} €".translate(str.maketrans(",.", ".,"))
    return f"{value:%d.%m.%Y}" if isinstance(value, date) else str(value)


@pytest.mark.parametrize(
    ("export", "seed", "delimiter", "format_cell"),
    [
        (export_months, 0, ";", format_european),
        (export_wide_arr, 0, ";", format_european),
        (export_versioned_periods, 0, ",", str),
        (export_history_table, 0, ";", format_european),
        (export_invoice_lines, 0, ",", str),
        (export_invoice_lines, 1, ";", format_european),
        (export_unsigned_movements, 0, ",", str),
    ],
)
def test_every_shape_gives_each_customers_true_mrr(inputs, export, seed, delimiter, format_cell):
    subscriptions, expected = simulate_business(random.Random(seed)), Counter()
    for s in subscriptions:
        expected.update(
            {(s.customer, s.get_date(m).replace(day=1)): s.get_mrr(m) for m in range(MONTH_COUNT)}
        )
    text = "".join(delimiter.join(map(format_cell, row)) + "\n" for row in export(subscriptions))
    warehouse = inputs.stage(text)
    rows = warehouse.fetch_rows("select (customer_id, month), sum(mrr) from stg_revenue group by all")
    assert dict(rows) == dict(+expected)
    if warehouse.fetch_scalar("select count(*) from stg_contracts"):
        rows = warehouse.fetch_rows(
            """select (customer_id, month::date), sum(mrr)
            from stg_contracts, generate_series(date '2023-01-01', date '2024-08-01', to_months(1))
                as months(month)
            where first_month <= month and month < coalesce(stop_month, 'infinity')
                group by all having sum(mrr) != 0"""
        )
        assert dict(rows) == dict(+expected)
