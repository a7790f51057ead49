"""No winner is named that chance, position or failures could explain."""

import json
from pathlib import Path

import numpy as np
import pytest

import judgekit
from tests.support.provider import grade

FILES = Path(__file__).with_name("fixtures")
QUESTIONS, REPEATS, MOST_WINNERS = 30, 10, 0.07
ASKED = [f"Question {n}?" for n in range(QUESTIONS) for _ in range(REPEATS)]

pytestmark = pytest.mark.filterwarnings("ignore")


def equal_systems(rng, failing):
    """Two systems of equal skill, each good at its own questions. None stands for a failure.

    One of them loses the share `failing` of its wrong answers, which raises the mean of the rest.
    """
    sides = []
    for _ in range(2):
        chances = np.repeat(rng.beta(0.5, 0.5, QUESTIONS), REPEATS)
        sides.append((rng.random(len(ASKED)) < chances).astype(float))
    unlucky = sides[rng.integers(2)]
    unlucky[(unlucky == 0) & (rng.random(len(ASKED)) < failing)] = np.nan
    return [[None if np.isnan(value) else value for value in side.tolist()] for side in sides]


def table(values):
    return {"question": ASKED, "value": values}


@pytest.mark.slow
@pytest.mark.parametrize("failing", [0, 0.05, 0.5])
def test_diff_and_rank_seldom_find_a_winner_among_equals(failing, count=300):
    rng, by_diff, by_rank = np.random.default_rng(1), 0, 0

    for _ in range(count):
        old, new = map(table, equal_systems(rng, failing))
        by_diff += judgekit.diff(old, new).verdict in ("better", "worse")
        by_rank += not judgekit.rank({"old": old, "new": new}).systems["old"].tied_with

    print(f"winners: diff {by_diff / count:.1%}, rank {by_rank / count:.1%}")
    assert max(by_diff, by_rank) <= MOST_WINNERS * count


def by_the_answer(case):
    if case.prediction == "unreadable":
        raise ValueError("cannot read it")
    return float(case.prediction == "right")


@pytest.mark.slow
@pytest.mark.parametrize("failing", [0, 0.5])
def test_the_pytest_gate_seldom_finds_a_loss_among_equals(judge, failing, count=400):
    rng, losses = np.random.default_rng(2), 0
    words = {1: "right", 0: "wrong", None: "unreadable"}
    how = {"questions": ASKED, "judge": by_the_answer, "max_unscored": 0.5}

    for _ in range(count):
        old, new = ([words[value] for value in side] for side in equal_systems(rng, failing))
        try:
            judge.assert_not_worse(new, old, ["right"] * len(ASKED), **how)
        except AssertionError:
            losses += 1
        except pytest.fail.Exception as failure:  # It says that the judge failed, and no more.
            assert "only the unscored ones could overturn" in str(failure)

    print(f"losses: {losses / count:.1%}")
    assert losses <= MOST_WINNERS * count


@pytest.mark.slow
def test_align_seldom_adopts_a_judge_that_knows_nothing(count=150):
    rng, adopted = np.random.default_rng(3), 0

    for _ in range(count):
        grades = np.repeat(rng.random(QUESTIONS).round(2), REPEATS)
        labels = np.repeat(rng.integers(2, size=QUESTIONS), REPEATS)
        grades[(labels == 0) & (rng.random(len(ASKED)) < 0.2)] = np.nan
        rows = {"question": ASKED, "grade": grades.tolist(), "human": labels.tolist()}
        adopted += judgekit.align(rows, human="human", judge_column="grade").adopted

    print(f"adopted: {adopted / count:.1%}")
    assert adopted <= MOST_WINNERS * count


def test_a_system_that_crashes_on_its_hard_rows_is_not_first(cli):
    systems = cli("rank", FILES / "rank-failed-rows.csv", "--json").json["systems"]

    (other,) = systems.keys() - {"steady"}
    assert systems[other]["value"] > systems["steady"]["value"]
    assert systems["steady"]["rank"] == 1


def test_a_system_that_skips_its_hard_rows_is_not_better(cli):
    files = FILES / "missing-old.csv", FILES / "missing-new.csv"

    result = cli("diff", *files, "--fail-on", "worse", "--json")

    assert (result.status, result.json["verdict"]) == (1, "inconclusive")
    assert "rows are unscored or missing" in result.stderr


def test_a_crash_of_the_tested_system_fails_a_gate(cli, jsonl):
    crashed = [json.loads(line) for line in (FILES / "app-crash.jsonl").read_text().splitlines()]
    sound = [row | {"prediction": row["reference"], "error": None} for row in crashed]
    cli("score", jsonl(sound), "--rubric", "exact", "--out", "old.jsonl")

    summary = cli("score", jsonl(crashed), "--rubric", "exact", "--out", "new.jsonl", "--json").json
    gate = cli("diff", "old.jsonl", "new.jsonl", "--fail-on", "worse")

    assert (summary["system_failed"], summary["judge_failed"]) == (2, 0)
    assert gate.status == 1
    assert "the new system gave no answer in 2 rows" in gate.stderr


@pytest.mark.parametrize(
    ("broken", "fail_on", "passes"),
    [(5, "worse", False), (1, "worse", True), (1, "regression", False), (0, "regression", True)],
)
def test_diff_and_pytest_have_one_gate(judge, broken, fail_on, passes):
    refs = [f"answer {n}" for n in range(40)]
    new = ["wrong"] * broken + refs[broken:]
    sides = [judgekit.score(answers, refs, "exact") for answers in (refs, new)]

    try:
        in_pytest = judge.assert_not_worse(new, refs, refs, "exact", fail_on=fail_on).passed
    except AssertionError:
        in_pytest = False

    assert judgekit.diff(*sides, fail_on=fail_on).passed == in_pytest == passes


def test_a_judge_that_picks_the_first_gives_no_winner(provider):
    model, texts = provider(grade("a")).model, [f"Answer {n}" for n in range(40)]

    found = judgekit.compare(texts, texts[::-1], judge=model, swap=False)

    assert (found.win_rate, found.winner) == (1, None)
    assert "Neither wins" in repr(found)


def test_a_judge_that_scored_few_pairs_gives_no_winner():
    def judge(case):
        if int(case.question) >= 13:
            raise ValueError("cannot tell")
        return float(case.answer_a == "good")

    questions = list(map(str, range(80)))
    found = judgekit.compare(["good"] * 80, ["bad"] * 80, judge=judge, questions=questions)

    assert (found.scored, found.win_rate, found.winner) == (13, 1, None)


@pytest.mark.parametrize("suffix", [".tex", ".csv", ".md", ".html"])
@pytest.mark.parametrize("command", ["report", "sliced", "diff", "rank"])
def test_failed_rows_are_marked_in_every_format(cli, jsonl, command, suffix):
    whole = [{"id": n, "value": n % 2, "kind": "only"} for n in range(100)]
    partly = [row | {"value": None, "error": "timeout"} if row["id"] < 37 else row for row in whole]
    old, new = jsonl(whole, "old.jsonl"), jsonl(partly, "new.jsonl")
    arguments = {"report": ["report", new], "sliced": ["report", new, "--by", "kind"]}

    cli(*arguments.get(command, [command, old, new]), "--report", f"table{suffix}")

    text = Path(f"table{suffix}").read_text(encoding="utf-8").lower()
    assert "judge failed" in text
    assert "37" in text
