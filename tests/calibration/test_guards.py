"""Input that would give a wrong figure is put right or refused, and good input is let through."""

import csv
import warnings
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import judgekit
from judgekit import DataError
from judgekit.analysis.calibration.randomness import is_lopsided
from judgekit.analysis.calibration.rater_weights import rater_weights
from judgekit.datasets import write_sheet
from judgekit.stats.panel import Panel
from judgekit.stats.sampling import draw_sample, inclusion_probabilities

GRADES = [1, 2, 3, 4, 5] * 8


@pytest.mark.parametrize("stray", [45, -45, 11])
@pytest.mark.parametrize("function", [judgekit.calibrate, judgekit.estimate, judgekit.align])
def test_a_number_far_off_the_scale_is_refused(function, stray):
    with pytest.raises(DataError, match=f"A label is {stray}, in the row with index 40"):
        function([*GRADES, 4], [*GRADES, stray])


def test_a_recorded_stray_is_refused_until_it_is_mapped():
    judge, labels = [*GRADES, 45], [*GRADES, 4]

    with pytest.raises(DataError, match="A grade of the judge is 45"):
        judgekit.estimate(judge, labels)
    assert judgekit.estimate(judge, labels, mapping={45: 4}).judge_alone.value == approx(124 / 41)
    assert judgekit.estimate(judge, labels, mapping={45: 45}).judge_alone.value == approx(165 / 41)


def test_a_row_of_totals_with_no_name_is_refused():
    with pytest.raises(DataError, match="A label is 120"):
        judgekit.calibrate([*GRADES, 120], [*GRADES, 120])


@pytest.mark.parametrize(
    ("judge", "labels"),
    [
        ([1] * 38 + [2, 2], [1] * 39 + [5]),
        ([0, 1, 1, 0] * 10 + [6], [0, 1, 0, 0] * 10 + [7]),
        ([5, 10, 15, 20] * 10 + [10], [5, 10, 15, 20] * 10 + [95]),
    ],
)
def test_a_rare_grade_is_no_stray(judge, labels):
    assert judgekit.estimate(judge, labels).labels_alone.value == approx(np.mean(labels))


@pytest.mark.parametrize(
    "levels", [range(1, 6), range(6), range(1, 8), range(11), range(0, 101, 5)]
)
def test_skewed_grades_on_the_usual_scales_are_seldom_refused(levels):
    rng = np.random.default_rng(0)
    refused = 0
    for _ in range(60):
        shares = rng.uniform(0.3, 0.9) ** np.arange(len(levels))
        labels = rng.choice(levels, 60, p=shares / shares.sum())
        try:
            judgekit.estimate([None] * 60, labels)  # No judge vouches for a large label.
        except DataError:
            refused += 1
    assert refused <= (2 if max(levels) == 100 else 0)


def random_sample(rng, rate, group, favours):
    """Grades of 500 rows, which rows are labelled, their groups and their weights."""
    groups = np.arange(500) // group
    grades = (rng.random(500) < rate)[groups] * 1.0
    if not favours:  # Whole groups are labelled.
        return grades, np.arange(500) < 100, groups, np.ones(500)
    chances = inclusion_probabilities(np.where(grades == 0, 1.0, 0.1), 100)
    # The raters stop half way down the sheet.
    labelled = np.isin(np.arange(500), draw_sample(chances, rng)[:50])
    return grades, labelled, groups, 1 / chances


@pytest.mark.parametrize("favours", [False, True])
@pytest.mark.parametrize("group", [1, 10])
@pytest.mark.parametrize("rate", [0.5, 0.9, 0.98])
def test_a_random_sample_is_seldom_taken_for_a_picked_one(rate, group, favours):
    rng = np.random.default_rng(0)

    alarms = sum(is_lopsided(*random_sample(rng, rate, group, favours)) for _ in range(1000))

    assert alarms <= 2


def test_picked_rows_give_a_figure_only_with_their_true_chances():
    grades = [1] * 400 + [0] * 100
    labels = [1] * 40 + [None] * 360 + [0] * 100

    with warnings.catch_warnings(action="ignore"):
        assert judgekit.estimate(grades, labels).value is None
        assert judgekit.estimate(grades, labels, probabilities=[0.28] * 500).value is None
    chances = [0.1] * 400 + [1] * 100
    assert judgekit.estimate(grades, labels, probabilities=chances).value == approx(0.8)
    with pytest.raises(DataError, match="random sample"):
        judgekit.align(grades, labels)


def test_a_few_unlabelled_rows_among_many_do_not_cost_the_estimate():
    grades = [1, 0] * 1000 + [0] * 40

    assert judgekit.estimate(grades, grades[:2000] + [None] * 40).value == approx(1000 / 2040)


def test_a_rater_with_three_labels_counts_for_three_labels():
    truth = [0, 1] * 50

    found = judgekit.calibrate(truth, {"ann": truth, "bo": [1, 0, 1] + [None] * 97})

    assert found.judges["judge"]["accuracy"].value == approx(100 / 103)
    assert found.status == "good"


def test_a_tie_breaker_counts_in_the_mean_and_not_in_agreement():
    ann = [0, 1] * 100
    bo = [1] * 40 + ann[40:]
    third = [0 if a != b else None for a, b in zip(ann, bo, strict=True)]

    two = judgekit.calibrate(bo, {"ann": ann, "bo": bo})
    three = judgekit.calibrate(bo, {"ann": ann, "bo": bo, "third": third})

    assert three.judges["judge"]["kappa"] == two.judges["judge"]["kappa"]
    assert three.humans["alpha"] == two.humans["alpha"]
    assert three.humans["mean"].value == approx((100 + 20 / 3) / 200)


def test_a_third_rater_of_random_rows_is_seldom_taken_for_a_tie_breaker():
    rng = np.random.default_rng(0)
    alarms = 0
    for _ in range(1000):
        sizes = 100, 100, rng.integers(10, 50)
        truth = rng.integers(0, 2, 100)
        labels = [(np.arange(n), (truth[:n] + (rng.random(n) < 0.3)) % 2.0) for n in sizes]
        alarms += rater_weights(Panel.of(100, labels))[2] == 0
    assert alarms == 0


@pytest.mark.parametrize(
    ("cells", "status"),
    [(["pass", "fail"] * 4, 2), ([""] * 7 + ["yes"], 2), (["Too long.", "Odd."] * 4, 0)],
)
def test_labels_in_a_column_that_was_added_to_a_sheet_are_not_passed_over(
    cli, jsonl, cells, status
):
    rows = jsonl([{"prediction": f"a{n % 2}", "reference": "a0"} for n in range(8)])
    cli("score", rows, "--rubric", "exact", "--out", "out.jsonl")
    cli("label", "out.jsonl")
    with Path("to-label.csv").open(encoding="utf-8-sig") as file:
        sheet = list(csv.DictReader(file))
    for row, cell in zip(sheet, cells, strict=True):
        row.update(human="no", Maria=cell)
    write_sheet("to-label.csv", list(sheet[0]), [list(row.values()) for row in sheet])

    done = cli("calibrate", "to-label.csv")

    assert done.status == status
    assert ("--human human --human Maria" in done.stderr) == bool(status)
    assert cli("calibrate", "to-label.csv", "--human", "human").status == 0
