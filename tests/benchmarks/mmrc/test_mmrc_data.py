import base64
import json

import pytest

import judgekit
from judgekit.core.errors import DataError, UsageError

QUESTION = {"id": "q", "ability": "MR", "question": "Which fruit?", "answer": "Figs"}
TURNS = [{"user": "I like figs.", "assistant": "Noted."}]
PLAIN = {"id": "c", "turns": TURNS, "questions": [QUESTION]}
FOREIGN = {
    "uid": 7,
    "dialog": [{"from": "human", "value": "I like figs."}, {"from": "gpt", "value": "Noted."}],
    "qa": [{"q": "Which fruit?", "gold": "Figs", "meta": {"type": "recall"}}],
}
MAPPING = "id=uid turns=dialog role=from content=value questions=qa question=q answer=gold"
MAPPING = [*MAPPING.split(), "ability=meta.type", "MR=recall"]
CHAT = [
    {"role": "user", "content": "I like figs."},
    {"role": "assistant", "content": "Noted."},
    {"role": "user", "content": "Which fruit?"},
]


@pytest.fixture
def asked():
    """Runs the data, and returns what the model was sent."""

    def run(data, **options):
        chats = []

        def model(messages):
            chats.append(messages)
            return "Figs"

        judgekit.bench("mmrc", data=data, model=model, judge="lexical", **options)
        return chats

    return run


@pytest.mark.parametrize(
    ("row", "column"),
    [
        (PLAIN, []),
        ({"Messages": CHAT[:2], "Questions": [QUESTION | {"ability": "memory retrieval"}]}, []),
        ({"history": TURNS, **QUESTION}, []),
        (FOREIGN, MAPPING),
    ],
)
def test_layouts_that_mean_the_same(asked, jsonl, tmp_path, row, column):
    (tmp_path / "one.json").write_text(json.dumps(row, indent=2))
    (tmp_path / "list.json").write_text(json.dumps([row], indent=2))
    (tmp_path / "by-id.json").write_text(json.dumps({"c": row}))
    (tmp_path / "wrapped.json").write_text(json.dumps({"data": [row]}))

    for file in (jsonl([row]), "one.json", "list.json", "by-id.json", "wrapped.json"):
        assert asked(file, column=column) == [CHAT]


def test_rows_that_repeat_a_history_are_one_conversation(jsonl, exported):
    rows = [{"history": TURNS, **QUESTION, "id": n} for n in ("a", "b")]
    rows.append({"history": TURNS * 2, **QUESTION})

    result = judgekit.bench("mmrc", data=jsonl(rows), model=lambda _: "Figs", judge="lexical")

    assert {k: row["group"] for k, row in exported(result).items()} == {
        "1/a": "1",
        "1/b": "1",
        "3/q": "3",
    }


def test_choices_are_put_to_the_model(asked, jsonl):
    question = QUESTION | {"options": ["A. Plums", "B. Figs"], "answer": "B"}

    chats = asked(jsonl([PLAIN | {"questions": [question]}]))

    assert chats[0][-1]["content"] == "Which fruit?\nA. Plums\nB. Figs"


def test_pictures_go_in_user_messages_and_sides_alternate(asked, jsonl, sample):
    boat = (sample / "images/boat.png").read_bytes()
    url = f"data:image/png;base64,{base64.b64encode(boat).decode()}"
    messages = [
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]},
        {"role": "assistant", "content": "And this.", "images": ["sample/images/tent.png"]},
        {"role": "user", "content": "Thanks."},
    ]

    (chat,) = asked(jsonl([PLAIN | {"turns": messages}]))

    assert [part["type"] for part in chat[0]["content"]] == ["text", "image_url"] * 2
    assert [message["content"] for message in chat[1:]] == ["And this.", "Thanks.\nWhich fruit?"]


def test_optional_fields_under_unknown_keys_are_not_dropped_in_silence(echo_run, conversation):
    row = conversation("c", ("IM", "5")) | {
        "turns": [{"user": "See.", "bot": "Yes.", "pic": "a.png"}]
    }

    pictures, replies = echo_run([row]).to_dict()["notes"]

    assert "--column images=KEY" in pictures and "--column assistant=KEY" in replies


