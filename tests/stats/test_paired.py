import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from judgekit.core.types import Figure
from judgekit.stats.intervals import Z
from judgekit.stats.paired import paired_difference, rows_needed, sign_flip_test, verdict_of


def passes(up, down, n):
    same = n - up - down
    return [0] * up + [1] * down + [1] * same, [1] * up + [0] * down + [1] * same


def tango(up, down, n):
    """Tango's interval, from the closed form of its restricted estimate."""

    def score(delta):
        b = -up - down + (2 * n - up + down) * delta
        falls = (math.sqrt(b * b + 8 * n * down * delta * (1 - delta)) - b) / (4 * n)
        return (up - down - n * delta) / math.sqrt(n * (2 * falls + delta * (1 - delta)))

    seen = (up - down) / n
    return (
        optimize.brentq(lambda delta: score(delta) - Z, -0.999, seen - 1e-6),
        optimize.brentq(lambda delta: score(delta) + Z, seen + 1e-6, 0.999),
    )


def test_many_changed_rows_give_the_paired_t_interval():
    rng = np.random.default_rng(0)
    old = rng.integers(0, 6, 400)
    new = np.clip(old + rng.integers(-1, 3, 400), 0, 5)

    found = paired_difference(old, new, (0, 5))

    assert found.value == pytest.approx((new - old).mean())
    assert found.ci == pytest.approx(stats.ttest_rel(new, old).confidence_interval(), abs=0.002)


@pytest.mark.slow
def test_groups_give_the_clustered_interval():
    from statsmodels.regression.linear_model import OLS

    rng = np.random.default_rng(1)
    groups = np.repeat(np.arange(200), rng.integers(2, 12, 200))
    old = rng.uniform(3, 7, len(groups))
    new = old + rng.normal(0.2, 0.8, 200)[groups] + rng.normal(0, 0.3, len(groups))

    fit = OLS(new - old, np.ones(len(old))).fit("pinv", "cluster", {"groups": groups}, use_t=True)

    found = paired_difference(old, new, (0, 10), groups)
    assert found.ci == pytest.approx(tuple(fit.conf_int()[0]), abs=0.005)
    assert np.ptp(found.ci) > 2 * np.ptp(paired_difference(old, new, (0, 10)).ci)


@pytest.mark.parametrize("counts", [(0, 0, 30), (1, 2, 100), (0, 9, 50), (70, 40, 500)])
def test_each_end_for_pass_or_fail_is_the_wider_of_tango_and_t(counts):
    old, new = passes(*counts)
    changes = np.subtract(new, old)
    half = stats.t.ppf(0.975, len(old) - 1) * stats.sem(changes)
    low, high = tango(*counts)

    expected = (min(low, changes.mean() - half), max(high, changes.mean() + half))
    assert paired_difference(old, new, (0, 1)).ci == pytest.approx(expected, abs=1e-6)


@given(st.integers(0, 30), st.integers(0, 30), st.integers(2, 200))
def test_no_verdict_goes_beyond_mcnemars_exact_test(up, down, same):
    old, new = passes(up, down, up + down + same)
    exact = stats.binomtest(up, up + down).pvalue if up + down else 1

    assert sign_flip_test(old, new) == pytest.approx(exact)
    if exact > 0.05:
        assert verdict_of(paired_difference(old, new, (0, 1))) == "inconclusive"


def test_unlike_changes_are_enumerated():
    changes = np.array([3, 1, 2, -1, 2, 4, 1, -2.0])
    oracle = stats.permutation_test((changes,), np.mean, permutation_type="samples")

    assert sign_flip_test(np.zeros(8), changes) == pytest.approx(oracle.pvalue)


@pytest.mark.parametrize(("count", "verdict"), [(5, "inconclusive"), (6, "better")])
def test_many_rows_in_few_groups_count_as_few(count, verdict):
    groups = np.repeat(np.arange(count), 50)

    found = paired_difference(groups * 0, groups * 0 + 1, (0, 1), groups)

    assert verdict_of(found) == verdict


def test_a_small_steady_gain_is_found_among_rows_that_vary_widely():
    old = np.linspace(0, 0.9, 30)

    assert verdict_of(paired_difference(old, old + 0.05, (0, 1))) == "better"


def test_unscored_pairs_are_left_out():
    found = paired_difference([0, None, 1, 0], [1, 1, math.nan, 0], (0, 1), np.arange(4))

    assert (found.value, found.n) == (0.5, 2)
    assert paired_difference([None], [1], (0, 1)).value is None
    assert paired_difference([0, 0], [1, 1], (0, 1), np.zeros(2, int)).ci is None


@given(st.lists(st.tuples(*[st.integers(0, 5)] * 3), min_size=2, max_size=14))
def test_swapping_the_sides_mirrors_the_interval(rows):
    old, new, groups = map(np.array, zip(*rows, strict=True))

    forward = paired_difference(old, new, (0, 5), groups)
    backward = paired_difference(new, old, (0, 5), groups)

    assert forward.value == pytest.approx(-backward.value)
    if forward.ci:
        assert -5 <= forward.ci[0] <= forward.value <= forward.ci[1] <= 5
        assert forward.ci == pytest.approx((-backward.ci[1], -backward.ci[0]))


@pytest.mark.parametrize(
    ("up", "down", "count", "size"),
    [(0.1, 0.1, 100, 1), (0, 0.06, 100, 1), (0.01, 0.04, 40, 1), (0.05, 0.15, 12, 8)],
)
def test_the_interval_covers_the_truth(up, down, count, size):
    rng, groups, covered = np.random.default_rng(2), np.repeat(np.arange(count), size), 0
    for _ in range(400):
        changes = rng.choice([1, -1, 0], count, p=[up, down, 1 - up - down])[groups]
        low, high = paired_difference(changes < 0, changes > 0, (0, 1), groups).ci
        covered += low <= up - down <= high

    assert covered / 400 >= 0.94


@pytest.mark.parametrize(
    ("ci", "margin", "verdict"),
    [
        ((0.01, 0.2), 0.05, "better"),
        ((-0.2, -0.01), 0, "worse"),
        ((-0.2, -0.01), 0.05, "inconclusive"),
        ((-0.04, -0.01), 0.05, "not worse"),
        ((0, 0.2), 0, "inconclusive"),
        (None, 1, "inconclusive"),
    ],
)
def test_verdicts(ci, margin, verdict):
    assert verdict_of(Figure(0, ci), margin) == verdict


def test_rows_needed_follows_the_power_formula():
    # With a fifth of the verdicts differing, 500 rows are enough for a gap of 5.6 points.
    assert rows_needed(*passes(32, 18, 250), (0, 1)) == pytest.approx(500, rel=0.02)
    assert rows_needed(*passes(5, 5, 100), (0, 1)) is None


def test_the_rows_needed_settle_an_unchanged_system():
    needed = rows_needed(*passes(0, 0, 20), (0, 1), margin=0.05)

    assert verdict_of(paired_difference(*passes(0, 0, needed), (0, 1)), 0.05) == "not worse"


def test_a_higher_level_asks_for_more_evidence():
    old, new = passes(7, 0, 40)  # McNemar's exact p is 1 in 64.

    assert verdict_of(paired_difference(old, new, (0, 1))) == "better"
    assert verdict_of(paired_difference(old, new, (0, 1), level=0.99)) == "inconclusive"
