"""A row with nothing to grade is no failure of the judge, and is in no figure."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import judgekit
from judgekit import Verdict
from judgekit.core.types import Cause

NO_CLAIM = Verdict(reason="The answer makes no claim.", cause=Cause.NO_CLAIM)
NO_ANSWER = Verdict(error="no answer: timeout", cause=Cause.UPSTREAM)
JUDGE_FAILED = Verdict(error="unreadable", cause=Cause.UNREADABLE)
REASONS = ("judge_failed", "system_failed", "not_applicable")


def counts(data):
    return [data[reason] for reason in REASONS]


def mixed():
    """The judge is right wherever it grades. People pass each answer that makes no claim."""
    verdicts = [Verdict(n % 2) for n in range(60)]
    verdicts += [JUDGE_FAILED] * 2 + [NO_ANSWER] * 3 + [NO_CLAIM] * 40
    labels = [n % 2 for n in range(62)] + [0] * 3 + [1] * 40
    return verdicts, labels


def read(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


@pytest.fixture
def results(cli, jsonl, provider):
    """Of 120 answers, every second one makes no claim. Half of the rest are supported."""

    def script(call):
        if "Hello" in call.text:
            return '{"claims": []}'
        found = {"claim": "It opens at ten.", "verdict": "contradicted"}
        if "It opens at nine." in call.text:
            found = {"claim": "It opens at nine.", "verdict": "supported"}
        return json.dumps({"claims": [found | {"sentence": 1, "evidence": "Open from nine."}]})

    kinds = [("It opens at nine.", 1), ("Hello!", 1), ("It opens at ten.", 0), ("Hello!", 1)]
    rows = []
    for n in range(120):
        answer, label = kinds[n % 4]
        row = {"question": f"When does shop {n} open?", "prediction": answer}
        rows.append(row | {"passages": ["Open from nine."], "human": label, "other": label})
    judge = provider(script).model
    flags = "--rubric", "faithfulness", "--judge", judge, "--out", "results.jsonl"
    assert cli("score", jsonl(rows), *flags).status == 0
    return "results.jsonl"


def test_every_figure_of_a_calibration_is_about_the_same_rows():
    verdicts, labels = mixed()

    found = judgekit.calibrate(verdicts, {"ann": labels, "bo": labels})

    data = found.to_dict()
    judge = data["judges"]["judge"]
    assert (counts(judge), judge["failed"], found.status) == ([2, 3, 40], 5, "good")
    for figure in (judge["mean"], judge["estimate"], data["humans"]["mean"]):
        assert figure["value"] == approx(0.5)
    assert (judge["kappa"]["n"], data["humans"]["kappa"]["n"]) == (60, 62)
    assert data["constant"]["accuracy"]["value"] == 0.5
    assert "no grade for 5 of 105 rows" in data["warnings"][0]


def test_an_estimate_tells_the_three_reasons_apart():
    found = judgekit.estimate(*mixed())

    assert (counts(found.to_dict()), found.failed) == ([2, 3, 40], 5)
    assert [found.value, found.judge_alone.value, found.labels_alone.value] == approx([0.5] * 3)
    assert "The true mean of 62 rows" in repr(found)
    assert "unscored" not in repr(found)


def test_an_alignment_tells_the_three_reasons_apart():
    found = judgekit.align(*mixed())

    assert (counts(found.to_dict()), found.before.n, found.warnings) == ([2, 3, 40], 60, [])
    assert "the rubric does not apply to 40" in " ".join(repr(found).split())


@pytest.mark.parametrize("their_label", [0, 1, None])
def test_the_corrected_mean_is_not_biased_by_them(their_label):
    rng = np.random.default_rng(0)
    found = []
    for _ in range(100):
        truth = rng.random(300) < 0.7
        grades = np.where(rng.random(300) < 0.9, truth, ~truth)
        verdicts = [Verdict(float(grade)) for grade in grades]
        labels = [int(label) for label in truth]
        for row in np.flatnonzero(rng.random(300) < 0.4):
            verdicts[row], labels[row] = NO_CLAIM, their_label
        found.append(judgekit.estimate(verdicts, labels[:120] + [None] * 180))

    assert np.mean([each.value for each in found]) == approx(0.7, abs=0.012)
    assert np.mean([each.ci[0] <= 0.7 <= each.ci[1] for each in found]) >= 0.93


def test_the_judge_is_not_blamed_if_the_rubric_applies_to_no_row():
    found = judgekit.calibrate([NO_CLAIM] * 30, [0, 1] * 15)

    assert "no labelled row has an answer that the rubric" in found.to_dict()["summary"][0]
    assert judgekit.estimate([NO_CLAIM] * 30, [0, 1] * 15).value is None


def test_the_command_line_neither_warns_nor_fails(cli, results):
    done = cli("calibrate", results, "--json")
    text = cli("calibrate", results).stdout

    (judge,) = done.json["judges"].values()
    assert (done.status, counts(judge), judge["estimate"]["value"]) == (0, [0, 0, 60], 0.5)
    assert "no grade" not in done.stderr
    assert "Not applicable" in text
    assert "failed" not in text.lower()
    assert counts(cli("align", results, "--json").json) == [0, 0, 60]


@pytest.mark.parametrize("flag", ["--judge", "--judge-column"])
def test_saved_rows_keep_the_cause_and_whose_verdict_it_is(cli, results, provider, flag):
    second = provider('{"claims": []}').model if flag == "--judge" else "other"
    name = read(results)[0]["judgekit"]["judge"]
    cli("calibrate", results, flag, second, "--out", "joined.jsonl")

    again = cli("calibrate", "joined.jsonl", "--json").json["judges"]

    assert counts(again[name]) == [0, 0, 60]
    assert "other" not in again


def test_a_sheet_spends_least_on_them(cli, results):
    done = cli("label", results, "--limit", 40, "--json")

    with Path("to-label.csv").open(encoding="utf-8-sig") as file:
        answers = [row["prediction"] for row in csv.DictReader(file)]
    assert counts(done.json) == [0, 0, 60]
    assert 0 < answers.count("Hello!") <= 13


def test_the_judges_own_mean_of_a_weighted_sample_is_weighted():
    grades = [1] * 20 + [0] * 20 + [None] * 160
    chances = [20 / 180] * 20 + [1] * 20 + [None] * 160

    found = judgekit.estimate(grades, grades, probabilities=chances)

    assert (found.judge_alone.value, found.value) == approx((0.9, 0.9))