def with_question(**changes):
    return [PLAIN | {"questions": [QUESTION | changes]}]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([FOREIGN], "line 1: .* keys are 'uid', 'dialog', 'qa'.*columns=.\"questions\": KEY"),
        ([PLAIN | {"turns": FOREIGN["dialog"]}], "turn 1: .* keys 'from', 'value'"),
        ([PLAIN | {"turns": ["Hello"]}], "turn 1: 'Hello' should be an object"),
        ([PLAIN | {"turns": "Hello"}], "should be a list"),
        ([PLAIN | {"turns": []}], "no message from the user"),
        ([PLAIN | {"format": 2}], "format 2"),
        ([PLAIN, PLAIN], "line 2: the question 'c/q' is also in .*line 1"),
        ([PLAIN | {"questions": []}], "nothing to run"),
        (with_question(ability="recall"), "question 1: 'recall' is not one of the abilities"),
        (with_question(answer=" "), "answer is blank"),
        (with_question(update_count=-1), "update_count is -1"),
        (with_question(image_ids=[3]), "image_ids name '3'"),
    ],
)
def test_bad_data_is_refused_with_its_place(asked, jsonl, rows, message):
    with pytest.raises(DataError, match=message):
        asked(jsonl(rows))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column": "turn=dialog"}, "Did you mean 'turns'"),
        ({"column": "dialog"}, "FIELD=KEY"),
        ({"column": "items=things"}, "no key 'things'"),
        ({"ability": "XY"}, "not an ability"),
        ({"note_model": "gpt-4o"}, "no effect without notes="),
    ],
)
def test_bad_options_are_refused(asked, options, message):
    with pytest.raises(UsageError, match=message):
        asked("sample", **options)


def test_a_preview_needs_no_model_and_shows_the_way_to_a_mapping(cli, jsonl):
    command = ["bench", "mmrc", "--data", jsonl([FOREIGN]), "--preview"]

    unmapped = cli(*command)
    mapped = cli(*command, *(f"--column={pair}" for pair in MAPPING))

    assert unmapped.status == 2 and "qa[].meta.type" in unmapped.stdout
    assert mapped.status == 0 and "1 conversation" in mapped.stdout and "7/1" in mapped.stdout


def test_missing_pictures_are_counted_before_any_call(provider, cli, sample):
    (sample / "images/boat.png").unlink()
    (sample / "images/red-house.png").write_text("not a picture")
    model = provider("Plums.")
    command = ["bench", "mmrc", "--data", sample, "--model", model.model, "--judge", "lexical"]

    refused = cli(*command)
    assert (refused.status, model.calls) == (2, [])
    assert "2 pictures in 1 conversation" in refused.stderr
    skipped = cli(*command, "--skip-missing-images", "--json")

    assert (skipped.status, skipped.json["n"]) == (0, 14)
    assert "Partial: 14 of the data's 19" in skipped.json["notes"][0]


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_no_picture_outside_the_folder_is_read(asked, sample, tmp_path, way):
    outside = (sample / "images/boat.png").rename(tmp_path / "private.png")
    (sample / "link.png").symlink_to(outside)
    path = {"relative": "../private.png", "absolute": str(outside), "link": "link.png"}[way]
    file = sample / "conversations.jsonl"
    file.write_text(file.read_text().replace("images/boat.png", path))

    with pytest.raises(DataError, match="outside the data folder"):
        asked(sample, skip_missing_images=True)


def test_predictions_need_no_pictures_and_a_gap_is_not_a_zero(jsonl, sample):
    (sample / "images/boat.png").unlink()
    rows = [
        {"conversation_id": "market", "question_id": "q2", "response": "Plums"},
        {"conversation_id": "move", "question_id": "q3", "response": ""},
        {"conversation_id": "hike", "question_id": "q2", "response": None},
        {"conversation_id": "other", "question_id": "q1", "response": "Figs"},
    ]

    result = judgekit.bench("mmrc", data=sample, predictions=jsonl(rows), judge="lexical")

    assert (result.n, result.failed) == (19, 17)
    assert (result.metrics["IU"].value, result.metrics["MR"].value) == (5, 0)
    assert "'other/q1'" in result.to_dict()["notes"][0]


@pytest.mark.parametrize("ids", [["c1/q0", "c1/q1"], ["c0/q1", "c1/q1"], ["c0/q0", "c1/q1"]])
def test_predictions_whose_ids_are_off_by_one_are_refused(jsonl, ids):
    question = {"ability": "MR", "question": "What?", "answer": "Figs"}
    chat = {
        "turns": [{"user": "Figs.", "assistant": "Yes."}],
        "questions": [question | {"id": "q1"}, question | {"id": "q2"}],
    }
    data = jsonl([chat | {"id": "c1"}, chat | {"id": "c2"}])
    predictions = jsonl([{"id": name, "prediction": "Figs"} for name in ids], "answers.jsonl")

    with pytest.raises(DataError, match="out of step"):
        judgekit.bench("mmrc", data=data, predictions=predictions, judge="lexical")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"id": "q1", "prediction": "x"}], "several conversations"),
        ([{"id": "move/q1", "prediction": "x"}] * 2, "second answer"),
        ([{"id": "nothing", "prediction": "x"}], "No id in"),
        ([{"prediction": "x"}], "needs the columns"),
    ],
)
def test_bad_predictions_are_refused(jsonl, rows, message):
    with pytest.raises(DataError, match=message):
        judgekit.bench("mmrc", data="sample", predictions=jsonl(rows), judge="lexical")
