"""What spreadsheets add to a table: merged cells, formats, errors and totals."""

from pathlib import Path

import openpyxl
import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from judgekit.datasets import read_table


def from_workbook(rows, merged=(), formats=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    for cell, style in formats:
        book.active[cell].number_format = style
    book.save("a.xlsx")
    return [list(row.values.values()) for row in read_table("a.xlsx")]


def from_csv(lines):
    Path("a.csv").write_text("\n".join(lines.split()))
    table = read_table("a.csv")
    assert list(table) == list(table)
    return [",".join(row.values.values()) for row in table]


def test_merged_cells_are_filled_below_the_header():
    rows = [["March"], ["group", "question", "prediction"], ["c0", "q0", "a"], [None, None, "b"]]
    rows += [[None, "q1", "c"], [None, "q2", "d"], ["A heading"]]

    assert from_workbook(rows, merged=["A1:C1", "A3:A5", "B3:B4", "A7:C7"]) == [
        ["c0", "q0", "a"],
        ["c0", "q0", "b"],
        ["c0", "q1", "c"],
        ["", "q2", "d"],
        ["A heading", "", ""],
    ]


@pytest.mark.parametrize(
    ("style", "shown"), [('0"%"', "25%"), ("0\\%", "25%"), ("0%", "2500%"), ("0_%", 25)]
)
def test_percent_sign_that_is_only_text_does_not_scale(style, shown):
    assert from_workbook([["prediction"], [25]], formats=[("A2", style)]) == [[shown]]


def test_error_cells_are_missing_values_and_their_rows_stay():
    rows = [["prediction", "reference"], ["#N/A", "Oslo"], ["#NAME?", "#DIV/0!"]]

    assert from_workbook(rows) == [[None, "Oslo"], [None, None]]


@pytest.mark.parametrize(
    ("rows", "totals"),
    [
        ("id,human,judge 1,1,0 2,0,0 3,1,1", "Total,30,26"),
        ("id,human,judge q1,1,0 q2,0,0", "TOTAL:,1,0 Average,50%,#DIV/0!"),
        ("question,human Why?,1 How?,0 Who?,1", "Mean,0.67"),
        ("id,prediction,human 1,Oslo,1 2,Lima,1", ",Total,2"),
    ],
)
def test_totals_are_left_out_with_one_notice_each(caplog, rows, totals):
    assert from_csv(f"{rows} {totals}") == rows.split()[1:]
    assert len(caplog.messages) == len(totals.split())
    assert f"line {len(rows.split()) + 1}: the last row" in caplog.messages[-1]


def test_merged_total_in_a_workbook_is_left_out():
    rows = [["id", "question", "human"], [1, "Why?", 1], [2, "How?", 1], ["Total", None, 2]]

    assert from_workbook(rows, merged=["A4:B4"]) == rows[1:3]


@pytest.mark.parametrize(
    "rows",
    [
        "prediction,reference 1,1 2,2 Total,Total",
        "prediction,reference 1,1 2,2 mean,7",
        "id,prediction,human 1,a,1 2,b,1 total,c,2",
        "id,value min,1 max,0 sum,0",
        "id,value min,1 max,1 mean,1",
        "human,judge good,5 average,3 poor,1 average,3",
        "human,judge good,5 poor,2 average,3",
        "id,value 1,1 Total,1 2,1",
        "id,value,judgekit 1,1, 2,1, Total,2,",
    ],
)
def test_real_row_that_is_called_total_stays(caplog, rows):
    assert (from_csv(rows), caplog.messages) == (rows.split()[1:], [])


@seed(6)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(*[st.sampled_from(["Total", "mean", "1", "2.5", "x", "#"])] * 2)))
def test_only_last_rows_that_are_named_as_totals_ever_go(cells):
    lines = [",".join(row) for row in cells]

    kept = from_csv(" ".join(["id,prediction", *lines]))

    assert kept == lines[: len(kept)]
    assert all(line.startswith(("Total", "mean")) for line in lines[len(kept) :])


def test_a_last_column_with_no_name_is_kept_if_every_row_fills_it():
    assert from_csv("prediction,reference, a,b,0 c,d,1") == ["a,b,0", "c,d,1"]


@pytest.mark.parametrize(
    ("style", "value", "read"),
    [
        ('"£"#,##0.00', 1299, "£1,299.00"),
        ("[$£-809]#,##0.00", 7.5, "£7.50"),
        ("#,##0.00 [$€-407]", -3.25, "-3.25 €"),
        ('_($* #,##0.00_);_($* (#,##0.00);_($* "-"??_)', 21.5892, "$21.59"),
        ("[$-409]0.00", 7.5, 7.5),
        ("[$-409]$0.00", 7.5, "$7.50"),
        ('"£"#,##0', 12.5, "£13"),
    ],
)
def test_a_sum_of_money_keeps_its_currency(style, value, read):
    rows = [["question", "reference"], ["How much?", value]]

    assert from_workbook(rows, formats=[("B2", style)]) == [["How much?", read]]
