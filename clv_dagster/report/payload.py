"""Compact encodings of the data that the page's scripts read. `static/payload.js` decodes them.

Base64 cannot close a script element or an attribute, so users' text in a payload needs no escaping.
"""

import json
import zlib
from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd

COMPRESSION_LEVEL = 4  # zlib's scale of 1 to 9; higher levels cost several times as long and save little
MISSING_CODE = -32768
MANTISSA_COUNT = 900  # three significant digits: 100 to 999
MIN_EXPONENT = -4  # of the smallest amount, 100e-4: one cent


def encode_json(value: Any) -> str:
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    return _compress_bytes(text.encode())


def encode_table(frame: pd.DataFrame) -> str:
    """`frame` as a JSON list of values per column, with null for a missing value."""
    columns = (f"{json.dumps(name)}:{frame[name].to_json(orient='values')}" for name in frame)
    return _compress_bytes(("{" + ",".join(columns) + "}").encode())


def encode_amounts(amounts: np.ndarray) -> str:
    """Time series of money, shape (series, months), rounded to three significant digits.

    Each becomes a signed code that counts the three-digit decimals from one cent, so similar amounts have
    similar codes. A missing amount, or one under half a cent, is code 0.
    """
    amounts = np.nan_to_num(amounts)
    magnitudes = np.maximum(np.abs(amounts), 100 * 10.0**MIN_EXPONENT)
    exponents = np.floor(np.log10(magnitudes)) - 2
    mantissas = np.floor(magnitudes / 10**exponents + 0.5)  # 1000 is the first code of the next exponent
    codes = 1 + (exponents - MIN_EXPONENT) * MANTISSA_COUNT + mantissas - 100
    return _encode_codes(np.where(np.abs(amounts) < 0.005, 0, np.sign(amounts) * codes))


def encode_rates(rates: np.ndarray) -> str:
    """Time series of fractions, shape (series, months), in thousandths. One over 3,276.7% is missing."""
    return _encode_codes(np.round(1000 * rates))


def _encode_codes(codes: np.ndarray) -> str:
    """Month-to-month differences modulo 2**16, all low bytes and then all high bytes, which deflate well."""
    integers = np.where(np.abs(codes) < -MISSING_CODE, codes, MISSING_CODE).astype("<i2")
    differences = np.diff(integers, axis=1, prepend=np.int16(0)).astype("<i2")
    return _compress_bytes(differences.reshape(-1, 1).view(np.uint8).T.tobytes())


def _compress_bytes(content: bytes) -> str:
    return b64encode(zlib.compress(content, COMPRESSION_LEVEL)).decode()
