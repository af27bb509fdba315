"""The payload encodings against independent decoders, and the page's size limit."""

import json
import re
import zlib
from base64 import b64decode

import numpy as np
import pytest

from clv_dagster.report import page, render_report
from clv_dagster.report.payload import encode_amounts


def decode_amounts(encoded, shape):
    low, high = np.frombuffer(zlib.decompress(b64decode(encoded)), np.uint8).reshape(2, *shape).astype(int)
    codes = np.cumsum(low + 256 * high, axis=1).astype(np.int16).astype(int)
    exponents, mantissas = np.divmod(np.abs(codes) - 1, 900)
    return np.sign(codes) * (100 + mantissas) * 10.0 ** (exponents - 4)


def parse_payload(html):
    return json.loads(re.search('id="payload">(.*?)</script>', html)[1])


def decode_fields(payload):
    return json.loads(zlib.decompress(b64decode(payload["fields"])))


def test_amounts_keep_three_significant_digits_at_any_magnitude():
    random = np.random.default_rng(0)
    amounts = 10 ** random.uniform(-2, 15, (50, 40)) * random.choice([-1, 0, 1], (50, 40))
    amounts[0, :5] = [0.01, 999.6, 1000, 99.99, 1e6]
    expected = [[float(f"{amount:.3g}") for amount in row] for row in amounts]

    np.testing.assert_allclose(decode_amounts(encode_amounts(amounts), amounts.shape), expected, rtol=1e-12)


@pytest.fixture
def large_company(results):
    """12,000 accounts with random ids, names and monthly amounts, and 50 attributes of 30 values."""
    attributes = ", ".join(f"'value ' || hash(i, {index}) % 30 as attribute_{index}" for index in range(50))
    results.execute(
        f"""
        create or replace table customer_clv as
        select template.* replace (
            md5(i::varchar) as customer_id, md5((-i)::varchar)[:20] as name, 1e3 + i as clv,
            100.0::double as mrr,
            if(i = 0, 0.9, i / 1e5) as churn_probability,
            'Usage fell ' || hash(i) % 100 || '%' as risk_reasons
        ), {attributes}
        from (from customer_clv limit 1) as template, range(12_000) as numbers(i);
        update portfolio set customers = 12_000;
        delete from renewals;

        insert into customer_mrr by name
        select customer_id, 'all' as product, as_of_month - to_months(age::integer) as month,
            hash(customer_id, age) % 100_000 as mrr
        from customer_clv, range(40) as ages(age);

        insert into customer_forecast by name
        select customer_id, as_of_month + to_months(lead::integer) as month,
            hash(customer_id) % 100_000 * 0.99 ** lead as expected_mrr, 0 as committed_mrr
        from customer_clv, range(1, 25) as leads(lead);
        """
    )
    for table, column in (("retention", "arr"), ("revenue_forecast", "expected_mrr")):
        results.execute(
            f"""
            insert into {table}
            select {table}.* replace (
                if(i < 200, 'product', 'attribute_' || (i - 200) // 30) as segment_by,
                'value ' || i as segment,
                hash(i, month) % 1_000_000 as {column}
            )
            from {table}, range(1_700) as numbers(i) where segment_by = 'all'
            """
        )


def test_large_company_fits_the_size_limit_with_ten_thousand_accounts(large_company, read):
    html = render_report(read)
    payload = parse_payload(html)
    included_ids = set(decode_fields(payload["accounts"])["id"])
    ranked_ids = list(read("select customer_id from customer_clv order by clv")["customer_id"])

    assert len(html.encode()) < 5_000_000
    assert (len(included_ids), payload["customerCount"]) == (10_000, 12_000)
    # The least valuable account is included for its MRR at risk, and the next one is not.
    assert {ranked_ids[0], *ranked_ids[-9_000:]} <= included_ids and ranked_ids[1] not in included_ids
    assert {f"attribute_{index}" for index in range(50)} <= set(decode_fields(payload["segments"])["cut"])


def test_detail_is_reduced_before_accounts_are_dropped(read, monkeypatch):
    full_html = render_report(read)
    monkeypatch.setattr(page, "MAX_PAGE_BYTES", 0)
    reduced_html = render_report(read)
    full, reduced = (decode_fields(parse_payload(html)["accounts"]) for html in (full_html, reduced_html))

    assert len(reduced_html) < len(full_html)
    assert reduced["id"] == full["id"][:300] and "attribute0" in full and "attribute0" not in reduced
