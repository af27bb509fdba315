"""The report in a real browser, against the published tables."""

import os
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.skipif(
    not shutil.which("chromium") and not os.environ.get("CI"), reason="chromium is not on PATH"
)

MARKUP = "</script><img src=x onerror=alert(1)>\"'&amp; {{ 7 * 7 }} datum['x']\\"
THREE_DIGITS = 0.0051  # the relative error of rounding to three significant digits
FIND_CLIPPED_TEXT = """elements => elements.filter((element) => {
    const box = element.getBoundingClientRect();
    const frame = (element.closest("svg, article") ?? document.documentElement).getBoundingClientRect();
    const isVisible = box.width && element.checkVisibility({ opacityProperty: true });
    const overflow = Math.max(frame.left - box.left, box.right - frame.right, frame.top - box.top);
    return isVisible && overflow > 1;
}).map((element) => element.textContent)"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_page(browser, first_run, tmp_path):
    """Opens `html`, by default the published report. The page must log nothing and request nothing else."""
    path, events = tmp_path / "report.html", []
    # West of Greenwich, a month parsed as UTC and shown in local time would be the month before.
    page = browser.new_page(
        viewport={"width": 1280, "height": 800}, offline=True, timezone_id="America/Los_Angeles"
    )
    for event_type in ("console", "pageerror", "dialog", "request"):
        page.on(event_type, lambda event: events.append(getattr(event, "url", event)))

    def open_html(html=None):
        path.write_text(html or (first_run / "out/report.html").read_text("utf-8"), "utf-8")
        page.goto(path.as_uri())
        for selector in ("#accounts tbody tr", "#segments tfoot tr", "figure.drawn"):
            page.wait_for_selector(selector, state="attached")
        return page

    yield open_html
    page.close()
    assert events == [path.as_uri()]


def get_account_ids(container):
    return container.locator("tbody small").all_text_contents()


def get_chart_rows(figure, title):
    """The rows behind the tooltips of `figure`, once it is drawn with `title`."""
    figure.scroll_into_view_if_needed()
    expect(figure.locator(".role-title-text")).to_have_text(title)
    targets = figure.locator("[class*=hover] line")
    return pd.DataFrame(targets.evaluate_all("lines => lines.map((line) => ({ ...line.__data__.datum }))"))


def draw_all_charts(page):
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator("main figure:not(.drawn):visible")).to_have_count(0)


def test_first_screen_holds_the_summary_and_its_chart_has_tooltips(open_page, read):
    page = open_page()
    [current] = read("select as_of_month, mrr from portfolio").itertuples()

    for element in page.locator("#summary article, #summary figure").all():
        box = element.bounding_box()
        assert box["y"] + box["height"] < page.viewport_size["height"]
    page.locator("#summary .hover_actual_marks line").last.hover(force=True, position={"x": 3, "y": 50})
    expect(page.get_by_role("tooltip")).to_have_text(f"Month{current.as_of_month:%b %Y}MRR{current.mrr:,.0f}")
    assert page.locator("#evidence figure.drawn").count() == 0
    page.get_by_role("link", name="Evidence", exact=True).click()
    page.wait_for_selector("#evidence figure.drawn")


def test_accounts_can_be_searched_sorted_and_paged(open_page, read):
    customers = read("from customer_clv order by clv desc, customer_id")
    accounts = open_page().locator("#accounts")
    search = accounts.get_by_role("searchbox")

    assert "Every paying account is here" in accounts.inner_text()
    assert get_account_ids(accounts) == list(customers["customer_id"][:10])
    for select_extremes in (customers["mrr"].nlargest, customers["mrr"].nsmallest):
        accounts.locator("thead button").get_by_text("MRR", exact=True).click()
        amounts = accounts.locator("tbody td:nth-of-type(1)").all_text_contents()
        assert [float(text.replace(",", "")) for text in amounts] == pytest.approx(
            list(select_extremes(10)), abs=0.5
        )
    accounts.get_by_role("button", name="Show more").click()
    assert len(get_account_ids(accounts)) == 60

    last = customers.iloc[-1]
    for query in (last["customer_id"].lower(), f" {last['name'].upper()} "):
        search.fill(query)
        assert get_account_ids(accounts)[0] == last["customer_id"]
    search.fill(last["industry"])
    assert set(get_account_ids(accounts)) <= set(customers.query("industry == @last.industry")["customer_id"])
    search.fill("no such account")
    assert get_account_ids(accounts) == [] and "No account" in accounts.get_by_role("status").inner_text()


def test_risk_lists_rank_by_amount_at_risk_and_filter_by_quarter(open_page, read):
    page = open_page()
    renewals = read("from renewals order by arr_at_risk desc")
    at_risk = read("select customer_id from customer_clv order by mrr * churn_probability desc limit 10")
    renewal_list = page.locator("#renewal-list")

    assert get_account_ids(page.locator("#churn-list")) == list(at_risk["customer_id"])
    assert get_account_ids(renewal_list)[:3] == list(renewals["customer_id"][:3])
    quarters = renewals["renewal_month"].dt.to_period("Q").dt.strftime("Q%q %Y")
    renewal_list.get_by_role("combobox").select_option(quarters[0])
    expected_ids = list(renewals["customer_id"][quarters == quarters[0]])
    actual_ids = get_account_ids(renewal_list)
    assert actual_ids[0] == expected_ids[0] and set(actual_ids) <= set(expected_ids)


def test_account_view_shows_history_contract_forecast_and_reasons(open_page, read):
    page = open_page()
    view = page.get_by_role("dialog")
    accounts = read(
        "from customer_clv where contract_end_month is not null order by risk_reasons, mrr limit 2"
    )

    for account in accounts.itertuples():
        page.get_by_label("Search accounts").fill(account.customer_id)
        page.locator("#accounts tbody button").first.click()
        condition = f"where customer_id = '{account.customer_id}'"
        history = read(f"select month, sum(mrr) as mrr from customer_mrr {condition} group by all order by 1")
        forecast = read(f"from customer_forecast {condition} order by month")
        rows = get_chart_rows(view.locator("figure").first, "MRR and forecast")

        for text in (
            account.name,
            f"{account.mrr:,.2f}",
            f"{account.clv:,.0f}",
            f"90% range {account.clv_p05:,.0f} to {account.clv_p95:,.0f}",
            f"{account.contract_end_month:%b %Y}",
            account.industry,
            *account.risk_reasons.split("; "),
        ):
            assert text in view.inner_text()
        assert list(rows.query("actual > 0")["actual"]) == pytest.approx(list(history["mrr"]), THREE_DIGITS)
        for series in ("expected", "committed"):
            expected = pytest.approx(list(forecast[f"{series}_mrr"]), THREE_DIGITS, 0.01)
            assert list(rows[rows["actual"].isna()][series]) == expected
        interval = view.locator("figure").last.locator(".mark-rect.role-mark path").last
        interval.dispatch_event("pointermove")
        expect(view.get_by_role("tooltip")).to_contain_text(f"90% range, to{account.clv_p95:,.0f}")
        view.locator(".hover_actual_marks line").last.hover(force=True, position={"x": 3, "y": 50})
        expect(view.get_by_role("tooltip")).to_contain_text(f"{account.as_of_month:%b %Y}")
        view.get_by_role("button", name="Close").click()
        expect(view).to_be_hidden()


def test_segment_switch_cuts_the_main_figures_and_the_charts(open_page, read):
    section = open_page().locator("#segments")
    customers = read("from customer_clv")

    for cut in ("region", "industry"):
        section.get_by_label("Cut by").select_option(cut)
        cells = {
            row[0]: row[1:]
            for row in (text.split("\t") for text in section.locator("tbody tr").all_inner_texts())
        }
        for segment, group in customers.groupby(cut):
            condition = f"where segment_by = '{cut}' and segment = '{segment}' order by month"
            retention, forecast = (
                read(f"from retention {condition}"),
                read(f"from revenue_forecast {condition}"),
            )
            arr, nrr, grr, _, count, revenue, clv = (
                float(cell.replace(",", "").rstrip("%")) for cell in cells[segment]
            )
            next_year = forecast[["expected_mrr", "expected_usage_revenue"]][:12].sum().sum()
            expected = [12 * group["mrr"].sum(), len(group), next_year, group["clv"].sum()]
            assert [arr, count, revenue, clv] == pytest.approx(expected, abs=0.51)
            assert [nrr, grr] == pytest.approx(list(100 * retention[["nrr", "grr"]].iloc[-1]), abs=0.051)

        section.locator("tbody").get_by_role("button", name=segment, exact=True).click()
        rows = get_chart_rows(section.locator("figure").first, f"MRR and forecast: {segment}")
        assert list(rows[rows["actual"].isna()]["upper"]) == pytest.approx(
            list(forecast["mrr_p95"][:36]), THREE_DIGITS
        )
        rows = get_chart_rows(section.locator("figure").last, f"NRR and GRR: {segment}")
        assert list(rows["grr"]) == pytest.approx(list(retention["grr"].dropna()), abs=0.00051)

    section.get_by_label("Cut by").select_option("value_segment")
    expect(section.get_by_text("It is not churn risk")).to_be_visible()
    expect(section.locator("figure").last).to_be_hidden()  # its rates would be those of survivors
    assert section.locator("tbody td:nth-of-type(2)").all_text_contents() == ["–"] * 4


def test_key_columns_fit_a_phone_and_print_draws_every_chart(open_page):
    page = open_page()
    page.set_viewport_size({"width": 360, "height": 740})

    for container, heading in (
        ("#renewal-list", "ARR at risk"),
        ("#churn-list", "MRR at risk"),
        ("#segments", "GRR"),
        ("#accounts", "Lifetime value"),
    ):
        box = page.locator(f"{container} thead").get_by_text(heading, exact=True).bounding_box()
        assert box["x"] + box["width"] <= 360, heading
    page.get_by_label("Cut by").select_option("value_segment")  # which hides a chart that has no data
    draw_all_charts(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("article *, p, li, svg text").evaluate_all(FIND_CLIPPED_TEXT) == []


def test_users_text_stays_text_in_tables_charts_and_tooltips(results, report, open_page):
    for table in ("customer_clv", "renewals", "cross_sell", "customer_mrr", "customer_forecast"):
        results.execute(f"update {table} set customer_id = $1 || customer_id", [MARKUP])
    for table in ("retention", "revenue_forecast", "segment_clv"):
        results.execute(
            f"update {table} set segment_by = $1, segment = $1 || segment where segment_by = 'region'",
            [MARKUP],
        )
    for statement in (
        "update customer_clv set name = $1, reasons = $1, risk_reasons = $1, model_segment = $1, region = $1",
        "update cross_sell set name = $1, product = $1",
        "update marketing_roi set a = 1, c = 1, segment = $1 || segment, clv_basis = $1",
        "update projected_value set segment = $1 || segment",
        "update value_drivers set covariate = $1 || covariate",
        "update residual_drivers set variable = $1 || variable, segment = $1 || segment",
        "update input_summary set source = $1",
        "update portfolio set currency = $1",
        "insert into scenarios by name select $1 as scenario, 'all' as segment_by, 1 as clv",
        "insert into feature_screen values ($1, $1)",
        "insert into input_notes (note) values ($1)",
        "insert into model_notes values ('assumed_churn', $1)",
        "insert into state.check_warnings values ($1)",
    ):
        results.execute(statement, [MARKUP])
    results.execute('alter table customer_clv rename industry to "{}"'.format(MARKUP.replace('"', '""')))
    page = open_page(report())
    page.get_by_label("Cut by").select_option(MARKUP)
    draw_all_charts(page)

    for section in (
        "summary",
        "renewals",
        "segments",
        "scenarios",
        "accounts",
        "growth",
        "assumptions",
        "evidence",
    ):
        assert MARKUP in page.locator(f"#{section}").text_content(), section
    assert page.locator("#growth .role-title-text").first.text_content().startswith("</script><img")
    point = (
        page.get_by_role("img", name="Value against uncertainty").locator(".mark-symbol.role-mark path").last
    )
    point.dispatch_event("pointermove")
    assert MARKUP in page.get_by_role("tooltip").text_content()
    page.get_by_label("Search accounts").fill(MARKUP)
    page.locator("#accounts tbody button").first.click()
    assert page.get_by_role("dialog").locator("dt", has_text=MARKUP).count() == 1
    assert page.locator("img, image").count() == 0 and page.locator("script").count() == 3
