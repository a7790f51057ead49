import asyncio
import json
import re
import sqlite3
from pathlib import Path

import pytest

from judgekit import Round, UsageError
from tests.support.provider import Choice, Status

FIRST = {"scenario": "Allotment", "subtask": "FR"}  # What kind of soil? The clue is D1:2.


def items(call):
    return re.findall(r"<memory_\d+>\n(.*?)\n</memory_\d+>", call.text, re.DOTALL)


def test_full_context_shows_every_round_in_order_and_ranks_none(bench, provider):
    model = provider("Clay.")

    metrics = bench(model=model.model, **FIRST).metrics

    shown = items(model.calls[0])
    assert len(shown) == 12 and "plot 17" in shown[0] and "garlic" in shown[-1]
    assert shown[1].startswith("2025-04-06\nuser (Wanjiru): The soil is heavy clay.\nassistant: ")
    assert (metrics["recall"].value, metrics["context_recall"].value) == (None, 1)


def test_fifo_recalls_the_newest_first(bench, rows):
    result = bench(model=lambda _: "?", memory="fifo", top_k=3, **FIRST)

    assert rows(result)["Allotment/0"]["retrieved_ids"] == ["D3:4", "D3:3", "D3:2"]
    assert result.metrics["recall"].value == 0


def test_bm25_matches_stems_and_the_questions_caption(bench, edit, rows):
    def change(rounds, questions):
        questions[0].update(question='slug NOT "lettuce* (OR')
        questions[1].update(question="???")
        questions[2].update(question="This?", image_caption="Purple.")

    edit(change)

    found = rows(bench(model=lambda _: "?", memory="bm25", top_k=1, limit=3))

    assert [row["retrieved_ids"] for row in found.values()] == [["D2:2"], [], ["D2:1"]]


def embeddings(call):
    def vector(text):  # Long vectors point the wrong way, so only a cosine finds the clay.
        return [1, 0] if "heavy clay" in text or "kind of soil" in text else [9, 9]

    data = [{"index": n, "embedding": vector(text)} for n, text in enumerate(call.body["input"])]
    return Choice(body={"object": "list", "data": data})


def test_dense_ranks_by_cosine_with_any_embedding_model(bench, provider, rows):
    embedder = provider(embeddings)

    result = bench(model=lambda _: "?", memory="dense", embedder=embedder.model, top_k=1, **FIRST)

    assert rows(result)["Allotment/0"]["retrieved_ids"] == ["D1:2"]
    assert [len(call.body["input"]) for call in embedder.calls] == [12, 1]
    assert result.usage.calls == 3


@pytest.mark.model
def test_minilm_finds_a_round_that_shares_no_word_with_the_question(bench, edit, rows):
    edit(lambda rounds, questions: questions[0].update(question="Snails destroying salad?"))

    result = bench(model=lambda _: "?", memory="dense", top_k=1, **FIRST)

    assert rows(result)["Allotment/0"]["retrieved_ids"] == ["D2:2"]


def test_notes_are_taken_round_by_round_and_are_all_that_is_shown(bench, provider):
    writer = provider(
        lambda call: "oops" if "Slugs" in call.text else json.dumps({"seen": len(writer.calls)})
    )
    model = provider("Clay.")

    result = bench(model=model.model, memory="notes", note_model=writer.model, **FIRST)

    assert len(writer.calls) == 12 and not any("kind of soil" in c.text for c in writer.calls)
    assert list(map(json.loads, items(model.calls[0]))) == [{"seen": 12}]
    assert result.usage.calls == 13 and "no valid note for 1 round" in repr(result)
    assert result.metrics["recall"].value is result.metrics["context_recall"].value is None


def test_the_note_taker_gets_the_pixels_and_no_cap_on_its_length(bench, provider):
    model = provider({"Bring the note": '{"a": 1}', "": "Clay."})

    bench(model=model.model, memory="notes", images="pixels", model_max_tokens=5, **FIRST)

    *notes, answer = model.calls
    assert sum(len(call.images) for call in notes) == 3 and not answer.images
    assert [call.body["max_tokens"] == 5 for call in model.calls] == [False] * 12 + [True]


def test_a_note_that_never_came_leaves_its_scenario_unscored(bench, provider):
    model = provider({"Slugs": Status(400), "Bring the note": "{}", "": "Clay."})

    result = bench(model=model.model, memory="notes", subtask="FR")

    assert (result.n, result.failed) == (3, 1)
    assert "taking notes" in next(iter(result.to_dict()["errors"]))


@pytest.mark.parametrize(
    ("memory", "kept", "lost"), [("full", "garlic", "plot 17"), ("bm25", "heavy clay", "garlic")]
)
def test_a_budget_drops_the_oldest_or_the_lowest_ranked(bench, provider, memory, kept, lost):
    model = provider("Clay.")

    result = bench(model=model.model, memory=memory, context_tokens=100, **FIRST)

    shown = "".join(items(model.calls[0]))
    assert kept in shown and lost not in shown and len(shown) <= 400
    assert result.metrics["context_recall"].value == (memory == "bm25")
    assert "budget of 100 tokens" in repr(result)


