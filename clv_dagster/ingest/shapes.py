"""The shapes that an input table can have, and the type of each canonical column."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    name: str
    table: str
    required: tuple[str, ...]
    optional: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.required + self.optional


def _define_shape(name: str, table: str, required: str, optional: str = "") -> Shape:
    return Shape(name, table, tuple(required.split()), tuple(optional.split()))


_LINE = "product currency line_id status line_type is_trial is_proration is_recurring"
_PRICE = "quantity discount discount_percent discount_amount gross_amount interval_count"
_VERSION = "subscription_id item_id version updated_at is_current"
_CONTRACT = "term_months signed_date notice_date"
_MONTH = f"{_LINE} {_PRICE} {_VERSION} interval usage_amount"
_PERIOD = (
    f"{_LINE} {_PRICE} {_VERSION} {_CONTRACT} valid_from trial_start trial_end cancel_date churn_date "
    "pause_date current_period_start current_period_end change_date new_amount included_tax tax "
    "discount_end last_payment_date linked_id"
)
_INVOICE = (
    f"{_LINE} {_PRICE} {_CONTRACT} invoice_id subscription_id version updated_at is_current description "
    "included_tax tax refunded_amount"
)

# Of shapes that fit a header equally well, the first is chosen.
SHAPES = (
    _define_shape("months", "revenue", "customer_id month mrr", _MONTH),
    _define_shape("months", "revenue", "customer_id month arr", _MONTH),
    _define_shape("movements", "revenue", "customer_id date mrr_change", _LINE),
    _define_shape("movements", "revenue", "customer_id date arr_change", _LINE),
    _define_shape("periods", "revenue", "customer_id start_date end_date mrr", f"{_PERIOD} interval"),
    _define_shape("periods", "revenue", "customer_id start_date end_date arr", f"{_PERIOD} interval"),
    _define_shape(
        "invoices",
        "revenue",
        "customer_id period_start period_end amount",
        f"{_INVOICE} invoice_date interval",
    ),
    _define_shape("periods", "revenue", "customer_id start_date end_date amount interval", _PERIOD),
    _define_shape("payments", "revenue", "customer_id payment_date amount interval", _INVOICE),
    _define_shape("wide", "revenue", "customer_id", "product currency status line_type subscription_id"),
    _define_shape("usage", "usage", "customer_id month", "product user_id"),
    _define_shape("licenses", "licenses", "customer_id start_date", f"product end_date {_CONTRACT}"),
    _define_shape("firmographics", "firmographics", "customer_id", "name parent_id valid_from"),
    _define_shape("marketing", "marketing", "date spend", "signups purchases currency"),
    _define_shape("fx_rates", "fx_rates", "currency rate", "month"),
)

# Systems write 0, 1900 or 9999 in these to mean "none".
OPTIONAL_DATE_COLUMNS = (
    *("valid_from", "end_date", "trial_start", "trial_end", "signed_date", "notice_date", "cancel_date"),
    *("churn_date", "pause_date", "current_period_start", "current_period_end", "change_date"),
    *("invoice_date", "updated_at", "discount_end", "last_payment_date"),
)
DATE_COLUMNS = (
    "month",
    "date",
    "start_date",
    "period_start",
    "payment_date",
    "period_end",
    *OPTIONAL_DATE_COLUMNS,
)
AMOUNT_COLUMNS = ("mrr", "arr", "mrr_change", "arr_change", "amount")
MONEY_COLUMNS = (
    *AMOUNT_COLUMNS,
    *("included_tax", "tax", "discount_amount", "gross_amount", "refunded_amount", "new_amount"),
    *("usage_amount", "spend"),
)
NUMBER_COLUMNS = (*MONEY_COLUMNS, "quantity", "discount", "discount_percent", "signups", "purchases", "rate")
_DERIVED_TYPES = {"version": "double[]", "version_date": "date"} | dict.fromkeys(
    ("is_proration", "is_non_renewing", "has_ended", "is_pending"), "boolean"
)


def get_column_type(name: str) -> str:
    """The DuckDB type of a canonical column."""
    if name in DATE_COLUMNS:
        return "date"
    if name in MONEY_COLUMNS:
        return "decimal(18, 4)"
    if name in (*NUMBER_COLUMNS, "interval", "term_months", "billing_months"):
        return "double"
    return _DERIVED_TYPES.get(name, "varchar")
