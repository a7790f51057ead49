"""Files as people save them."""

import csv
import datetime
import io
import json
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from judgekit import DataError
from judgekit.datasets import limits, load_image, read_table, write_sheet

ROWS = [
    ["id", "prediction", "reference"],
    ["007", 'Café, "au" lait;\nor tea', "N/A"],
    ["008", "", "None"],
    ["009", "4,5", "4,5"],
]
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]


def delimited(rows=ROWS, delimiter=",", end="\n"):
    csv.writer(
        buffer := io.StringIO(),
        delimiter=delimiter,
        lineterminator=end,
        quoting=csv.QUOTE_ALL if end == "\r" else csv.QUOTE_MINIMAL,
    ).writerows(rows)
    return buffer.getvalue()


def read(name, content, **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [row.values for row in read_table(name, **options)]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
SAVED = {
    "plain.csv": delimited(),
    "semicolons.csv": delimited(delimiter=";"),
    "hint.csv": "sep=|\n" + delimited(delimiter="|"),
    "tabs.csv": delimited(delimiter="\t"),
    "plain.tsv": delimited(delimiter="\t"),
    "excel.csv": delimited(end="\r\n").encode("utf-8-sig"),
    "mac.csv": delimited(end="\r"),
    "unicode.txt": delimited(delimiter="\t").encode("utf-16"),
    "unmarked.csv": delimited().encode("utf-16-be"),
    "western.csv": delimited(delimiter=";").encode("cp1252"),
    "titled.csv": "Answers, March\nExported by the team\n\n" + delimited(),
    "padded.csv": delimited([["Results", "", ""], *ROWS[:2], ["", "", ""], *ROWS[2:], []]),
    "trailing.csv": delimited([[*row, ""] for row in ROWS]),
    "joined.csv": delimited([*ROWS[:2], ROWS[0], *ROWS[2:]]),
    "lines.jsonl": "\n" + LINES.replace("}\n", "}\r\n\r\n"),
    "marked.jsonl": LINES.encode("utf-16"),
    "lines.json": LINES,
    "array.json": json.dumps(RECORDS, indent=2).encode("utf-8-sig"),
    "array.jsonl": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"version": 2, "rows": RECORDS}),
    "columns.json": json.dumps({name: [row[name] for row in RECORDS] for name in ROWS[0]}),
    "pandas.json": json.dumps({n: {i: row[n] for i, row in enumerate(RECORDS)} for n in ROWS[0]}),
    "by-id.json": json.dumps(
        {row[0]: dict(zip(ROWS[0][1:], row[1:], strict=True)) for row in ROWS[1:]}
    ),
    "book.XLSX": workbook(Notes=[["Read me"]], Data=[["Title"], [], *ROWS, []], Empty=[]),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_rows(name):
    assert read(name, SAVED[name]) == RECORDS


def test_quotes_are_text_in_a_tsv_that_does_not_quote():
    rows = read("a.tsv", 'prediction\treference\n"Hi," she said\t5" nail\n"open\tx\n')

    assert [list(row.values()) for row in rows] == [['"Hi," she said', '5" nail'], ['"open', "x"]]


def test_row_that_reads_like_field_names_is_not_taken_for_the_header():
    assert len(read("a.csv", "ann,bo\na,a\na,b\n")) == 2
    assert len(read("a.csv", "id,kind,part\n1,question,answer\n")) == 1


def test_no_row_is_swallowed_or_dropped():
    assert len(read("a.tsv", 'prediction\treference\n"open\ta\nmid\tb\nclose"\tc\n')) == 3
    assert len(read("a.csv", 'prediction\nhello\n""\n\nworld\n')) == 3


def test_very_long_cell_is_read_whole():
    assert (
        len(read("a.csv", f"prediction,reference\n{'x' * 3_000_000},y\n")[0]["prediction"])
        == 3_000_000
    )


def test_workbook_cells_read_as_they_are_shown():
    book = openpyxl.Workbook()
    book.active.append(["id", "prediction", "reference"])
    book.active.append([7, 0.25, datetime.date(2024, 3, 5)])
    book.active["A2"].number_format, book.active["B2"].number_format = "000", "0%"
    book.save("a.xlsx")

    assert next(iter(read_table("a.xlsx"))).values == {
        "id": "007",
        "prediction": "25%",
        "reference": "2024-03-05",
    }


def test_sheet_is_chosen_by_name_when_several_hold_cases():
    book = workbook(March=ROWS[:2], April=ROWS)

    with pytest.raises(DataError, match=r"'March', 'April'.*--sheet"):
        read("a.xlsx", book)
    assert read("a.xlsx", book, sheet="april") == RECORDS


