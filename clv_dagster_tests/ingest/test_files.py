"""Files as people save them give the rows of their clean equivalent, or a message that says what to do."""

import sqlite3
import zipfile
from contextlib import closing
from datetime import date, datetime
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clv_dagster import ingest
from clv_dagster.errors import UserError
from clv_dagster.ingest.parsing.dates import parse_dates
from clv_dagster.ingest.readers import csv, raw_table
from clv_dagster.settings import Settings
from clv_dagster.warehouse.connection import Warehouse

HEADER = "customer_id,month,mrr\n"
CLEAN = HEADER + "Café,2021-01-01,1200.50\n007,2021-02-01,900\n12E3,2021-03-01,-300\n"
ROWS = [
    ("Café", "2021-01-01", "1200.5000"),
    ("007", "2021-02-01", "900.0000"),
    ("12E3", "2021-03-01", "-300.0000"),
]

VARIANTS = {
    "clean": CLEAN,
    "us month starts": HEADER + "Café,01/01/2021,1200.50\n007,02/01/2021,900\n12E3,03/01/2021,-300\n",
    "two-digit years": HEADER + "Café,01/01/21,1200.50\n007,02/01/21,900\n12E3,03/01/21,-300\n",
    "dollars": HEADER + 'Café,Jan 2021,"$1,200.50"\n007,Feb 2021,$900\n12E3,Mar 2021,(300)\n',
    "european": "customer_id;month;mrr\n"
    "Café;01.01.2021;1.200,50 €\n007;01.02.2021;900 €\n12E3;01.03.2021;-300 €\n",
    "spaced thousands": "customer_id\tmonth\tmrr\n"
    "Café\t202101\t1\u202f200,5\n007\t202102\t900\n12E3\t202103\t300-\n",
    "timestamps": CLEAN.replace("-01,", "-01T00:00:00+02:00,"),
    "unix time": HEADER + "Café,1609459200,1200.50\n007,1612137600000,900\n12E3,1614556800,-300\n",
    "letter case": CLEAN.replace(HEADER, " Customer ID ,MONTH,Mrr\n"),
    "title row": "Revenue report,,\n,,\n" + CLEAN,
    "total footer": CLEAN + "Total,,1800.50\n",
    "ragged last row": CLEAN + "Exported on 1 April\n",
    "blank rows": CLEAN.replace("\n0", "\n\n,,\n  \n0") + "\n\n",
    "repeated header": CLEAN.replace("\n0", f"\n{HEADER}0"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).rstrip(),
    "trailing commas": CLEAN.replace("0\n", "0,\n"),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_give_the_same_rows(inputs, variant):
    assert inputs.load_raw(VARIANTS[variant]) == ROWS


def test_late_rows_keep_their_type_and_encoding(inputs, monkeypatch):
    monkeypatch.setattr(csv, "BLOCK_SIZE", 4096)
    text = HEADER + "1,2021-01,100\n" * 60_000 + "007,2021-01,99.6\nZoë,2021-01,1\n"
    assert inputs.load_raw(text.encode("cp1252"))[-2:] == [
        ("007", "2021-01-01", "99.6000"),
        ("Zoë", "2021-01-01", "1.0000"),
    ]


@pytest.mark.parametrize(
    ("rows", "row_number"),
    [
        ("A,2021-01,1\n\n", 4),
        ('"A\nB",2021-01,1\n', 3),
        ("A,2021-01,1\r\nA,2021-02,1\rA,2021-03,1\n", 5),
        ("A,2021-01,1\n" * 130_000, 130_002),  # more than one row group
    ],
    ids=["empty line", "quoted line break", "mixed line ends", "many rows"],
)
def test_a_message_numbers_rows_as_a_spreadsheet_does(inputs, rows, row_number):
    assert f"row {row_number} has 'x'" in inputs.get_error(f"{HEADER}{rows}B,2021-01,x\n")


def test_a_regular_file_is_read_without_a_copy(inputs, monkeypatch):
    monkeypatch.delattr(csv, "open_spool")
    assert inputs.load_raw(("Report\n\n" + CLEAN).replace("\n", "\r\n").encode("utf-8-sig")) == ROWS


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [("7", "2.5", "2.5"), ("7", "NA", None), ("7", '"1,200"', "1200.0"), ('"7,5"', "1.200", "1200.0")],
)
def test_a_measure_is_parsed_by_all_its_rows(inputs, first, last, expected):
    text = "customer_id,month,seats\n" + f"007,2021-01,{first}\n" * 60 + f"008,2021-01,{last}\n"
    assert inputs.load_raw(text, "usage")[-1] == ("008", "2021-01-01", expected)


