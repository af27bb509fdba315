"""The cases of the forecast benchmark, each with its inputs, ground truth and baseline forecasts."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import forecast_baselines as baselines
import joblib
import numpy as np
import pandas as pd

from clv_dagster import sample
from clv_dagster.sample import PRESETS, Company, Preset
from clv_dagster.sample.accounts import NEVER

HORIZON, SHORT_HORIZON = 60, 24  # the default T, and the default T′ with six years of history
DISCOUNT_FACTORS = 1.10 ** (-np.arange(1, 121) / 12)


def _define_company(customers: int, months: int, preset: str, **changes: object) -> Company:
    return Company(customers, months, preset=replace(PRESETS[preset], **changes))


COMPANIES = {
    "default": _define_company(2000, 72, "default"),
    "self_serve": _define_company(2000, 48, "self_serve"),
    "self_serve_subscriptions": _define_company(1000, 36, "self_serve", revenue_format="subscriptions"),
    "enterprise": _define_company(1000, 72, "enterprise"),
    "enterprise_mrr": _define_company(1000, 72, "enterprise", revenue_format="mrr"),
    "enterprise_invoices": _define_company(1000, 72, "enterprise", revenue_format="invoices"),
    "enterprise_unbroken": _define_company(600, 60, "enterprise", term_break_rate=0),
    "metered": _define_company(1000, 48, "metered"),
    "declining": _define_company(1000, 60, "declining"),
    "young": _define_company(600, 24, "young"),
    "large_default": _define_company(10_000, 72, "default"),
    "large_enterprise": _define_company(10_000, 72, "enterprise"),
}


@dataclass
class Truth:
    """The true distribution of the future, by Monte Carlo. Customers are in `active_ids` order."""

    values: np.ndarray  # discounted revenue over HORIZON, of shape (replays, customers)
    short_values: np.ndarray  # likewise over SHORT_HORIZON
    churn_probability: np.ndarray  # of shape (customers, months ahead)
    revenue_next_12m: float


@dataclass
class SimulatedCase:
    inputs: dict[str, pd.DataFrame]
    customer_ids: np.ndarray
    signed_value: np.ndarray
    cohort_value: np.ndarray
    contract_sheet_values: dict[str, np.ndarray]  # empty unless the export shows every signed line
    constant_churn: dict[int, float]  # by months ahead


class PanelCase(NamedTuple):
    """A forecast from a real panel, scored at T′ and, if it is longer, at `horizon`."""

    panel: str
    as_of: str
    short_horizon: int
    horizon: int

    @classmethod
    def from_text(cls, text: str) -> Self:
        panel, as_of, short_horizon, horizon = text.split(":")
        return cls(panel, as_of, int(short_horizon), int(horizon))


PANEL_CASES = [
    PanelCase("opencollective", "2018-06", 12, 12),
    PanelCase("opencollective", "2017-09", 9, 21),
    PanelCase("sf_lobbying", "2016-09", 12, 12),
    PanelCase("sf_lobbying", "2012-09", 12, 60),
]


def discount_paths(paths: np.ndarray) -> np.ndarray:
    return paths @ DISCOUNT_FACTORS[: paths.shape[1]]


def load_simulated_case(company: Company, replays: int, cache: Path | None) -> tuple[SimulatedCase, Truth]:
    """The cache is invalidated by a change to the simulator, and its baselines by a change to theirs."""
    memory = joblib.Memory(cache, verbose=0)
    simulator_hash = joblib.hash([path.read_text() for path in sorted(Path(sample.__path__[0]).glob("*.py"))])
    case_hash = joblib.hash(
        [simulator_hash, Path(baselines.__file__).read_text(), Path(__file__).read_text()]
    )
    # Companies that differ only in their export share one truth.
    canonical_company = replace(company, preset=replace(company.parameters, revenue_format="mrr"))
    return (
        memory.cache(_simulate_case)(replace(company), case_hash),
        memory.cache(_simulate_truth)(canonical_company, replays, simulator_hash),
    )


def _simulate_truth(company: Company, replays: int, source_hash: str) -> Truth:
    values, short_values, churn_count, revenue = [], [], 0, 0.0
    for future in company.simulate_futures(HORIZON, replays):
        paths = future.mrr + future.usage_revenue
        values.append(discount_paths(paths))
        short_values.append(discount_paths(paths[:, :SHORT_HORIZON]))
        churn_count += future.mrr[:, :12] == 0
        revenue += paths[:, :12].sum()
    return Truth(np.array(values), np.array(short_values), churn_count / replays, revenue / replays)


def _simulate_case(company: Company, source_hash: str) -> SimulatedCase:
    history, signed_mrr = _collect_history(company), company.compute_signed_mrr(HORIZON)
    mrr = history["mrr"]
    usage_ratio = baselines.estimate_usage_ratio(mrr, history["usage_revenue"])
    shows_signed_lines = company.parameters.revenue_format == "periods"
    return SimulatedCase(
        inputs=company.tables(),
        customer_ids=company.active_ids,
        signed_value=discount_paths(signed_mrr),
        cohort_value=discount_paths(_forecast_cohort_curves(history, company.parameters)) * (1 + usage_ratio),
        contract_sheet_values=_value_contract_sheets(history, signed_mrr) if shows_signed_lines else {},
        constant_churn={
            months: baselines.estimate_constant_churn(mrr, months)
            for months in range(1, min(13, mrr.shape[1]))
        },
    )


def _forecast_cohort_curves(history: dict[str, np.ndarray], preset: Preset) -> np.ndarray:
    """Where the export shows no terms, the opening customers, of unknown tenure, are a cohort apart."""
    mrr = history["mrr"]
    if preset.has_licenses or preset.revenue_format in ("periods", "invoices"):
        groups, tenure = history["term_months"], history["tenure"]
    else:
        groups = np.broadcast_to(mrr[:, :1] == 0, mrr.shape).astype(int)
        tenure = np.maximum.accumulate(mrr > 0, axis=1).cumsum(axis=1) - 1
    return baselines.forecast_cohort_curves(mrr, HORIZON, term_months=groups, tenure=tenure)


def _value_contract_sheets(history: dict[str, np.ndarray], signed_mrr: np.ndarray) -> dict[str, np.ndarray]:
    mrr, is_last_month = history["mrr"], history["is_last_month"]
    is_paying = mrr[:, -1] > 0
    term_months = history["signed_term_months"][is_paying, -1]
    rates = baselines.estimate_renewal_rates(mrr, history["term_months"], is_last_month)
    renewal_rate = rates[term_months].to_numpy() * ~history["has_notice"][is_paying, -1]
    paths = baselines.forecast_contract_sheet(
        mrr[is_paying, -1], signed_mrr, term_months=term_months, renewal_rate=renewal_rate
    )
    upsell_factor = baselines.estimate_upsell_factor(mrr, history["next_signed_mrr"], is_last_month)
    return {
        "contract sheet": discount_paths(paths),
        "sheet with upsells": discount_paths(paths * upsell_factor ** np.arange(1, HORIZON + 1)),
    }


def _collect_history(company: Company) -> dict[str, np.ndarray]:
    """The fields that a billing system records, each of shape (accounts, months of history)."""
    months = [
        {
            "mrr": accounts.total_mrr,
            "usage_revenue": accounts.usage_revenue.copy(),
            "term_months": accounts.term_months.copy(),
            "signed_term_months": accounts.signed_term_months.copy(),
            "is_last_month": accounts.is_active & (accounts.term_end == month + 1),
            "next_signed_mrr": accounts.compute_signed_mrr(month, month + 1).sum(axis=1),
            "tenure": month - accounts.tenure_start,
            "has_notice": accounts.notice_month != NEVER,
        }
        for month, accounts, _ in company.simulate_history()
        if month > -company.months
    ]
    count = len(months[-1]["mrr"])
    return {
        name: np.column_stack([np.pad(month[name], (0, count - len(month[name]))) for month in months])
        for name in months[-1]
    }


def load_panel_case(
    directory: Path, case: PanelCase
) -> tuple[dict[str, pd.DataFrame], pd.DataFrame, np.ndarray]:
    """The inputs up to `as_of`, and the actual and retention-curve MRR after it of those who paid in it."""
    tables = {path.stem: pd.read_parquet(path) for path in (directory / case.panel).glob("*.parquet")}
    for table in tables.values():
        if "month" in table:
            table["month"] = pd.to_datetime(table["month"])
    as_of = pd.Timestamp(case.as_of)
    mrr = tables["revenue"].groupby(["customer_id", "month"])["mrr"].sum().unstack(fill_value=0)
    mrr = mrr.reindex(columns=pd.date_range(mrr.columns[0], mrr.columns[-1], freq="MS"), fill_value=0)
    actual = mrr.loc[mrr[as_of] > 0, mrr.columns > as_of].iloc[:, : case.horizon]
    if actual.shape[1] < case.horizon:
        raise SystemExit(
            f"{case.panel} has only {actual.shape[1]} months after {case.as_of}, not {case.horizon}."
        )
    inputs = {
        name: table[table["month"] <= as_of] if "month" in table else table for name, table in tables.items()
    }
    return inputs, actual, baselines.forecast_retention_curve(mrr.loc[:, :as_of].to_numpy(), case.horizon)
