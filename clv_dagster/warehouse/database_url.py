"""Database URLs from settings, and removal of their secrets from messages."""

import os
import re
from pathlib import Path
from urllib.parse import quote, quote_plus

import sqlalchemy

from clv_dagster.errors import UserError
from clv_dagster.settings.inputs import SECRET_PARAMETER

CONNECT_TIMEOUT_SECONDS = "10"
# The package that provides a SQLAlchemy dialect or a driver module, where the two names differ.
DRIVER_PACKAGES = {
    "psycopg": "'clv-dagster[postgres]'",
    "psycopg2": "psycopg2-binary",
    "MySQLdb": "mysqlclient",
    "mysql": "mysql-connector-python",
    "snowflake": "snowflake-sqlalchemy",
    "bigquery": "sqlalchemy-bigquery",
    "redshift": "sqlalchemy-redshift",
    "databricks": "databricks-sqlalchemy",
    "clickhouse": "clickhouse-sqlalchemy",
    "clickhousedb": "clickhouse-connect",
    "awsathena": "pyathena",
    "cockroachdb": "sqlalchemy-cockroachdb",
    "trino": "'trino[sqlalchemy]'",
}


def resolve_database_url(setting: str, base_directory: Path) -> sqlalchemy.URL:
    """The URL in `setting`, or in the environment variable that it names as `$NAME`.

    A SQLite path is literal, with no escapes or query, and relative to `base_directory`. It need not exist.
    """
    text = os.environ.get(setting[1:].strip("{}")) if setting.startswith("$") else setting
    if not text:
        raise UserError(f"the environment variable {setting} is not set. Set it to the database's URL.")
    if sqlite := re.fullmatch(r"(sqlite(?:\+\w+)?):///(.*)", text, re.DOTALL):
        return sqlalchemy.URL.create(sqlite[1], database=str(base_directory.absolute() / sqlite[2]))
    try:
        url = sqlalchemy.make_url(text)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        url = None
    # An unescaped @ would put the end of the password in the host name, which drivers print.
    if url is None or (url.password and text.count("@") - (url.username or "").count("@") > 1):
        raise UserError(
            "the database's URL is not valid. Write it like postgresql://user:password@host/name, "
            "with any @ in the password as %40."
        )
    if url.drivername in ("postgres", "postgresql"):
        query = {"connect_timeout": CONNECT_TIMEOUT_SECONDS, **url.query}
        return url.set(drivername="postgresql", query=query)
    return url


def redact_secrets(message: str, url: sqlalchemy.URL) -> str:
    """`message` with the password and the secret query values of `url` replaced by `***`."""
    secrets = [url.password or ""]
    for name, values in url.normalized_query.items():
        if re.search(f"{SECRET_PARAMETER}|odbc", name, re.IGNORECASE):
            secrets += values
            # An ODBC connection string holds its own password, and an unescaped + is decoded as a space.
            secrets += re.findall(r"(?i)(?:pwd|password)=\{?([^;}]+)", ";".join(values))
            secrets += [value.replace(" ", "+") for value in values]
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        for spelling in (secret, quote(secret, safe=""), quote_plus(secret), repr(secret)[1:-1]):
            message = message.replace(spelling, "***")
    return message


def format_missing_driver(error: ImportError | sqlalchemy.exc.NoSuchModuleError, url: sqlalchemy.URL) -> str:
    """The message for an `error` from `create_engine(url)`, with the package to install."""
    if isinstance(error, ImportError):
        module = (error.name or url.get_driver_name()).partition(".")[0]
        package = DRIVER_PACKAGES.get(module, module)
    elif not (package := DRIVER_PACKAGES.get(url.get_backend_name(), "")):
        return f"SQLAlchemy has no dialect {url.drivername!r}. Correct the URL, or install that dialect."
    return f"its driver is not installed. Run: pip install {package}"