class InSqlite:
    """A connection refuses any thread but its own."""

    def __init__(self):
        self.db = sqlite3.connect(":memory:")
        self.db.execute("CREATE TABLE rounds (id, text)")

    def store(self, round):
        self.db.execute("INSERT INTO rounds VALUES (?, ?)", (round.id, round.text))

    def recall(self, question, k, image):
        for (found,) in self.db.execute("SELECT id FROM rounds WHERE text LIKE '%clay%'"):
            yield found
        self.db.close()


def test_a_sync_memory_may_return_ids(bench, rows):
    result = bench(model=lambda _: "?", memory=InSqlite, subtask="FR")

    assert [row["retrieved_ids"] for row in rows(result).values()] == [["D1:2"], ["D3:4"], []]
    assert result.metrics["recall"].value == 1 / 3


def test_an_async_memory_gets_every_round_and_then_one_question_at_a_time(bench, provider):
    log, model = [], provider("?")

    class Watched:
        async def store(self, round):
            log.append(round)

        async def recall(self, question, k, image):
            log.append((question, k, image))
            await asyncio.sleep(0.001)
            log.append("done")
            return ["A summary of mine.", log[4]]

    bench(model=model.model, memory=Watched, images="pixels", limit=3, top_k=4)

    assert all(isinstance(each, Round) for each in log[:12]) and log[13::2] == ["done"] * 3
    assert (log[4].id, log[4].image_id, log[4].image.read()[:2]) == (
        "D2:1",
        "D2:IMG_001",
        b"\xff\xd8",
    )
    question, k, image = log[16]
    assert question.endswith("a green stem.") and k == 4 and image.read().startswith(b"\x89PNG")
    assert items(model.calls[0])[0] == "A summary of mine." and model.calls[0].images


@pytest.mark.parametrize(
    ("store", "recall", "failed", "cause"),
    [
        (lambda self, r: r.name == "Ines" and 1 / 0, lambda *_: [], 9, "store raised ZeroDiv"),
        (lambda *_: None, lambda self, q, k, i: next(iter([])) if "soil" in q else [], 1, "StopIt"),
        (lambda *_: None, lambda *_: None, 27, "returned None, not a list"),
        (lambda *_: None, lambda *_: [{"id": "D1:1"}], 27, "not a list of rounds"),
    ],
)
def test_a_memory_that_fails_costs_only_the_questions_that_rest_on_it(
    bench, store, recall, failed, cause
):
    result = bench(model=lambda _: "?", memory=type("Own", (), {"store": store, "recall": recall}))

    assert result.failed == failed and cause in next(iter(result.to_dict()["errors"]))
    assert (result.metrics["f1_upstream"].value is None) == (failed == 27)


@pytest.mark.parametrize(
    ("memory", "message"),
    [
        (object(), "takes a class"),
        (dict, "no method store"),
        (lambda size: None, "needs arguments"),
        (type("Old", (InSqlite,), {"recall": lambda self, question: []}), r"recall\(question, k"),
        ("nowhere_at_all:Memory", "Loading nowhere_at_all"),
    ],
)
def test_what_cannot_be_a_memory_is_refused(bench, memory, message):
    with pytest.raises(UsageError, match=message):
        bench(model=pytest.fail, memory=memory)


def test_a_memory_named_on_the_command_line_is_not_called_in_a_dry_run(cli, provider):
    Path("own_gallery_memory.py").write_text(
        "class Blank:\n"
        "    def __init__(self): open('made', 'w').close()\n"
        "    def store(self, round): pass\n"
        "    def recall(self, question, k, image): return []\n"
    )
    model = provider("?")
    command = ["bench", "mem-gallery", "--data=sample", "--judge=none", "--json", "--limit=2"]
    command += ["--model", model.model, "--memory", "own_gallery_memory.py:Blank"]

    assert cli(*command, "--dry-run").json["calls"] == 2
    assert not Path("made").exists() and not model.calls
    assert cli(*command).json["scored"] == 2
    assert Path("made").exists() and "Nothing was recalled" in model.calls[0].text


@pytest.mark.parametrize("memory", ["notes", lambda: InSqlite()])
def test_a_run_is_graded_again_without_the_code_that_made_it(bench, cli, memory):
    notes = {"memory_model": lambda _: "{}"} if memory == "notes" else {}
    bench(model=lambda _: "Heavy clay.", memory=memory, run="run", **notes, **FIRST)

    graded = cli("bench", "mem-gallery", "--run=run", "--judge=lexical", "--json")

    assert graded.json["metrics"]["judge"]["value"] == 1
