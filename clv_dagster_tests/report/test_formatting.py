"""Display formats against known answers."""

import numpy as np
import pytest

from clv_dagster.report.formatting import format_compact, format_error, format_percent, truncate_text


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0, "0"),
        (0.25, "0.25"),
        (999.6, "1.00k"),
        (149_000, "149k"),
        (-12_449_000, "−12.4M"),
        (28_960_000, "29.0M"),
        (1.3e12, "1.30T"),
        (np.nan, "–"),
    ],
)
def test_compact_format_has_three_significant_digits(value, expected):
    assert format_compact(value) == expected


def test_value_that_rounds_to_zero_has_no_sign_or_direction():
    assert [format_percent(share, signed=True) for share in (-0.001, 0.001, 0.01)] == ["0%", "0%", "+1%"]
    assert [format_error(error) for error in (-0.25, 0.0001, np.nan)] == ["25.0% too low", "0.0%", "–"]


def test_truncated_text_has_no_control_characters():
    assert truncate_text("a\x00b\nc", 5) == "a b c"
    assert truncate_text("abcdef", 5) == "abcd…"
