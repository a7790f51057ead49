import json

import pytest

import judgekit
from judgekit import UsageError
from tests.support.memories import joint_embedder, stand_in

TURNS = [
    {"role": "system", "content": "Be brief."},
    {"user": "I like figs.", "assistant": "Noted."},
    {"user": "My boat is red.", "assistant": "Fine."},
    {"user": "I prefer plums to figs now.", "assistant": "Plums, then."},
]
QUESTION = {"ability": "IU", "question": "Figs or plums?", "answer": "Plums"}


def run(model, data="sample", **options):
    return judgekit.bench("mmrc", data=data, model=model, judge="lexical", **options)


@pytest.fixture
def chat(jsonl):
    return jsonl([{"turns": TURNS, "questions": [QUESTION]}])


def test_the_model_sees_the_recalled_turns_alone_in_their_own_order(provider, chat):
    model = provider("Plums.")

    result = run(model.model, chat, memory="bm25")

    said = [message["content"] for message in model.calls[0].messages]
    assert said[:3] == ["Be brief.", "I like figs.", "Noted."] and "boat" not in "".join(said)
    row = json.loads(result.save("out.jsonl").read_text())
    assert row["recalled_turns"] == [3, 1] and "Memory: bm25" in repr(result)


def test_the_users_own_memory_may_return_ids_and_texts(provider, chat):
    model, stored = provider("Plums."), []

    class Own:
        def store(self, round):
            stored.append(round.text)

        def recall(self, question, k, image):
            return ["2", f"MINE {k}"]

    run(model.model, chat, memory=Own, top_k=3)

    assert stored[0] == "user: I like figs.\nassistant: Noted." and len(stored) == 3
    _, *recalled, question = (message["content"] for message in model.calls[0].messages)
    assert recalled == ["My boat is red.", "Fine."] and "MINE 3" in question


def test_note_taking_is_the_memory_called_notes(provider):
    model = provider({"Bring the note": '{"likes": "figs"}', "": "Plums."})

    flagged, named = run(model.model, notes="on"), run(model.model, memory="notes")

    assert named.usage.calls == 0 and named.metrics == flagged.metrics
    assert flagged.to_dict()["spent"]["answering"]["calls"] == 19


@pytest.mark.parametrize(
    "memory",
    [
        "murag",
        "universal-rag",
        "ngm",
        "augustus",
        "generative-agents",
        "memgpt",
        "a-mem",
        "memoryos",
    ],
)
def test_every_built_in_memory_answers_the_sample(provider, memory):
    model, embedder = provider(lambda call: stand_in(call.messages)), provider(joint_embedder)

    result = run(model.model, memory=memory, embedder=embedder.model, top_k=2)

    assert (result.n, result.failed, result.to_dict()["note_failures"]) == (19, 0, 0)
    assert result.usage.calls == len(model.calls) + len(embedder.calls)


def test_a_memory_that_fails_leaves_its_questions_unscored(chat):
    broken = type("Own", (), {"store": lambda *_: None, "recall": lambda *_: 1 / 0})

    assert run(pytest.fail, chat, memory=broken).failed == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [({"notes": "both"}, "a memory of its own"), ({"top_k": "2,3"}, "one top_k")],
)
def test_what_cannot_go_with_a_memory_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        run(pytest.fail, memory="bm25", **options)


def test_runs_side_by_side_show_which_memory_each_had(cli):
    for folder, memory in (("one", "full"), ("two", "bm25")):
        run(lambda _: "Plums.", memory=memory, run=folder)

    shown = cli("report", "one", "two").stdout

    assert "Settings that differ" in shown and '"bm25"' in shown
