"""promptfoo's systems, and the failures that it records as zeros."""

import json

import pytest

from judgekit.datasets import as_table


def result(score=1, reason="Polite.", kind="llm-rubric", **changes):
    check = {"pass": bool(score), "score": score, "reason": reason, "assertion": {"type": kind}}
    return {
        "provider": {"id": "bot"},
        "prompt": {"raw": "Q?", "label": "{{q}}"},
        "vars": {"q": "Q?"},
        "response": {"output": "A"},
        "success": bool(score),
        "score": score,
        "gradingResult": {"reason": reason, "componentResults": [check]},
    } | changes


@pytest.mark.parametrize(
    ("row", "score"),
    [
        (result(0, "Could not extract JSON from llm-rubric response"), None),
        (result(0, "API error: 429 Too Many Requests", "factuality"), None),
        (result(0, "No output", "context-recall"), None),
        (result(0, "Python code execution failed: no module", "python"), None),
        (result(1, "API call error: timeout", "not-llm-rubric"), None),
        (result(0, "It reports an error and helps nobody."), 0),
        (result(0, "No output format was followed."), 0),
        (result(0, "API error messages are shown to the user."), 0),
    ],
)
def test_graders_failure_is_no_score_and_leaves_the_answer(row, score):
    table = as_table([row | {"namedScores": {"derived": 0}}])
    (found,) = table

    assert [found.get(name) for name in table.scores] == [score] * 4
    assert found.error is None


def test_calibration_leaves_out_the_graders_failure(cli, jsonl):
    rows = [result(human="pass"), result(human="pass"), result(0, "Rude.", human="fail")]
    rows.append(result(0, "Could not extract JSON from llm-rubric response", human="pass"))

    ran = cli("calibrate", jsonl(rows), "--judge-column", "score", "--human", "human", "--json")

    judge = json.loads(ran.stdout)["judges"]["score"]
    assert (judge["scored"], judge["failed"], judge["kappa"]["value"]) == (3, 1, 1)


def test_reply_that_was_cut_off_with_nothing_in_it_is_unscored():
    rows = [result(0, response={"output": "", "finishReason": end}) for end in ("length", "stop")]

    assert [row.error is None for row in as_table(rows)] == [False, True]


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (("terse", "kind"), ["bot / terse", "bot / kind"]),
        (("Be terse.\n{{q}}", "Be kind.\n{{q}}"), ["bot / prompt 1", "bot / prompt 2"]),
        (("{{q}}", "{{q}}"), ["bot / prompt 1", "bot / prompt 2"]),
    ],
)
def test_each_prompt_on_a_provider_is_a_system(labels, names):
    rows = [
        result(testIdx=test, promptIdx=index, prompt={"raw": "Q?", "label": label})
        for test in range(2)
        for index, label in enumerate(labels)
    ]

    assert [row.get("system") for row in as_table(rows)] == names * 2
