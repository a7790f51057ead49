"""A judge that gives graded scores, against labels that are pass or fail."""

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics

import judgekit


def scored(size=300, apart=2.0):
    rng = np.random.default_rng(0)
    human = (rng.random(size) < 0.6) * 1
    return 1 / (1 + np.exp(-rng.normal(2 + apart * human))), human


@pytest.mark.parametrize(
    ("scores", "threshold"), [([0.9, 0.6], 0.75), ([0.3, 0.1], 0.2), ([90, 60], 75)]
)
def test_a_judge_that_ranks_well_has_only_its_threshold_off(scores, threshold):
    found = judgekit.calibrate({"j": scores * 30}, {"h": [1, 0] * 30})

    data = found.to_dict()
    auc = data["judges"]["j"]["auc"]
    assert 0.8 < auc["ci"][0] < auc["value"] == 1
    assert data["judges"]["j"]["threshold"] == threshold
    assert found.status == "promising"
    assert "ranks the rows well, and only its threshold is off" in data["summary"][0]
    assert f"{threshold:g} or more" in data["next_steps"][0]
    assert "flatters" in data["next_steps"][0]
    assert "Best threshold" in repr(found)


@pytest.mark.parametrize("digits", [1, 6])
@pytest.mark.parametrize("weighted", [False, True])
def test_auc_and_threshold_agree_with_scikit_learn(digits, weighted):
    judge, human = scored(600)
    judge, chances = judge.round(digits), np.resize([0.2, 0.5, 1] if weighted else 1, 600)

    found = judgekit.calibrate(judge, human, probabilities=chances).to_dict()["judges"]["judge"]

    weights = {"sample_weight": 1 / chances}
    assert found["auc"]["value"] == approx(metrics.roc_auc_score(human, judge, **weights))
    false, true, cuts = metrics.roc_curve(human, judge, **weights)
    passed = judge >= found["threshold"]
    assert (passed == (judge >= cuts[np.argmax(true - false)])).all()
    assert found["kappa_at_threshold"] == approx(
        metrics.cohen_kappa_score(human, passed, **weights)
    )


def test_copies_of_a_row_in_its_group_do_not_narrow_the_auc():
    judge, human = scored(60)

    def interval(times, **options):
        found = judgekit.calibrate(judge.repeat(times), human.repeat(times), **options)
        return found.judges["judge"]["auc"].ci

    assert interval(5, groups=np.arange(60).repeat(5)) == approx(interval(1))
    assert np.ptp(interval(5)) < 0.6 * np.ptp(interval(1))


@pytest.mark.parametrize(("apart", "status"), [(0, "poor"), (0.6, "poor"), (1.4, "weak")])
def test_a_threshold_does_not_excuse_a_judge_that_ranks_badly(apart, status):
    found = judgekit.calibrate(*scored(apart=apart))

    assert found.status == status
    assert "only its threshold" not in found.to_dict()["summary"][0]


def test_a_judge_whose_threshold_is_right_is_good():
    assert judgekit.calibrate([0.9, 0.2] * 30, [1, 0] * 30).status == "good"


@pytest.mark.parametrize(
    ("judge", "human"), [([1, 0], [1, 0]), ([1, 4.5], [2, 5]), ([0.9, 0.6], [1, 1])]
)
def test_without_scores_and_two_classes_there_is_neither(judge, human):
    found = judgekit.calibrate(judge * 15, human * 15).to_dict()["judges"]["judge"]

    assert found["auc"]["value"] is None and found["auc"]["why"]
    assert found["threshold"] is None
