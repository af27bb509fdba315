"""The monthly Markov transition of the accounts' hidden state, and the usage that it emits."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from clv_dagster.sample.accounts import NEVER, NO_FAMILY, Accounts, draw_ramps
from clv_dagster.sample.market import INDUSTRY_AFFINITY, PRODUCTS, get_month_of_year
from clv_dagster.sample.presets import TERM_MONTHS, Preset

HEALTH_AUTOCORRELATION = 0.93
ECONOMY_AUTOCORRELATION = 0.92
CONSUMPTION_AUTOCORRELATION = 0.95
PRODUCT_DROP_RATE = 0.02
TERM_CHANGE_SHARE = 0.25  # of renewals, those whose term length is drawn again
RENEWAL_RAMP_RATIO = 0.3  # the share of renewals with a ramp over that of new terms
SIZE_EFFECTS = PRODUCTS["size_effect"].to_numpy()


@dataclass
class Transition:
    """Moves `accounts` in place from the end of the previous month to the end of `month`."""

    accounts: Accounts
    month: int
    economy: float  # a shift in health that all accounts share
    preset: Preset
    rng: np.random.Generator

    def apply_changes(self) -> None:
        accounts = self.accounts
        accounts.health += (1 - HEALTH_AUTOCORRELATION) * (accounts.mean_health - accounts.health)
        accounts.health += self.rng.normal(0, 0.27, len(accounts))
        is_active = accounts.is_active
        is_undecided = is_active & (accounts.notice_month == NEVER) & (accounts.signed_start < self.month)
        self._apply_ramps(np.flatnonzero(is_undecided & (accounts.signed_ramp > 0)))
        self._expand_seats(np.flatnonzero(is_undecided))
        self._add_products(np.flatnonzero(is_undecided))
        self._mark_family_exits(is_active)
        self._break_terms(np.flatnonzero(is_undecided & (accounts.decision_month > self.month + 1)))
        self._decide_renewals(np.flatnonzero(accounts.decision_month == self.month))
        self._reactivate_accounts(np.flatnonzero(~is_active & (accounts.term_end < self.month)))
        self._sign_terms(np.flatnonzero(accounts.signing_month == self.month))
        accounts.mrr[accounts.term_end == self.month] = 0
        accounts.start_signed_terms(
            np.flatnonzero(accounts.signed_start == self.month), self.preset, self.rng
        )
        accounts.last_paid_month[accounts.is_active] = self.month

    def _draw_events(self, hazard: np.ndarray) -> np.ndarray:
        """Whether a Poisson process with each cumulative `hazard` has an event."""
        return self.rng.standard_exponential(hazard.shape) < hazard

    def _get_health(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.accounts.health[rows] + self.economy)

    def _compute_exposure(self, rows: np.ndarray) -> np.ndarray:
        """The months of hazard that a renewal bears: 10 for an annual term, and 22 for three years."""
        term_months = self.accounts.term_months[rows]
        return np.where(term_months == 1, 1, 10 * (term_months / 12) ** 0.7)

    def _apply_ramps(self, rows: np.ndarray) -> None:
        accounts = self.accounts
        is_anniversary = (self.month - accounts.term_start[rows]) % 12 == 0
        rows = rows[is_anniversary & (self.month < accounts.term_end[rows])]
        step = accounts.compute_ramp_step(rows)
        accounts.price_factor[rows] *= 1 + step.sum(axis=1) / accounts.mrr[rows].sum(axis=1)
        accounts.mrr[rows] = (accounts.mrr[rows] + step).round(2)

    def _scale_seats(self, rows: np.ndarray, mean_log_change: float) -> None:
        """Stochastic rounding gives small accounts the same mean change as large ones."""
        seats = self.accounts.seats[rows] * np.exp(mean_log_change * self.rng.standard_exponential(len(rows)))
        self.accounts.seats[rows] = np.floor(seats + self.rng.random(len(rows))).clip(1)

    def _expand_seats(self, rows: np.ndarray) -> None:
        accounts = self.accounts
        seasonality = 1 + 0.25 * np.cos(2 * np.pi * (get_month_of_year(self.month) - 11) / 12)
        headroom = 1 / (1 + (accounts.seats[rows] / accounts.seat_capacity[rows]) ** 2)
        rate = self.preset.expansion_rate * seasonality * headroom * np.exp(0.5 * self._get_health(rows))
        rows = rows[self._draw_events(rate)]
        previous_mrr = accounts.compute_list_mrr(rows)
        self._scale_seats(rows, 0.15)
        increase = (accounts.compute_list_mrr(rows) - previous_mrr) * (accounts.mrr[rows] > 0)
        accounts.mrr[rows] = (accounts.mrr[rows] + increase).round(2)

    def _add_products(self, rows: np.ndarray) -> None:
        """An account evaluates add-ons at a rate set by its health, and buys by industry and size."""
        accounts = self.accounts
        rows = rows[self._draw_events(4 * self.preset.add_on_rate * np.exp(0.5 * self._get_health(rows)))]
        affinity = INDUSTRY_AFFINITY[accounts.industry[rows]] + accounts.size[rows, None] * SIZE_EFFECTS
        is_added = self._draw_events(np.exp(affinity) / 12) & (accounts.mrr[rows] == 0)
        accounts.mrr[rows] += is_added * accounts.compute_list_mrr(rows)

    def _mark_family_exits(self, is_active: np.ndarray) -> None:
        family = self.accounts.family
        is_exiting = self._draw_events(np.full(family.max(initial=0) + 1, self.preset.family_exit_rate))
        self.accounts.is_family_exiting |= is_active & (family != NO_FAMILY) & is_exiting[family]

    def _break_terms(self, rows: np.ndarray) -> None:
        """Terminate terms early, with one month of notice."""
        accounts = self.accounts
        rows = rows[self._draw_events(self.preset.term_break_rate * np.exp(-0.85 * self._get_health(rows)))]
        accounts.notice_month[rows], accounts.term_end[rows] = self.month, self.month + 1
        accounts.decision_month[rows] = NEVER

    def _decide_renewals(self, rows: np.ndarray) -> None:
        """Churn, with notice if the term has not ended yet, or schedule the signature of a renewal."""
        accounts, preset = self.accounts, self.preset
        tenure = self.month - accounts.tenure_start[rows]
        log_hazard_ratio = (
            np.log(preset.new_account_churn_ratio) * np.exp(-tenure / preset.onboarding_months)
            - 0.85 * self._get_health(rows)
            - 0.17 * accounts.size[rows]
            - 0.2 * (np.count_nonzero(accounts.mrr[rows], axis=1) - 1)
        )
        hazard = preset.churn_rate * self._compute_exposure(rows) * np.exp(log_hazard_ratio)
        is_churning = self._draw_events(hazard) | accounts.is_family_exiting[rows]
        accounts.notice_month[rows[is_churning & (self.month < accounts.term_end[rows])]] = self.month
        rows = rows[~is_churning]
        is_signed_now = self.rng.random(len(rows)) < preset.early_renewal_share
        accounts.signing_month[rows] = np.where(is_signed_now, self.month, accounts.term_end[rows])

    def _reactivate_accounts(self, rows: np.ndarray) -> None:
        accounts = self.accounts
        log_hazard_ratio = 0.5 * self._get_health(rows) - (self.month - accounts.last_paid_month[rows]) / 12
        rows = rows[self._draw_events(self.preset.reactivation_rate * np.exp(log_hazard_ratio))]
        accounts.signing_month[rows] = accounts.term_end[rows] = accounts.tenure_start[rows] = self.month
        accounts.is_family_exiting[rows] = False

    def _sign_terms(self, rows: np.ndarray) -> None:
        """Fix the seats, products, price, length and ramp of the term that starts at `term_end`."""
        accounts, preset = self.accounts, self.preset
        term_months = accounts.term_months[rows]
        risk = self._compute_exposure(rows) * np.exp(-0.6 * self._get_health(rows))
        self._scale_seats(rows[self._draw_events(preset.contraction_rate * risk)], -0.21)

        is_held = accounts.mrr[rows] > 0
        product_count = np.count_nonzero(is_held, axis=1)
        dropping = np.flatnonzero(self._draw_events(PRODUCT_DROP_RATE * risk) & (product_count > 1))
        is_held[dropping, self.rng.integers(len(PRODUCTS), size=len(dropping))] = False
        is_held[product_count == 0, accounts.initial_product[rows[product_count == 0]]] = True

        increase_count = np.where(term_months == 1, get_month_of_year(self.month) == 0, term_months // 12)
        increase_count *= ~accounts.has_fixed_price[rows]
        accounts.price_factor[rows] *= (1 + preset.annual_price_increase) ** increase_count
        accounts.signed_mrr[rows] = is_held * accounts.compute_list_mrr(rows)
        accounts.signed_start[rows] = accounts.term_end[rows]
        self._draw_term_lengths(rows[term_months > 1])

    def _draw_term_lengths(self, rows: np.ndarray) -> None:
        if not len(rows):
            return
        accounts, shares = self.accounts, np.array(self.preset.term_shares[1:])
        changing = rows[self.rng.random(len(rows)) < TERM_CHANGE_SHARE]
        accounts.signed_term_months[changing] = self.rng.choice(
            TERM_MONTHS[1:], len(changing), p=shares / shares.sum()
        )
        ramp_share = RENEWAL_RAMP_RATIO * self.preset.ramp_share
        accounts.signed_ramp[rows] = draw_ramps(accounts.signed_term_months[rows], ramp_share, self.rng)


def advance_economy(economy: float, rng: np.random.Generator) -> float:
    """One step of the AR(1) shift in health that all accounts share."""
    return ECONOMY_AUTOCORRELATION * economy + 0.045 * rng.standard_normal()


def charge_usage(accounts: Accounts, month: int, *, preset: Preset, rng: np.random.Generator) -> None:
    """Set `usage_revenue`: MRR times an AR(1) level that follows health, a November peak and noise."""
    if not preset.usage_revenue_ratio:
        return
    accounts.log_consumption += (1 - CONSUMPTION_AUTOCORRELATION) * (
        0.3 * accounts.health + 0.7 * accounts.engagement - accounts.log_consumption
    ) + rng.normal(0, 0.08, len(accounts))
    seasonality = 1 + 0.2 * np.cos(2 * np.pi * (get_month_of_year(month) - 10) / 12)
    ratio = preset.usage_revenue_ratio * seasonality * rng.lognormal(accounts.log_consumption, 0.25)
    accounts.usage_revenue[:] = (accounts.total_mrr * ratio).round(2)


def simulate_future(
    accounts: Accounts, months: range, *, economy: float, preset: Preset, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each account's MRR and usage revenue in each of `months`, along one path. `accounts` is unchanged."""
    accounts = accounts.select_rows(np.arange(len(accounts)))
    for month in months:
        economy = advance_economy(economy, rng)
        Transition(accounts, month, economy, preset, rng).apply_changes()
        charge_usage(accounts, month, preset=preset, rng=rng)
        yield accounts.total_mrr, accounts.usage_revenue.copy()


def measure_usage(
    accounts: Accounts, rows: np.ndarray, *, month: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """A month of product usage for `rows`: a noisy function of health, lower in August and December."""
    health, seats = accounts.health[rows], accounts.seats[rows]
    seasonal_effect = -0.3 * (get_month_of_year(month) in (7, 11))
    activity = rng.normal(0.7 * health + accounts.engagement[rows] + seasonal_effect, 0.4)
    active_seats = rng.binomial(seats.astype(int), expit(0.5 + activity))
    return {
        "active_seats": active_seats,
        "sessions": rng.poisson(active_seats * np.exp(0.25 * activity) * rng.gamma(8, 1.5, len(rows))),
        "support_tickets": rng.poisson(0.15 * np.sqrt(seats) * np.exp(-0.25 * health)),
    }