def test_skipped_rows_are_counted_and_a_customer_called_total_is_not_one(inputs):
    rows = inputs.load_raw(HEADER + "Total,2021-01,5\nB,2021-01,70\n,,\nGrand Total,,75\n")
    assert [row[0] for row in rows] == ["Total", "B"]
    assert "Blank rows skipped in revenue: 1" in inputs.metadata["notes"]
    assert "row 5 ('Grand Total 75')" in inputs.metadata["notes"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (HEADER + "A,2021-01,1\nB,2021-01,NaN\n", ["'mrr'", "row 3", "'NaN'"]),
        (HEADER + "A,2021-01,inf\n", ["'mrr'", "row 2", "'inf'"]),
        (HEADER + "A,2021-01,1e99\n", ["'1e99'", "below"]),
        (HEADER + "A,2021-01,5\nA,2021-02,12k\n", ["'12k'", "not a number"]),
        (HEADER + 'A,2021-01,1.5\nA,2021-02,2.5\nA,2021-03,"1,5"\n', ["row 4", "like the others"]),
        (HEADER + "A,2021-01,$5\nB,2021-01,€5\n", ["currency", "fx_rates"]),
        (HEADER + "A,2021-01,1\nA,2021-13,1\n", ["'month'", "row 3", "'2021-13'"]),
        (HEADER + "A,9999-12-01,1\n", ["9999", "1971 to 2099"]),
        (HEADER + "A,1900-01-01,1\n", ["1900", "1971 to 2099"]),
        (HEADER + "A,2021-01,1\nA,2021-02,1,200.50\n", ["row 3", "more cells"]),
        (HEADER + "A,2021-01,1\nA,2021-02,1,200,300\n", ["row 3", "more cells"]),
        (HEADER + 'A,2021-01,1\n"B,2021-01,1\nC,2021-01,1\n', ["row 3", "quote"]),
        ("customer_id;month;mrr\nA;2021-01;12.500\n", ["'12.500'", "decimal_mark"]),
        ("customer_id,date,mrr_change\nA,03/04/2021,1\n", ["'date'", "'03/04/2021'", "date_order"]),
        ("customer_id,month,fee\nA,2021-01,1\n", ["for mrr", "'fee'", "[columns]"]),
        ("customer_id,start_date,mrr\nA,2021-01-01,1\n", ["for end_date"]),
        ("customer_id,month,mrr,MRR\nA,2021-01,1,2\n", ["two columns"]),
        (HEADER.strip() + ",x" * 1000 + "\n", ["limit is 1,000"]),
        ("", ["empty"]),
    ],
)
def test_refusals_name_the_file_the_cause_and_the_fix(inputs, text, expected):
    message = inputs.get_error(text)
    assert all(word in message for word in ["revenue.csv", *expected]), message


def test_settings_or_other_values_settle_what_is_ambiguous(inputs):
    text = "customer_id;date;mrr_change\nA;03/04/2021;12.500\n"
    assert inputs.load_raw(text, date_order="DMY", decimal_mark=",") == [("A", "2021-04-03", "12500.0000")]
    assert inputs.load_raw(text, date_order="MDY", decimal_mark=".") == [("A", "2021-03-04", "12.5000")]
    assert inputs.load_raw(text + "B;13/04/2021;0,5\n")[0] == ("A", "2021-04-03", "12500.0000")


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-15",
        "2024/3/15",
        "20240315",
        "15 Mar 2024",
        "March 15th, 2024",
        "15-Mar-24",
        "15. März 2024",
        "3/15/24 1:05 PM",
        "15.03.2024",
        "45366",
    ],
)
def test_spellings_of_a_date(text):
    assert parse_dates([text], None)[0] == {text: date(2024, 3, 15)}


