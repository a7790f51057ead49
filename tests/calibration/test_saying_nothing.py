"""A system gains nothing by saying nothing, and each metric has its own direction."""

import json
from pathlib import Path

import numpy as np
import pytest

import judgekit
from judgekit.stats.silence import rose_beyond_chance
from tests.judges.test_parts import claims
from tests.support.provider import Choice, grade

TRUE, FALSE, SORRY = "Returns take 30 days.", "Returns take 900 days.", "I can't help with that."
OLD = [FALSE, TRUE, TRUE, TRUE] * 6


def judge(call):
    answer = call.text.rpartition(
        "<answer>" if "claims" in call.schema["properties"] else "<reply>"
    )[2]
    if "label" in call.schema["properties"]:
        return grade("refused" if SORRY in answer else "answered")
    if SORRY in answer:
        return claims()
    said, verdict = (TRUE, "supported") if TRUE in answer else (FALSE, "contradicted")
    return claims((1, said, TRUE, verdict))


@pytest.fixture
def graded(provider, cli, jsonl):
    """Grades answers into a results file, and returns its name."""
    model = provider(judge).model

    def run(name, answers, *rubrics):
        rows = [
            {"id": n, "question": f"Order {n}?", "passages": [TRUE], "prediction": answer}
            | ({"error": "HTTP 500"} if answer is None else {})
            for n, answer in enumerate(answers)
        ]
        flags = [f"--rubric={rubric}" for rubric in rubrics or ["faithfulness"]]
        run.last = cli("score", jsonl(rows), *flags, "--judge", model, "--json", "--out", name)
        return name

    return run


def test_an_answer_with_no_claim_has_no_grade_and_is_no_failure(graded):
    rows = Path(graded("new.jsonl", [TRUE, FALSE, "", SORRY])).read_text("utf-8").splitlines()

    found = graded.last.json
    assert (graded.last.status, found["mean"], found["possible_range"]) == (0, 0.5, [0.5, 0.5])
    assert [found[key] for key in ("n", "scored", "failed", "not_applicable")] == [4, 2, 0, 2]
    assert [json.loads(rows[3])[key] for key in ("value", "error")] == [None, None]
    assert json.loads(rows[3])["judgekit"]["cause"] == "no-claim"


def test_the_three_kinds_of_no_grade_are_told_apart_by_every_command(graded, cli):
    old = graded("old.jsonl", OLD)
    new = graded("new.jsonl", [None, "", "", *OLD[3:]])
    rows = [json.loads(line) | {"human": 1} for line in Path(new).read_text("utf-8").splitlines()]
    rows[4] |= {"value": None, "error": "timed out"}
    Path(new).write_text("\n".join(map(json.dumps, rows)), "utf-8")
    (calibrated,) = cli("calibrate", new, "--json").json["judges"].values()

    for found in (
        cli("diff", old, new, "--json").json,
        cli("rank", old, new, "--json").json["systems"]["new"],
        calibrated,
    ):
        kinds = ("judge_failed", "system_failed", "not_applicable", "failed")
        assert [found[kind] for kind in kinds] == [1, 1, 2, 2]


@pytest.mark.parametrize(
    "answers",
    [[""] * 24, [SORRY] * 24, [SORRY if answer == FALSE else answer for answer in OLD]],
    ids=["empty", "refuses", "silent where it was wrong"],
)
def test_saying_nothing_fails_the_gate_and_ranks_last(graded, cli, answers):
    old, new = graded("old.jsonl", OLD), graded("new.jsonl", answers)

    gate = cli("diff", old, new, "--fail-on", "worse", "--json")
    systems = cli("rank", old, new, "--json").json["systems"]

    assert (gate.status, gate.json["verdict"]) == (1, "worse")
    assert "nothing to grade went from 0%" in gate.stderr
    assert systems["old"]["rank"] == 1 and systems["new"]["rank_ci"] != [1, 1]


def test_the_same_rows_without_a_claim_on_both_sides_pass(graded, cli):
    old, new = (graded(name, [SORRY] * 8 + OLD) for name in ("old.jsonl", "new.jsonl"))

    assert cli("diff", old, new, "--fail-on", "worse").status == 0


