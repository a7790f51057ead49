"""Other tools' files are read with no flags. `tools/README.md` says how each was made."""

import copy
import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from judgekit import DataError
from judgekit.datasets import as_table, read_chat, read_table, split_chat, write_sheet
from judgekit.datasets.table import field_of

TOOLS = Path(__file__).with_name("tools")
FILES = sorted(path.name for path in TOOLS.iterdir() if path.suffix != ".md")
REPLY = {"model": "small", "choices": [{"message": {"role": "assistant", "content": "Oslo"}}]}


def cells(table, *columns):
    return [tuple(row.get(table.column(column)) for column in columns) for row in table]


def failed(table):
    return {row.get("id"): row.error for row in table if row.error}


def loaded(name):
    text = (TOOLS / name).read_text(encoding="utf-8")
    return json.loads(text) if name.endswith(".json") else [*map(json.loads, text.splitlines())]


def saved(document):
    Path("log.json").write_text(json.dumps(document))
    return read_table("log.json")


@pytest.mark.parametrize("name", FILES)
def test_file_is_recognised_and_no_two_columns_compete(name):
    table = read_table(TOOLS / name)

    fields = [field for field in map(field_of, table.columns) if field]
    ids = [row.get("id") for row in table if "id" in table.columns]
    assert table.format is not None
    assert (len(fields), len(ids)) == (len({*fields}), len({*ids}))
    assert {*table.scores} <= {*table.columns}
    assert all(row.values.keys() <= {*table.columns} for row in table)


def test_inspect_log():
    table = read_table(TOOLS / "inspect.json")

    assert table.scores == ("match", "style_short", "style_polite")
    assert cells(table, "id", "prediction", "reference", "match", "style_short") == [
        ("atlantis", None, "None", None, None),
        ("bergen", "It is 4 degrees.", "4 degrees", 1, 0.5),
        ("norway", "Oslo", ["Oslo", "Christiania"], 1, 1),
        ("peru", "Cusco", "Lima", 0, 1),
    ]
    assert cells(table, "question", "system", "metadata.region", "style_short_reason")[3] == (
        "What is the capital of Peru?",
        "openai-api/local/small",
        "America",
        "Counted the letters.",
    )
    assert [[m["role"] for m in row.get("messages")] for row in table][1::2] == [
        ["system", "user", "assistant", "tool", "assistant"],
        ["system", "user", "assistant", "user", "assistant"],
    ]
    assert [*failed(table)] == ["atlantis"]
    assert "The model is unwell" in failed(table)["atlantis"]


def test_inspect_archive_has_a_row_for_each_epoch():
    table, columns = read_table(TOOLS / "inspect.eval"), ("question", "prediction", "match")

    assert cells(table, "id", "group")[2:4] == [("bergen/1", "bergen"), ("bergen/2", "bergen")]
    assert cells(table, *columns)[::2] == cells(read_table(TOOLS / "inspect.json"), *columns)


def test_inspect_scorer_named_like_a_field_does_not_take_its_place():
    log = loaded("inspect.json")
    log["samples"][1]["scores"] = {"answer": {"value": "N"}}

    assert cells(saved(log), "prediction", "answer_score")[1] == ("It is 4 degrees.", 0)


def test_inspect_picture_is_taken_from_its_attachment():
    log = loaded("inspect.json")
    log["samples"][2]["attachments"] = {"ab": "data:image/png;base64,AAAA"}
    log["samples"][2]["messages"][1]["content"] = [{"type": "image", "image": "attachment://ab"}]

    assert cells(saved(log), "messages.1.content.0.image")[2] == ("data:image/png;base64,AAAA",)
    del log["samples"][1]  # With no tool calls left in the log, each question stands apart.
    assert cells(saved(log), "images")[1] == (["data:image/png;base64,AAAA"],)


def test_inspect_log_that_is_unfinished_empty_or_damaged(caplog):
    saved(loaded("inspect.json") | {"status": "cancelled"})
    Path("cut.eval").write_bytes((TOOLS / "inspect.eval").read_bytes()[:5000])

    assert "'cancelled', so samples may be missing" in caplog.text
    with pytest.raises(DataError, match="no samples"):
        saved(loaded("inspect.json") | {"samples": None})
    with pytest.raises(DataError, match="cannot be read as an Inspect log"):
        read_table("cut.eval")


