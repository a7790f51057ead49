"""In every benchmark, a failure is never a grade, and is laid at the right door."""

import json
import shutil
from pathlib import Path

import pytest

import judgekit
from judgekit.core.resources import bundled
from judgekit.core.types import Cause
from tests.support.memories import embedding_reply, text_embedder
from tests.support.provider import Choice, Status

JUDGED = ["mmrc", "convbench", "mem-gallery", "locomo"]
ASKING = ["notes", "universal-rag", "augustus", "generative-agents", "memgpt", "a-mem", "memoryos"]
LOCOMO = ["bench", "locomo", "--data=sample", "--judge=none", "--json"]


def unscored(result):
    report = result.to_dict()
    return report["system_failed"], report["judge_failed"]


@pytest.mark.parametrize("name", JUDGED)
@pytest.mark.parametrize(
    "reply",
    [Choice("", "length"), Choice("<think>Perhaps", "length"), "<think>Yes.</think>", Status(400)],
)
def test_a_reply_with_no_answer_is_the_systems_failure(provider, name, reply):
    judge = provider("Never asked.")
    model = provider(reply).model

    result = judgekit.bench(
        name, data="sample", model=model, judge=judge.model, limit=2, model_max_tokens=9
    )

    assert (unscored(result), judge.calls) == ((2, 0), [])
    assert all(
        result.metrics[each].value is None for each in result.metrics if "recall" not in each
    )
    rows = result.save("rows.jsonl").read_text(encoding="utf-8").splitlines()
    assert [json.loads(row)["judgekit"]["cause"] for row in rows] == [Cause.UPSTREAM] * 2


@pytest.mark.parametrize("name", JUDGED)
def test_an_unreadable_verdict_is_the_judges_failure(provider, name):
    judge = provider("Hard to say.").model

    result = judgekit.bench(name, data="sample", model=lambda _: "Yes.", judge=judge, limit=1)

    assert unscored(result) == (0, 1)


@pytest.mark.parametrize("name", [*JUDGED, "rng-pairs", "rng-maze"])
def test_the_judge_is_not_blamed_for_what_a_stopped_model_never_answered(cli, provider, name):
    flags = ["--data=sample", "--judge", provider("?").model] if name in JUDGED else []

    report = cli("bench", name, "--model", provider(Status(401)).model, *flags, "--json").json

    assert (report["system_failed"], report["judge_failed"]) == (report["n"], 0)


@pytest.mark.parametrize("memory", ASKING)
@pytest.mark.parametrize("reply", ["Sure!", "", Choice('{"a": ', "length"), Status(400), None])
def test_a_memory_whose_every_call_fails_stops_the_run(cli, provider, memory, reply):
    raising_function = "json:loads"  # It takes no list of messages.
    helper = raising_function if reply is None else provider(reply).model
    flags = ["--model", provider("Biscuit").model, "--memory", memory, "--memory-model", helper]
    if memory != "notes":
        flags += ["--embedder", provider(text_embedder).model]

    result = cli(*LOCOMO, *flags)

    assert (result.status, result.json["system_failed"]) == (3, 12)
    assert result.json["stopped"]


def test_a_note_that_outgrows_the_token_limit_leaves_its_conversation_unscored(cli, provider):
    writer = provider(['{"a": 1}'] * 8 + [Choice('{"a": ', "length")] * 3 + ['{"a": 2}'])
    flags = ["--memory=notes", "--memory-model", writer.model, "--scenario=conv-1"]

    report = cli(*LOCOMO, "--model", provider("Biscuit").model, *flags).json

    assert report["scored"] == 0
    assert "taking notes: the reply did not end" in next(iter(report["errors"]))


def test_mmrc_keeps_no_answer_from_a_memory_that_stopped_the_run(provider, jsonl):
    questions = [{"ability": "MR", "question": f"What {n}?", "answer": "Figs"} for n in range(14)]
    data = jsonl([{"turns": [{"user": "Figs.", "assistant": "Yes."}], "questions": questions}])
    options = {"memory": "memgpt", "embedder": provider(text_embedder).model}

    with pytest.warns(UserWarning, match="could not be used"):
        result = judgekit.bench(
            "mmrc", data=data, model=lambda _: "Figs", judge="lexical", **options
        )

    assert unscored(result) == (14, 0)


@pytest.mark.parametrize("vector", [[], [0, 0], [float("nan"), 1]])
def test_an_embedder_that_gives_nothing_is_not_searched(cli, provider, vector):
    embedder = provider(lambda call: embedding_reply([vector] * len(call.body["input"])))
    model = provider("Biscuit")

    result = cli(*LOCOMO, "--model", model.model, "--memory=dense", "--embedder", embedder.model)

    assert (result.status, result.json["system_failed"], model.calls) == (3, 12, [])


def test_a_captioner_that_says_nothing_leaves_its_scenario_unscored():
    data = shutil.copytree(bundled("benchmarks", "samples", "mem-gallery"), "gallery")
    file = Path(data, "data", "dialog", "Allotment.json")
    file.write_bytes(file.read_bytes().replace(b'"image_caption"', b'"unused"'))

    result = judgekit.bench(
        "mem-gallery", data=data, judge="none", model=pytest.fail, captioner=lambda _: " ", limit=2
    )

    assert result.to_dict()["errors"] == {"captioning: the reply was empty": 2}