FAULTY = [
    ("a.csv", "", "is empty"),
    ("a.csv", "id,prediction\n1,a,b\n", "line 2 has 3 cells"),
    ("a.csv", 'id,prediction\n1,a\n2,"open\n3,c\n', "line 3: a quote is not closed"),
    ("a.csv", "id,id\n1,2\n", "two columns named 'id'"),
    ("a.csv", "id,prediction\n1,é\n".encode() + "2,é\n".encode("cp1252"), "line 3.*mixes"),
    ("a.csv", workbook(A=ROWS), "binary data"),
    ("a.csv", "id,prediction\n1," + "x" * (limits.CELL_CHARACTERS + 1), "over 10,000,000"),
    ("a.jsonl", '{"id": 1}\n{"id": \n', "line 2: not valid JSON"),
    ("a.jsonl", '{"id": 1}\n[1]\n', "line 2.*JSON object"),
    ("a.jsonl", '{"id": 1, "id": 2}\n', "two values"),
    ("a.jsonl", '{"id": ' + "[" * 70 + "]" * 70 + "}", "nested more than 64"),
    ("a.json", "[" * 100_000, "nested more than 64"),
    ("a.xlsx", "id,prediction", "cannot be read as a workbook"),
    ("a.xlsx", workbook(A=[ROWS[0], [1, "=1+1", "x"]]), "B2.*formula with no saved value"),
    ("a.xls", "x", "Save it as"),
]


@pytest.mark.parametrize(("name", "content", "message"), FAULTY, ids=[case[2] for case in FAULTY])
def test_faulty_file_is_refused_with_its_cause(name, content, message):
    with pytest.raises(DataError, match=message):
        read(name, content)


def test_workbook_that_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1_000_000)
    Path("a.xlsx").write_bytes(workbook(A=ROWS))
    with zipfile.ZipFile("a.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 1_000_000)

    with pytest.raises(DataError, match="unpacks to over"):
        read_table("a.xlsx")


def test_picture_with_too_many_pixels_is_refused():
    Image.new("1", (10_000, 8_001)).save("a.png")

    with pytest.raises(DataError, match="pixels"):
        load_image("a.png")


@pytest.mark.parametrize("name", ["../private.png", "link.png", "ABSOLUTE"])
def test_file_cannot_have_a_picture_outside_its_folder_sent(cli, jsonl, tmp_path, name):
    Image.new("RGB", (4, 4)).save(private := tmp_path / "private.png")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/link.png").symlink_to(private)
    row = {"prediction": "a", "reference": "b", "image": name.replace("ABSOLUTE", str(private))}

    result = cli("score", jsonl([row], "data/rows.jsonl"), "--judge", "gpt-5")

    assert (result.status, "outside the data folder" in result.stderr) == (2, True)


def test_exported_text_never_becomes_a_formula():
    texts = ["=1+1", "@SUM(A1)", "+cmd", "-2+3", " =A1", "-7", "bell\x07 _x0041_"]
    for name in ("a.csv", "a.xlsx"):
        write_sheet(name, ["prediction"], [[text] for text in texts])

    assert {cell.data_type for cell in openpyxl.load_workbook("a.xlsx").active["A"]} == {"s"}
    assert [row.values["prediction"] for row in read_table("a.xlsx")] == texts
    assert [row.values["prediction"] for row in read_table("a.csv")] == [
        *(f"'{t}" for t in texts[:5]),
        *texts[5:],
    ]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.text(" ,;\t|\"\n'é1a", max_size=6), min_size=2, max_size=2), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_whatever_a_spreadsheet_writes_is_read_back(cells, delimiter, encoding):
    rows = [[str(number), *row] for number, row in enumerate(cells)]

    found = read("a.csv", delimited([ROWS[0], *rows], delimiter, "\r\n").encode(encoding))

    assert [list(row.values()) for row in found] == rows


def test_rows_that_were_sorted_above_the_header_are_not_lost():
    with pytest.raises(DataError, match="row 1 looks like data"):
        read("a.csv", "1,Oslo,Oslo\nid,prediction,reference\n2,Lima,Lima\n")


@pytest.mark.parametrize("above", ["Case,Model,People\n", "Run:,7,small\n"])
def test_heading_as_wide_as_the_table_is_skipped(above):
    assert read("a.csv", above + delimited()) == RECORDS


def test_small_workbook_that_unpacks_out_of_proportion_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_WORKBOOK", limits.UNPACKED_WORKBOOK._replace(base=0))
    assert read("a.xlsx", workbook(A=ROWS)) == RECORDS
    with zipfile.ZipFile("a.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 2_000_000)

    with pytest.raises(DataError, match="which is the limit"):
        read_table("a.xlsx")
