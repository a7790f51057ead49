"""The rows of a JSON document are found, however it is laid out."""

import json
from pathlib import Path

import pandas
import pytest

from judgekit import DataError
from judgekit.datasets import read_table

STEP = {"id": "o1", "input": "cancel 8", "output": "cancelled"}
ROWS = [{"prediction": "Oslo"}, {"prediction": "Lima"}]


def read(document):
    text = document if isinstance(document, str) else json.dumps(document)
    Path("a.json").write_text(text)
    return [row.values for row in read_table("a.json")]


@pytest.mark.parametrize(
    "case",
    [
        {"id": "t", "input": "Cancel 7.", "output": "Done.", "observations": [STEP], "scores": []},
        {"input": "Cancel 7.", "output": None, "observations": [STEP], "scores": [{"value": 1}]},
        {"inputs": {"q": "Cancel 7."}, "outputs": {"a": "Done."}, "child_runs": [STEP]},
        {"question": "Capital?", "answer": "Oslo", "results": [{"title": "Norway"}]},
        {"question": "Capital?", "documents": [{"text": "Oslo is the capital."}]},
    ],
)
def test_document_that_is_one_case_is_one_row(case):
    assert read(case) == [case]


def test_settings_beside_a_list_of_rows_do_not_make_a_case():
    assert read({"id": "run", "output": "out/", "target": "bot", "results": ROWS}) == ROWS


def test_what_a_document_states_once_holds_for_each_row():
    shared = {"question": "Capital?", "gold": "Oslo"}

    assert read({**shared, "tries": ROWS}) == [shared | row for row in ROWS]


@pytest.mark.parametrize("orient", ["split", "records", "index", "columns", "table"])
@pytest.mark.parametrize("names", [["prediction", "reference"], ["ann", "judge"]])
def test_every_way_that_pandas_names_its_columns(orient, names):
    frame = pandas.DataFrame([["a", "b"], ["c", None], ["e", "f"]], columns=names)

    rows = read(frame.to_json(orient=orient))

    assert [[row[name] for name in names] for row in rows] == [["a", "b"], ["c", None], ["e", "f"]]


@pytest.mark.parametrize("orient", ["split", "index", "columns"])
def test_index_that_names_the_rows_is_their_id(orient):
    frame = pandas.DataFrame(ROWS, index=["q7", "q9"])

    assert [row["id"] for row in read(frame.to_json(orient=orient))] == ["q7", "q9"]


def test_split_table_with_a_short_row_is_refused():
    with pytest.raises(DataError, match="row 2 has 1 cells"):
        read({"columns": ["a", "b"], "data": [[1, 2], [3]]})


@pytest.mark.parametrize(
    "document",
    [
        {"columns": ["inputs", "targets", "outputs"], "data": [["?", "7", "7"], ["?", "a", "b"]]},
        {"u": [{"answer": "7", "golden_answer": 7}], "v": [{"answer": "a", "golden_answer": "b"}]},
    ],
)
def test_other_tools_names_for_columns_need_no_flag(cli, document):
    read(document)

    result = cli("score", "a.json", "--rubric", "exact", "--json")

    assert json.loads(result.stdout)["metrics"]["exact"]["value"] == 0.5
