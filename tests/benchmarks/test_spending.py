"""A run's estimate, and the consent that rests on it."""

from pathlib import Path

import pytest

import judgekit
from judgekit import UsageError
from tests.support.memories import stand_in, text_embedder

LOCOMO = ["bench", "locomo", "--data=sample", "--judge=none", "--json"]


def test_a_run_that_is_refused_for_its_cost_leaves_nothing_behind(cli, provider):
    model = provider("Biscuit")

    result = cli(*LOCOMO, "--model", model.model, "--price=9000,9000")

    assert (result.status, model.calls) == (2, [])
    assert "--max-cost" in result.stderr
    assert not Path("runs").exists()


def test_one_dear_conversation_among_many_is_in_the_estimate(provider, jsonl):
    question = {"ability": "MR", "question": "What?", "answer": "Figs"}
    texts = ["Figs."] * 24
    texts[1] = "Figs and plums. " * 8000
    rows = [
        {"turns": [{"user": text, "assistant": "Yes."}], "questions": [question]} for text in texts
    ]
    model = provider("Figs")

    with pytest.raises(UsageError, match=r"24 calls.*Nothing was sent"):
        judgekit.bench(
            "mmrc", data=jsonl(rows), model=model.model, judge="lexical", prices={"*": (1000, 0)}
        )

    assert not model.calls


def test_the_estimate_of_notes_grows_with_the_note(cli, provider):
    model = provider("{}").model

    estimate = cli(*LOCOMO, "--model", model, "--memory=notes", "--price=0,1", "--dry-run").json

    assert estimate["output_tokens"] > 1.5 * 150 * estimate["calls"]
    assert estimate["cost"] == pytest.approx(estimate["output_tokens"] / 1e6)


@pytest.mark.parametrize("memory", ["a-mem", "memoryos", "augustus", "memgpt"])
def test_the_estimate_holds_what_a_memorys_model_will_write(cli, provider, memory):
    model = provider(lambda call: stand_in(call.messages))
    command = [*LOCOMO, "--model", model.model, "--memory", memory, "--top-k=2"]
    command += ["--embedder", provider(text_embedder).model]

    estimate = cli(*command, "--dry-run").json
    assert cli(*command).status == 0

    assert estimate["input_tokens"] >= sum(len(call.text) for call in model.calls) / 4
