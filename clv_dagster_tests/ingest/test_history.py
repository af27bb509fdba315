"""Incomplete history is detected, and complete history is not mistaken for it."""

import random
from datetime import date

import pytest

MONTH_COUNT = 36


def get_month(index):
    return date(2022 + index // 12, index % 12 + 1, 1)


def simulate_spells(churn, *, term=1, customer_count=600, month_count=MONTH_COUNT):
    """The id, first month and stop month of customers who may leave at the end of each term."""
    rng, spells = random.Random(0), []
    for customer in range(customer_count):
        first = stop = rng.choice([0, rng.randrange(month_count)])
        while (stop := stop + term) < month_count and rng.random() > churn:
            pass
        spells.append((f"C{customer}", first, min(stop, month_count)))
    return spells


def export_months(spells):
    rows = (
        f"{customer},{get_month(m)},100\n" for customer, first, stop in spells for m in range(first, stop)
    )
    return "customer_id,month,mrr\n" + "".join(rows)


def change_ids(spells, month):
    old = [(customer, first, min(stop, month)) for customer, first, stop in spells]
    return old + [(f"new {customer}", max(first, month), stop) for customer, first, stop in spells]


def read_coverage(inputs, text):
    warehouse = inputs.stage(text, ["calendar"])
    return warehouse.fetch_rows("select churn_observed_from, is_censored_until from calendar")[0]


@pytest.mark.parametrize(
    "spells",
    [
        simulate_spells(0.03),
        simulate_spells(0.001),
        simulate_spells(0.2, term=12),
        simulate_spells(0.3, term=24),
        simulate_spells(0.08, month_count=5),
        [
            (c, first, stop if stop == MONTH_COUNT else 12 * (first // 12 + 1))
            for c, first, stop in simulate_spells(0.02)
        ],
        [*((f"C{c}", 0, MONTH_COUNT) for c in range(24)), ("recent", 31, 34)],
    ],
    ids=["monthly", "low churn", "annual", "two-year", "young", "January renewals", "one recent leaver"],
)
def test_complete_history_is_used_from_its_start(inputs, spells):
    assert read_coverage(inputs, export_months(spells)) == (get_month(0), get_month(0))


def test_one_former_customer_among_hundreds_is_not_a_history_of_churn(inputs):
    assert read_coverage(inputs, export_months([*simulate_spells(0), ("former", 0, 9)]))[0] is None


@pytest.mark.parametrize("month_count", [3, 12])
def test_an_export_with_only_recent_leavers_is_used_from_their_months(inputs, month_count):
    spells = [spell for spell in simulate_spells(0.03) if spell[2] >= MONTH_COUNT - month_count]
    assert read_coverage(inputs, export_months(spells))[0] == get_month(MONTH_COUNT - month_count - 1)
    assert "omit earlier leavers" in inputs.get_notes()


def test_history_is_used_from_a_change_of_ids_unless_that_is_too_recent(inputs):
    spells = simulate_spells(0.01)
    assert read_coverage(inputs, export_months(change_ids(spells, 16))) == (get_month(16), get_month(16))
    assert "ids_changed_in '2024-11'" in inputs.get_error(export_months(change_ids(spells, 34)))


@pytest.mark.parametrize(("existing_count", "expected"), [(4, 11), (0, 0)])
def test_annual_customers_of_the_first_year_are_new_only_in_a_new_business(inputs, existing_count, expected):
    first_months = [m for m in range(24) for _ in range(1 + existing_count * (m < 12))]
    rows = "".join(
        f"C{customer},{get_month(m)},{get_month(m + 12)},1200\n"
        for customer, first in enumerate(first_months)
        for m in range(first, 24, 12)
    )
    assert read_coverage(inputs, "customer_id,period_start,period_end,amount\n" + rows)[1] == get_month(
        expected
    )