def test_parquet_keeps_its_types(inputs):
    path = inputs.create_directory() / "a [1] 'export'.parquet"
    midnight = datetime(2021, 2, 1, tzinfo=ZoneInfo("Europe/Paris"))
    pq.write_table(pa.table({"customer_id": [1001.0], "month": [midnight], "mrr": [12.125]}), path)
    assert inputs.load_raw(path) == [("1001", "2021-02-01", "12.1250")]
    pq.write_table(pa.table({"customer_id": ["A"], "month": ["2021-01"], "mrr": [float("nan")]}), path)
    assert "row 1 has 'nan'" in inputs.get_error(path)


def write_xlsx(path, sheets):
    """The minimal workbook that a spreadsheet program accepts. Dates are serial numbers in a date style."""
    main = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    relation = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def format_cell(value):
        if isinstance(value, date):
            return f'<c s="1"><v>{(value - date(1899, 12, 30)).days}</v></c>'
        if value == "#REF!":
            return f'<c t="e"><v>{value}</v></c>'
        return (
            f'<c t="inlineStr"><is><t>{value}</t></is></c>'
            if isinstance(value, str)
            else f"<c><v>{value}</v></c>"
        )

    def format_links(*targets):
        items = "".join(
            f'<Relationship Id="r{n}" Type="{relation}/{kind}" Target="{to}"/>'
            for n, (kind, to) in enumerate(targets)
        )
        return f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{items}</Relationships>'

    with zipfile.ZipFile(path, "w") as book:
        names = "".join(
            f'<sheet name="{name}" sheetId="{n + 1}" r:id="r{n}"/>' for n, name in enumerate(sheets)
        )
        book.writestr("_rels/.rels", format_links(("officeDocument", "xl/workbook.xml")))
        book.writestr(
            "xl/workbook.xml", f'<workbook {main} xmlns:r="{relation}"><sheets>{names}</sheets></workbook>'
        )
        book.writestr(
            "xl/_rels/workbook.xml.rels",
            format_links(*(("worksheet", f"worksheets/{name}.xml") for name in sheets)),
        )
        book.writestr(
            "xl/styles.xml",
            f'<styleSheet {main}><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>',
        )
        for name, rows in sheets.items():
            data = "".join(f"<row>{''.join(map(format_cell, row))}</row>" for row in rows)
            book.writestr(
                f"xl/worksheets/{name}.xml", f"<worksheet {main}><sheetData>{data}</sheetData></worksheet>"
            )


def test_xlsx(inputs):
    path = inputs.create_directory() / "Revenue.XLSX"
    wide = [
        ["MRR report"],
        ["Customer", date(2021, 1, 1), date(2021, 2, 1)],
        [1001, 12.125, "-"],
        ["007", "", 5],
    ]
    write_xlsx(path, {"Notes": [["Read me"]], "Empty": [], "Data": wide})
    assert inputs.load_raw(path.parent) == [
        ("1001", "2021-01-01", "12.1250"), ("1001", "2021-02-01", "0.0000"), ("007", "2021-02-01", "5.0000"),
    ]  # fmt: skip
    write_xlsx(path, {"2021": wide, "2022": wide})
    assert "Name the right one 'revenue'" in inputs.get_error(path)
    write_xlsx(path, {"Data": [*wide, ["B", "#REF!", 1]]})
    assert "row 5" in inputs.get_error(path)


@pytest.mark.parametrize("name", ["revenue.xlsx", "revenue.parquet", "revenue.csv"])
def test_a_damaged_file_is_refused(inputs, name):
    path = inputs.create_directory() / name
    path.write_bytes(bytes(range(256)) * 4)
    assert name in inputs.get_error(path)


def test_a_file_past_the_limit_is_refused(inputs, monkeypatch):
    monkeypatch.setitem(raw_table.MAX_FILE_GB, ".csv", 1e-8)
    assert "limit" in inputs.get_error(CLEAN)


