"""Settings for reading the inputs."""

import re
from typing import Any, Literal, Self, get_args
from urllib.parse import unquote

from pydantic import BaseModel, Field, field_validator, model_validator

INPUT_TABLES = ("revenue", "usage", "licenses", "firmographics", "marketing", "fx_rates")
StatusMeaning = Literal[
    "active", "renewing", "non_renewing", "ended", "paused", "pending", "unpaid", "void", "trial", "test",
    "deleted", "recurring", "one_off", "usage", "tax", "credit", "proration", "subtotal", "increase",
    "decrease",
]  # fmt: skip
# Part of the name of a URL query parameter whose value is a credential.
SECRET_PARAMETER = (
    r"pass|pwd|secret|token|credential|signature|(?<![a-z])(?:api|private|access|account)?_?key"
)


def reject_url_secrets(url: str | None) -> str | None:
    """Return `url`, or raise `ValueError` if it holds a password or a secret query parameter."""
    if not url or re.match(r"sqlite(\+\w+)?:///", url):
        return url
    # A parameter such as private_key_file or credentials_path names a file and is no secret itself.
    names = [name for name in re.findall(r"(\w+)\s*=", unquote(url)) if not name.endswith(("_file", "_path"))]
    if re.search(r"://[^/:]*:.*@", url) or re.search(SECRET_PARAMETER, " ".join(names), re.IGNORECASE):
        raise ValueError("settings are stored with each run, so they must hold no password or key")
    return url


class InputSettings(BaseModel):
    columns: dict[str, str] = Field(
        default={},
        description='Your header for one of our columns, like mrr = "Fee" or usage.month = "Period".',
    )
    date_order: Literal["MDY", "DMY", "YMD"] | None = Field(
        default=None, description="MDY, DMY or YMD: how to read 03/04/24 where the file does not show it."
    )
    decimal_mark: Literal[".", ","] | None = Field(
        default=None, description='"." or ",": how to read 12.500 where the file does not show it.'
    )
    currency: str | None = Field(
        default=None,
        pattern=r"^[A-Z]{3}$",
        description="The reporting currency, such as USD. Default: the only one, or the one whose rate is 1.",
    )
    amount_units: Literal["major", "minor", "cents"] | None = Field(
        default=None,
        description="Revenue is in major units (dollars), minor units (cents, but whole yen) or cents "
        "(always hundredths). Default: major, unless the export is known to differ.",
    )
    billing_interval: str | None = Field(
        default=None,
        description="The interval that an amount is for where no column gives one, "
        'such as "month" or "year". '
        'Beside a column of counts it is their unit, such as "day".',
    )
    wide_values: Literal["mrr", "arr"] | None = Field(
        default=None,
        description='"mrr" or "arr": what a table with a column for each month holds. Default: MRR, unless '
        "its title or headers say ARR.",
    )
    overlapping_rows: Literal["add", "deduplicate", "replace"] | None = Field(
        default=None,
        description='Revenue rows of one customer for the same time: "add" sums them, "deduplicate" counts '
        'identical rows once, and "replace" keeps the latest. Default: decided from the data, or asked for.',
    )
    fx_quote: Literal["direct", "indirect"] | None = Field(
        default=None,
        description='"direct" rates are reporting currency per unit, '
        'and "indirect" rates units per reporting '
        "currency. Default: direct, and a rate that looks inverted is refused.",
    )
    ignored_columns: list[str] = Field(
        default=[], description="Headers of revenue that have no effect on MRR and are not to be read."
    )
    statuses: dict[str, StatusMeaning] = Field(
        default={},
        description='The meaning of a status or line type, like "On hold" = "ended". One of: '
        f"{', '.join(get_args(StatusMeaning))}.",
    )
    queries: dict[str, str] = Field(
        default={},
        description="DuckDB SQL over the files in DATA in place of one file, like "
        'revenue = "select * from subscriptions join plans using (plan_id)".',
    )
    trust_months: bool = Field(
        default=False,
        description="True takes monthly revenue as MRR even where it looks like annual invoices, daily "
        "snapshots, a file with a month missing or a recent change of all ids.",
    )
    database: str | None = Field(
        default=None,
        description="A SQLAlchemy URL with no password, or $NAME for an environment variable that holds one.",
    )
    database_tables: dict[str, str] = Field(
        default={},
        description='Inputs in the database, each a table or a query, like revenue = "billing.mrr".',
    )

    @field_validator("columns", mode="before")
    @classmethod
    def _flatten_tables(cls, columns: Any) -> Any:
        """TOML reads `usage.month = ...` as a nested table."""
        if not isinstance(columns, dict):
            return columns
        flat: dict[str, Any] = {}
        for key, value in columns.items():
            flat |= {f"{key}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {key: value}
        return flat

    @field_validator("database")
    @classmethod
    def _reject_password(cls, url: str | None) -> str | None:
        return reject_url_secrets(url)

    @model_validator(mode="after")
    def _validate_sources(self) -> Self:
        for name in ("database_tables", "queries"):
            if unknown := sorted(getattr(self, name).keys() - set(INPUT_TABLES)):
                raise ValueError(f"{name} has {unknown}. The inputs are {', '.join(INPUT_TABLES)}")
        if shared := sorted(self.database_tables.keys() & self.queries.keys()):
            raise ValueError(f"database_tables and queries both have {shared}. Remove one of them")
        if bool(self.database) != bool(self.database_tables):
            raise ValueError("database and database_tables go together. Set both or neither")
        return self
