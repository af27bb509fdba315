"""The parameters of a simulated business, and named sets of them."""

from dataclasses import dataclass
from typing import Literal, get_args

from clv_dagster.errors import UserError

RevenueFormat = Literal["mrr", "periods", "subscriptions", "invoices"]
TERM_MONTHS = (1, 12, 24, 36)


@dataclass(frozen=True, kw_only=True)
class Preset:
    """A kind of business. A `_rate` is a monthly hazard for an account of typical size and health."""

    # Acquisition
    months_before_history: int = 36  # simulated but not exported, so that history opens with tenured accounts
    acquisition_growth: float = 0.012  # monthly log growth of the number of new accounts
    median_employees: float = 67
    subsidiary_share: float = 0.08

    # Retention and expansion
    churn_rate: float = 0.0145
    new_account_churn_ratio: float = 1.65  # hazard at tenure 0 over the long-run hazard
    onboarding_months: float = 12  # time constant with which the log of that ratio decays
    family_exit_rate: float = 0.0  # every member of the family then churns at its next renewal
    reactivation_rate: float = 0.012
    expansion_rate: float = 0.085
    contraction_rate: float = 0.028
    add_on_rate: float = 0.006
    annual_price_increase: float = 0.04

    # Contracts
    term_shares: tuple[float, float, float, float] = (
        0.5,
        0.38,
        0.07,
        0.05,
    )  # of new accounts, by TERM_MONTHS
    notice_share: float = 0.7  # of terms, those whose renewal is decided 1 to 6 months before their end
    early_renewal_share: float = 0.5  # of renewals decided early, those signed at once
    term_break_rate: float = 0.0005
    ramp_share: float = 0.0  # of new multi-year terms, those whose MRR steps up on each anniversary
    max_start_delay_months: int = 0  # between a new account's signature and its start
    quarter_aligned_share: float = 0.0  # of new terms, those delayed so as to end with a calendar quarter

    # Billing and export
    usage_revenue_ratio: float = 0.0  # typical usage charges over MRR; only "invoices" exports them
    revenue_format: RevenueFormat = "mrr"
    has_licenses: bool = False

    def __post_init__(self) -> None:
        if self.revenue_format not in get_args(RevenueFormat):
            raise UserError(
                f"Unknown revenue_format {self.revenue_format!r}. "
                f"Choose one of {', '.join(get_args(RevenueFormat))}."
            )
        shares = self.term_shares
        if len(shares) != len(TERM_MONTHS) or min(shares) < 0 or abs(sum(shares) - 1) > 1e-9:
            raise UserError(f"term_shares is {shares}. Give a share for each of {TERM_MONTHS}, summing to 1.")


PRESETS = {
    "default": Preset(has_licenses=True),
    "self_serve": Preset(
        median_employees=12,
        subsidiary_share=0.01,
        churn_rate=0.045,
        new_account_churn_ratio=3.5,
        onboarding_months=6,
        reactivation_rate=0.02,
        expansion_rate=0.05,
        add_on_rate=0.004,
        annual_price_increase=0.03,
        term_shares=(0.8, 0.2, 0, 0),
        notice_share=0,
        term_break_rate=0,
    ),
    "enterprise": Preset(
        months_before_history=0,
        median_employees=900,
        subsidiary_share=0.25,
        churn_rate=0.0105,
        family_exit_rate=0.003,
        reactivation_rate=0.003,
        expansion_rate=0.07,
        term_shares=(0, 0.5, 0.2, 0.3),
        notice_share=0.9,
        early_renewal_share=0.6,
        term_break_rate=0.001,
        ramp_share=0.4,
        max_start_delay_months=2,
        quarter_aligned_share=0.6,
        revenue_format="periods",
    ),
    "metered": Preset(
        expansion_rate=0.11,
        annual_price_increase=0,
        term_shares=(0.7, 0.3, 0, 0),
        term_break_rate=0,
        usage_revenue_ratio=1.2,
        revenue_format="invoices",
    ),
    "declining": Preset(
        acquisition_growth=-0.03,
        churn_rate=0.024,
        reactivation_rate=0.004,
        expansion_rate=0.03,
        contraction_rate=0.05,
        add_on_rate=0.002,
        annual_price_increase=0,
        term_shares=(0.55, 0.45, 0, 0),
    ),
    "young": Preset(
        months_before_history=0,
        acquisition_growth=0.07,
        median_employees=40,
        churn_rate=0.017,
        new_account_churn_ratio=2,
        expansion_rate=0.11,
        term_shares=(0.65, 0.35, 0, 0),
    ),
}
