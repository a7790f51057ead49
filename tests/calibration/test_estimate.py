"""The corrected mean keeps its coverage, and is narrower than the labels alone."""

import numpy as np
import pytest
from pytest import approx

import judgekit

ROWS, LABELS = 500, 100


def pass_or_fail(rate, sensitivity, specificity, group=1, alike=0.0, oversample=None):
    def simulate(rng):
        groups = np.arange(ROWS) // group
        shared = (rng.random(ROWS) < alike)[groups]
        luck, slip = np.where(shared, rng.random((2, ROWS))[:, groups], rng.random((2, ROWS)))
        truth = luck < rate
        judge = np.where(truth, slip < sensitivity, slip > specificity)
        options, chosen = {"groups": groups} if group > 1 else {}, np.arange(ROWS) < LABELS
        if oversample:
            appeal = np.where(judge, 1, oversample)
            options["probabilities"] = np.minimum(appeal * LABELS / appeal.sum(), 1)
            chosen = rng.random(ROWS) < options["probabilities"]
        return judgekit.estimate(judge * 1.0, np.where(chosen, truth, np.nan), **options)

    return simulate, rate


def graded(shares, noise, whole=True):
    def simulate(rng):
        truth = rng.choice(6, ROWS, p=shares)
        judge = (truth + rng.normal(0.3, noise, ROWS)).clip(0, 5)
        labels = np.where(np.arange(ROWS) < LABELS, truth, np.nan)
        return judgekit.estimate(judge.round() if whole else judge, labels)

    return simulate, np.dot(shares, range(6))


# With each, the most that its width may be against that of the labels alone.
SETTINGS = {
    "70%, a fair judge": (pass_or_fail(0.7, 0.9, 0.8), 0.9),
    "70%, a good judge": (pass_or_fail(0.7, 0.99, 0.99), 0.65),
    "95%": (pass_or_fail(0.95, 0.98, 0.7), 0.9),
    "98%": (pass_or_fail(0.98, 0.99, 0.7), 0.9),
    "50%, a coin for a judge": (pass_or_fail(0.5, 0.5, 0.5), 1.05),
    "80%, groups of 5": (pass_or_fail(0.8, 0.95, 0.8, group=5, alike=0.7), 0.95),
    "96%, groups of 5": (pass_or_fail(0.96, 0.98, 0.7, group=5, alike=0.9), 1),
    "70%, groups that do not matter": (pass_or_fail(0.7, 0.95, 0.95, group=10), 0.8),
    "90%, failures oversampled": (pass_or_fail(0.9, 0.95, 0.8, oversample=5), 1),
    "97%, failures oversampled": (pass_or_fail(0.97, 0.98, 0.7, oversample=5), 1.05),
    "0 to 5, even": (graded([1 / 6] * 6, 0.5), 0.7),
    "0 to 5, mostly 5": (graded([0.01, 0.01, 0.02, 0.04, 0.12, 0.8], 0.5), 0.8),
    "0 to 5, a noisy judge with fractions": (graded([0.1] * 5 + [0.5], 2, whole=False), 0.95),
}


def study(name, runs):
    """The coverage, the mean width, that of the labels alone, and the bias."""
    (simulate, truth), _ = SETTINGS[name]
    rng = np.random.default_rng(0)
    found = [simulate(rng) for _ in range(runs)]
    # A sample that is taken for a picked one gets no interval, which counts as a miss.
    found = [each for each in found if each.ci]
    assert runs - len(found) <= runs / 1000
    return (
        sum(each.ci[0] <= truth <= each.ci[1] for each in found) / runs,
        np.mean([np.ptp(each.ci) for each in found]),
        np.mean([np.ptp(each.labels_alone.ci) for each in found]),
        np.mean([each.value for each in found]) - truth,
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", SETTINGS)
def test_coverage_and_width(name):
    coverage, width, alone, bias = study(name, 1000)
    print(f"| {name} | {coverage:.3f} | {width:.3f} | {alone:.3f} |")

    assert coverage >= 0.93
    assert width < SETTINGS[name][1] * alone
    assert abs(bias) < width / 15


def test_coverage_where_the_normal_interval_fails():
    coverage, width, alone, _ = study("98%", 100)
    assert coverage >= 0.93 and width < alone


def test_each_verdict_is_worth_what_its_labels_say():
    values = [1] * 80 + [0] * 20
    labels = [1] * 9 + [0] + [None] * 70 + [1, 0, 0, 0] + [None] * 16

    found = judgekit.estimate(values, labels)

    assert found.value == approx(0.8 * 0.9 + 0.2 * 0.25)
    assert (found.n, found.labelled, found.judge_alone.value) == (100, 14, 0.8)
    assert found.to_dict()["ci"] == list(found.ci) and "Corrected" in repr(found)


def test_unscored_rows_are_estimated_from_their_own_labels():
    found = judgekit.estimate([1] * 50 + [None] * 50, ([1] * 10 + [None] * 40) + [0, None] * 25)
    assert (found.value, found.failed) == (0.5, 50)


def test_a_verdict_that_nobody_checked_leaves_the_interval_wide():
    found = judgekit.estimate([1] * 60 + [0] * 40, [1] * 12 + [None] * 88)
    assert found.value == approx(0.6) and found.ci[1] > 0.95


def test_labels_that_shun_a_common_verdict_give_no_estimate():
    with pytest.warns(UserWarning, match="There is no estimate"):
        found = judgekit.estimate([1] * 60 + [0] * 40, [1] * 30 + [None] * 70)

    assert (found.value, found.labels_alone.value, found.labelled) == (None, None, 30)
    assert "random sample" in found.to_dict()["why"]


@pytest.mark.parametrize(
    ("values", "labels"), [([1, 1, 1, 1], [1, 0, 1, None]), ([1, 0, 0], [1, 0, 1])]
)
def test_a_judge_with_nothing_to_add_leaves_the_labels_alone(values, labels):
    found = judgekit.estimate(values, labels)
    assert (found.value, found.ci) == (approx(2 / 3), found.labels_alone.ci)


def test_the_judge_may_use_another_scale():
    assert judgekit.estimate([1, 1, 1, 0], [5, None, None, 1]).value == 4


def test_a_judges_raw_scores_may_overshoot_the_labels():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=400) * 1.0

    found = judgekit.estimate(rng.normal(truth, 0.2), [*truth[:100], *[None] * 300])

    assert (found.failed, found.warnings) == (0, ())
    assert np.ptp(found.ci) < 0.8 * np.ptp(found.labels_alone.ci)


def test_words_have_no_mean():
    with pytest.raises(judgekit.DataError, match="mapping="):
        judgekit.estimate(["good", "bad"], ["good", "bad"])