def test_revenue_must_be_there_once(inputs):
    directory = inputs.create_directory(usage="")
    assert "no revenue table" in inputs.get_error(directory)
    (directory / "usage.parquet").touch()
    with pytest.raises(UserError, match="both usage"):
        ingest.find_input_files(directory)


@pytest.mark.parametrize("variant", ["Café\xa0Noir", "Cafe\u0301 Noir"])
def test_ids_that_look_the_same_are_one_customer(inputs, variant):
    movements = f"customer_id,date,mrr_change\nCafé Noir,2024-01-05,100\n{variant},2024-02-05,-40\n"
    assert inputs.compute_mrr(movements + "B\xa0C,2024-01-05,1\n") == [101, 61]
    assert "no-break space" in inputs.warehouse.fetch_scalar(
        "select comment from duckdb_tables() where table_name = 'raw_revenue'"
    )
    assert set(inputs.warehouse.fetch_rows("select customer_id from stg_revenue")) == {
        ("B\xa0C",),
        ("Café Noir",),
    }


def test_a_contract_list_needs_no_setting(inputs):
    contracts = 'Customer No.,Contract Start Date,Contract End Date,ARR\n7,1/15/2024,1/14/2025,"$12,000"\n'
    assert inputs.compute_mrr(contracts) == [1000]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Los_Angeles", "+05:30"])
def test_a_zoned_timestamp_keeps_its_local_date_from_csv_parquet_and_a_dataframe(inputs, zone):
    times = pd.to_datetime(["2024-02-01 00:00", "2024-03-31 23:30"]).tz_localize(zone)
    frame = pd.DataFrame({"customer_id": ["007", "8"], "date": times, "mrr_change": [1.125, 2]})
    directory = inputs.create_directory()
    frame.to_parquet(directory / "revenue.parquet")
    expected = [("007", "2024-02-01", "1.1250"), ("8", "2024-03-31", "2.0000")]
    for data in (frame.to_csv(index=False, float_format="%.4f"), directory, {"revenue": frame}):
        assert inputs.load_raw(data) == expected


def test_a_dataframe_may_have_an_index_periods_and_mixed_objects(inputs):
    frame = pd.DataFrame(
        {"month": pd.period_range("2024-01", periods=2, freq="M"), "mrr": [5, "1,200.50"]},
        index=pd.Index([7, "A"], name="customer_id"),
    )
    assert inputs.load_raw({"revenue": frame}) == [
        ("7", "2024-01-01", "5.0000"),
        ("A", "2024-02-01", "1200.5000"),
    ]
    assert "Unknown input 'revenu'" in inputs.get_error({"revenu": frame})
    assert "no revenue table" in inputs.get_error({"usage": frame})


@pytest.mark.parametrize("name", ["{x} %20 [2026] é", "a?b*'c\"", "k=v"])
def test_any_legal_directory_name_works(inputs, tmp_path, name):
    directory = tmp_path / name
    directory.mkdir()
    frame = pd.DataFrame({"customer_id": ["A"], "month": ["2024-01"], "mrr": [5]})
    frame.to_csv(directory / "revenue.csv", index=False)
    with (directory / "usage.parquet").open("wb") as file:
        frame.to_parquet(file)
    with closing(sqlite3.connect(directory / f"{name}.db")) as database:
        frame.to_sql("mrr", database, index=False)
    for settings in (
        {},
        {"queries": {"revenue": "from usage"}},
        {"database": f"sqlite:///{name}.db", "database_tables": {"revenue": "mrr"}},
    ):
        with Warehouse(Settings(**settings)) as warehouse:
            warehouse.directory = directory
            assert [
                ingest.load_input(warehouse, directory, table)["rows"] for table in ("revenue", "usage")
            ] == [1, 1]


def test_input_files_include_what_a_query_may_read_but_not_outputs(inputs):
    directory = inputs.create_directory(revenue="", plans="", customer_clv="")
    (directory / "notes.txt").touch()
    (directory / "results.db").touch()
    assert set(ingest.find_input_files(directory)) == {"revenue", "plans.csv", "customer_clv.csv"}
    (directory / "clv.duckdb").touch()
    assert set(ingest.find_input_files(directory)) == {"revenue", "plans.csv"}