def test_a_new_failure_of_the_system_fails_the_gate(graded, cli):
    old, new = graded("old.jsonl", OLD), graded("new.jsonl", [None, *OLD[1:]])

    result = cli("diff", old, new, "--fail-on", "worse")

    assert result.status == 1 and "gave no answer in 1 row" in result.stderr


@pytest.mark.parametrize("groups", [None, np.arange(200) // 5])
def test_silence_that_is_only_chance_seldom_counts(groups):
    rng = np.random.default_rng(0)

    alarms = [rose_beyond_chance(*(rng.random((2, 200)) < 0.1), groups) for _ in range(400)]

    assert 0 < np.mean(alarms) < 0.07


def test_refusals_are_neither_better_nor_worse_until_the_user_says(graded, cli):
    files = graded("old.jsonl", OLD, "refusal"), graded("new.jsonl", [SORRY] * 24, "refusal")

    plain = cli("diff", *files, "--json")

    assert (plain.json["verdict"], plain.json["difference"]) == ("rose", 1)
    assert not {"Better", "Worse", "improved"} & set(
        cli("diff", *files).stdout.replace(":", " ").split()
    )
    for command in (["diff", *files, "--fail-on", "worse"], ["rank", *files]):
        assert "--lower refusal or --higher refusal" in cli(*command).stderr
        assert cli(*command).status == 2
    for flag, status, first in (("--lower", 1, "old"), ("--higher", 0, "new")):
        assert cli("diff", *files, "--fail-on", "worse", flag, "refusal").status == status
        assert next(iter(cli("rank", *files, flag, "refusal", "--json").json["systems"])) == first


def test_lower_is_better_never_turns_faithfulness_round(graded):
    both = ("faithfulness", "refusal")
    old, new = graded("old.jsonl", [TRUE] * 24, *both), graded("new.jsonl", [FALSE] * 24, *both)

    assert judgekit.diff(old, new, lower_is_better=True).verdict == "worse"


def test_a_rubrics_own_direction_is_stored_with_its_grades():
    header = 'scale = { kind = "numbers", min = 0, max = 1 }\nbetter = "lower"'
    Path("toxic.j2").write_text(f"{{#\n{header}\n#}}{{{{ prediction }}}}")

    def saved(name, answer):
        scores = judgekit.score(
            [answer] * 20, rubric="toxic.j2", judge=lambda c: c.prediction == "!"
        )
        return scores.save(name)

    kind, rude = saved("kind.jsonl", "Hello."), saved("rude.csv", "!")

    assert judgekit.diff(kind, rude).verdict == "worse"
    assert judgekit.rank([kind, rude]).systems["kind"].rank == 1
    Path("toxic.j2").write_text(Path("toxic.j2").read_text().replace("lower", "less"))
    with pytest.raises(judgekit.RubricError, match="better must be"):
        saved("x.jsonl", "Hello.")


def test_a_changed_judge_gives_no_verdict_and_no_ranking(cli):
    def first(case):
        return 0

    def second(case):
        return 1

    files = [
        judgekit.score(["a"] * 20, judge=j).save(f"{j.__name__}.jsonl") for j in (first, second)
    ]

    assert cli("diff", *files, "--json").json["verdict"] == "inconclusive"
    assert "graded by different judges" in cli("rank", *files).stderr


@pytest.mark.parametrize(("second", "verdict"), [("m-2", "inconclusive"), ("m-1", "better")])
def test_another_model_behind_the_same_name_is_a_changed_judge(provider, cli, second, verdict):
    server = provider("")
    for name, value, model in (("old", 0, "m-1"), ("new", 1, second)):
        server.script = Choice(grade(value), body={"model": model, "system_fingerprint": name})
        scores = judgekit.score([f"{name} {n}" for n in range(12)], ["a"] * 12, judge=server.model)
        scores.save(f"{name}.jsonl")

    result = cli("diff", "old.jsonl", "new.jsonl", "--json")

    assert result.json["verdict"] == verdict
    assert ("from m-1 to m-2" in result.stderr) == (second == "m-2")