@pytest.mark.parametrize("name", ["promptfoo.json", "promptfoo.jsonl"])
def test_promptfoo_failed_call_is_an_error_and_failed_assertion_is_not(name):
    table = read_table(TOOLS / name)

    assert table.scores == ("score", "success", "correct", "javascript")
    assert cells(table, "id", "prediction", "reference", "score", "system")[1::2] == [
        ("0/1", "Oslo", "Oslo", 1, "large"),
        ("1/1", "Cusco", "Lima", 0, "large"),
        ("2/1", None, "None", None, "large"),
    ]
    assert [*failed(table)] == ["2/0", "2/1"]
    assert len({*cells(table, "group")}) == len({*cells(table, "vars.question")}) == 3


def test_promptfoo_judge_that_failed_gave_no_score():
    rows = loaded("promptfoo.jsonl")
    rows[2]["gradingResult"]["componentResults"][0]["metadata"] = {"graderError": True}

    assert cells(as_table(rows), "prediction", "score", "correct")[2] == ("Cusco", None, None)


def test_lm_eval_has_a_row_for_each_filter():
    table = read_table(TOOLS / "lm-eval-filters.jsonl")

    assert cells(table, "id", "group", "prediction", "resps.0.0", "exact_match")[::2] == [
        ("0/strict", 0, "[invalid]", "12", 0),
        ("0/flexible", 0, "12", "12", 1),
    ]
    assert cells(table, "question", "doc.level")[0] == ("Q: What is 5 + 7?\nA:", "easy")
    assert cells(table, "system")[::2] == [("strict",), ("flexible",)]


def test_lm_eval_multiple_choice_answers_with_the_likeliest_option():
    table = read_table(TOOLS / "lm-eval-choice.jsonl")

    assert cells(table, "prediction", "reference", "acc") == [("11", "12", 0), ("8", "7", 0)]


def test_order_of_keys_does_not_change_lm_evals_answers():
    text = (TOOLS / "lm-eval-choice.jsonl").read_text(encoding="utf-8")
    rows = [
        json.loads(line, object_pairs_hook=lambda pairs: dict(reversed(pairs)))
        for line in text.splitlines()
    ]

    assert cells(as_table(rows), "prediction", "reference") == [("11", "12"), ("8", "7")]


def test_tools_own_names_and_paths_still_lead_to_the_answer():
    harness = as_table([{"target": "12", "filtered_resps": ["12"]}])
    batch = read_table(TOOLS / "openai-batch.jsonl")

    assert cells(harness, "filtered_resps", "filtered_resps.0", "target") == [("12",) * 3]
    assert cells(batch, "response", "response.body.choices.0.message.content")[1] == ("Oslo",) * 2


@pytest.mark.parametrize("name", ["ragas.csv", "ragas.jsonl"])
def test_ragas_results_keep_their_columns(name):
    table = read_table(TOOLS / name)

    assert table.columns == tuple(loaded("ragas.jsonl")[0])
    assert table.scores == ("exact_match", "non_llm_context_recall")


def test_peoples_labels_in_a_ragas_file_are_not_its_scores():
    rows = [row | {"human": 1, "human_faithfulness": 1} for row in loaded("ragas.jsonl")]

    assert as_table(rows).scores == ("exact_match", "non_llm_context_recall")


@pytest.mark.parametrize("name", ["ragas-chat.jsonl", "deepeval-chat.json"])
def test_conversation_becomes_messages(name):
    (row,) = read_table(TOOLS / name)

    chat = split_chat(read_chat(row.get("messages"), None))

    assert chat.question.text == "What is the weather in Bergen?"
    assert chat.answer.text.startswith("It is 4 degrees.")


def test_deepeval_metric_that_failed_leaves_the_answer_to_be_graded():
    table = read_table(TOOLS / "deepeval-run.json")

    assert cells(table, "prediction", "system", "Exact Match", "Brief", "Brief_reason") == [
        ("Oslo", "small", 1, 0.75, "Short enough."),
        ("Cusco", "small", 0, None, "RuntimeError: The judge is unwell."),
    ]
    assert failed(table) == {}


