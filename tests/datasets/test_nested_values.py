"""Paths into nested data, and lists that a sheet holds as text."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from judgekit import DataError
from judgekit.datasets import Row, list_in_cell, read_table, write_sheet

NESTED = [{"id": 1, "Doc": None}, {"id": 2, "Doc": {"answers": ["x", "y"], "v1.2": {"n": 3}}}]


@pytest.fixture(params=["jsonl", "csv"])
def table(request, jsonl):
    if request.param == "jsonl":
        return read_table(jsonl(NESTED))
    write_sheet("a.csv", ["id", "Doc"], [row.values() for row in NESTED])
    return read_table("a.csv")


@pytest.mark.parametrize(
    ("path", "value"), [("Doc.answers.0", "x"), ("doc.answers.-1", "y"), ("Doc.v1.2.n", 3)]
)
def test_path_reaches_into_a_column(table, path, value):
    assert [row.get(table.column(path)) for row in table] == [None, value]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("Doc.answer", "'Doc' has the keys answers, v1.2. Did you mean 'answers'"),
        ("Doc.answers.2", "'Doc.answers' is a list of 2"),
        ("Doc.answers.0.text", "holds 'x'"),
        ("other.answers", "Its columns are id, Doc"),
    ],
)
def test_path_that_no_row_has_says_how_far_it_leads(table, path, message):
    with pytest.raises(DataError, match=message):
        table.column(path, "--by")


def test_column_whose_name_holds_a_dot_wins():
    Path("a.jsonl").write_text('{"a": {"b": 1}, "a.b": 2, "c_d": 3}')
    table = read_table("a.jsonl")

    assert [row.get(table.column(name)) for row in table for name in ("a.b", "c.d")] == [2, 3]


@pytest.mark.parametrize(
    ("cell", "items"),
    [
        ("['Oslo' 'Christiania']", ["Oslo", "Christiania"]),
        ("[np.str_('Oslo'), np.str_('Lima')]", ["Oslo", "Lima"]),
        ('[{"criterion": "Polite"}, "Short"]', [{"criterion": "Polite"}, "Short"]),
        (
            "[{'a': array(['x', 'y'], dtype=object)}\n {'a': None}]",
            [{"a": ["x", "y"]}, {"a": None}],
        ),
        (" [] ", []),
        *((cell, None) for cell in ("[1, 2]", "[citation needed]", "['a'] or ['b']", "[f('a')]")),
    ],
)
def test_list_in_a_cell(cell, items):
    assert list_in_cell(cell) == items


@seed(1)
@given(st.lists(st.text(" ,'\"\\\n{}[]aé", max_size=30), max_size=12))
def test_texts_come_back_however_the_list_was_written(texts):
    for cell in (json.dumps(texts), str(texts), str(np.array(texts, dtype=object))):
        assert list_in_cell(cell) == texts


@seed(2)
@given(st.text(" ,:'\"\\\n\0{}[]().a1-", max_size=20), st.text("a.01-", max_size=8))
def test_no_cell_or_path_raises(inner, path):
    for cell in (f"[{inner}]", f"{{{inner}}}"):
        list_in_cell(cell)
        Row("", {"a": cell}).get(f"a.{path}")
