"""deepeval's pictures, tool calls and conversations."""

import json

import pytest

from judgekit.datasets import as_table, read_table, write_sheet

TOOL = {"name": "weather", "inputParameters": {"city": "Bergen"}, "output": "4"}
RUN = {"name": "a", "metricsData": [], "input": "Cold?", "actualOutput": "Yes."}
GOLDEN = {"input": "Cold?", "actual_output": "Yes.", "retrieval_context": None, "source_file": None}
TURNS = [
    {"role": "user", "content": "Cold?"},
    {"role": "assistant", "content": "Yes.", "tools_called": [TOOL], "retrieval_context": ["4 C"]},
]
CONVERSATION = {"scenario": "Weather", "turns": TURNS, "expected_outcome": "It is cold."}


def from_csv(*rows):
    write_sheet("set.csv", list(rows[0]), [list(row.values()) for row in rows])
    return read_table("set.csv")


@pytest.mark.parametrize(
    "table",
    [
        lambda: as_table([RUN | {"toolsCalled": [TOOL]}]),
        lambda: as_table([{"name": "a", "metricsData": [], "turns": TURNS}]),
        lambda: as_table([GOLDEN | {"tools_called": [TOOL]}]),
        lambda: from_csv(GOLDEN | {"tools_called": [TOOL]}),
        lambda: as_table([CONVERSATION]),
        lambda: from_csv(CONVERSATION),
    ],
)
def test_tool_call_stands_with_its_result_before_the_answer(table):
    (row,) = table()
    question, asking, result, answer = row.get("messages")
    (call,) = asking["tool_calls"]

    assert (question["content"], result["content"], answer["content"]) == ("Cold?", "4", "Yes.")
    assert (call["function"]["name"], call["id"]) == ("weather", result["tool_call_id"])
    assert json.loads(call["function"]["arguments"]) == {"city": "Bergen"}


def test_expected_tools_are_expected_calls():
    (row,) = as_table([RUN | {"expectedTools": [TOOL, {"name": "clock"}]}])

    assert row.get("expected_calls") == [
        {"name": "weather", "arguments": {"city": "Bergen"}},
        {"name": "clock"},
    ]


def test_conversations_are_graded_alone_and_beside_single_turns(cli, jsonl):
    conversation = CONVERSATION | {"expected_outcome": "Yes."}
    mixed = [
        RUN | {"expectedOutput": "Yes."},
        {"name": "b", "metricsData": [], "turns": TURNS, "expectedOutcome": "Yes."},
    ]

    for rows in ([conversation], mixed):
        result = cli("score", jsonl(rows), "--rubric", "exact", "--json")
        assert json.loads(result.stdout)["metrics"]["exact"]["value"] == 1


def test_pictures_take_the_place_of_their_placeholders():
    stored = {"ab": {"dataBase64": "AAAA", "mimeType": "image/png"}, "cd": {"url": "cat.png"}}
    question = "Is [DEEPEVAL:IMAGE:ab] like [DEEPEVAL:IMAGE:cd]?"

    (row,) = as_table([RUN | {"input": question, "imagesMapping": stored}])

    assert row.get("question") == "Is [image 1] like [image 2]?"
    assert row.get("images") == ["data:image/png;base64,AAAA", "cat.png"]


def test_row_whose_picture_was_not_saved_is_unscored():
    (row,) = as_table([GOLDEN | {"input": "What is [DEEPEVAL:IMAGE:0f3a]?"}])

    assert "did not save its picture" in row.error


def test_golden_with_no_output_is_not_an_empty_answer():
    unanswered = GOLDEN | {"actual_output": None}

    assert [row.error is None for row in from_csv(GOLDEN, unanswered)] == [True, False]
    assert "actual_output" not in from_csv(unanswered).columns


def test_table_in_a_passage_is_not_split_at_its_bars():
    passages = ["Prices:\n| a | b |\n|---|:--|\n| 1 | 2 |\nThat is all.", "Home | Shop", "Bye."]

    (row,) = from_csv(GOLDEN | {"retrieval_context": "|".join(passages)})

    assert row.get("retrieval_context") == passages


def test_metric_whose_name_is_not_text_is_still_a_column():
    assert as_table([RUN | {"metricsData": [{"name": 7, "score": 1}]}]).scores == ("7",)