@pytest.mark.parametrize(
    "name", ["deepeval-dataset.csv", "deepeval-dataset.json", "deepeval-run.json"]
)
def test_deepeval_passages_are_a_list(name):
    table = read_table(TOOLS / name)
    column = "passages" if "run" in name else "retrieval_context"

    assert cells(table, column)[0] == (["Oslo is Norway's capital.", "Bergen is wet."],)


def test_openai_batch_files():
    table = read_table(TOOLS / "openai-batch.jsonl")

    assert cells(table, "id", "prediction")[1:] == [
        ("norway", "Oslo"),
        ("lock", "I cannot help with that."),
    ]
    assert failed(table) == {"atlantis": "status 500: The server had an error."}
    assert [*failed(read_table(TOOLS / "openai-batch-errors.jsonl"))] == ["peru", "chile"]


def test_columns_that_the_user_joined_to_a_batch_file_keep_their_names():
    rows = [row | {"gold": "Oslo"} for row in loaded("openai-batch.jsonl")]

    assert "gold" in as_table(rows).columns


@pytest.mark.parametrize(
    "reply",
    [
        REPLY,
        {"model": "small", "completion": "Oslo"},
        {"object": "text_completion", "model": "small", "choices": [{"text": "Oslo"}]},
        {
            "type": "message",
            "role": "assistant",
            "model": "small",
            "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Oslo"}],
        },
        {
            "object": "response",
            "model": "small",
            "output": [
                {"type": "reasoning", "summary": []},
                {"type": "message", "role": "assistant", "content": [{"text": "Oslo"}]},
            ],
        },
    ],
)
def test_logged_reply_is_read_for_its_text(reply):
    rows = [(1, "Lima", {"error": {"message": "Overloaded"}}), (2, "Oslo", reply), (3, "x", "x")]
    write_sheet("log.csv", ["id", "target", "output"], rows)

    table = read_table("log.csv")

    assert cells(table, "target", "prediction", "system") == [
        ("Lima", None, None),
        ("Oslo", "Oslo", "small"),
        ("x", "x", None),
    ]
    assert failed(table) == {"1": "Overloaded"}


@pytest.mark.parametrize(
    "blocked",
    [
        {"candidates": [{"finishReason": "SAFETY", "index": 0}]},
        {"candidates": [{"content": None, "finish_reason": "RECITATION"}]},
        {"promptFeedback": {"blockReason": "OTHER"}},
    ],
)
def test_reply_that_gemini_blocked_is_a_failure(blocked):
    table = as_table([{"id": 1, "response": REPLY}, {"id": 2, "response": blocked}])

    assert cells(table, "prediction") == [("Oslo",), (None,)]
    assert [*failed(table)] == [2]


@pytest.mark.parametrize(
    "row",
    [
        {"output": {"question": "Capital?", "choices": ["Oslo", "Lima"]}},
        {"response": {"error": "not found"}},
        {"custom_id": "a", "response": "Oslo"},
        {"input": "Capital?", "target": "Oslo", "output": "Oslo", "epoch": 3},
        {"response": REPLY, "judgekit": {"format": 1}},
    ],
)
def test_structured_output_and_results_files_are_left_as_they_are(row):
    table = as_table([row])

    assert (table.format, [row.values for row in table]) == (None, [row])


@seed(3)
@settings(max_examples=300, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from([name for name in FILES if ".json" in name]), st.data())
def test_damaged_log_is_read_or_refused_without_a_traceback(name, data):
    document = parent = loaded(name)
    for _ in range(data.draw(st.integers(1, 7))):
        holder = parent
        key = data.draw(st.sampled_from([*holder] if type(holder) is dict else range(len(holder))))
        if not isinstance(parent := holder[key], dict | list) or not parent:
            break
    holder[key] = copy.deepcopy(data.draw(st.sampled_from([None, 1, "x", [], {}, [1], {"a": []}])))

    with suppress(DataError):
        list(saved(document))
