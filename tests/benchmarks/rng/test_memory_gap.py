"""The Memory Gap should measure forgetting, and nothing else."""

import numpy as np
import pytest
from scipy import stats

import judgekit
from judgekit.benchmarks.rng.scores import mean_count, memory_gap

GAMES = [("rng-pairs", "6x6"), ("rng-maze", "7")]


def gap_of(game, size, player):
    options = {"size": size, "seeds": "0-29", "modality": "text", "memory_gap": True}
    metrics = judgekit.bench(game, model=player, **options).metrics
    return metrics["memory_gap"], metrics["score_without_aid"].value


@pytest.mark.parametrize(("game", "size"), GAMES)
def test_a_player_that_only_chooses_badly_has_no_gap(game, size):
    gap, score = gap_of(game, size, "careless:0.55")

    assert score < 90
    assert gap.ci[0] < 0 < gap.ci[1]
    assert abs(gap.value) < 10


@pytest.mark.parametrize(("game", "size"), GAMES)
def test_the_gap_rises_with_the_rate_of_forgetting(game, size):
    none, some, much = (gap_of(game, size, f"forgetful:{rate}")[0] for rate in (0, 0.2, 0.6))

    assert none.value == 0 < some.ci[0]
    assert some.value < much.ci[0]
    assert none.ci[0] < 0 < none.ci[1]


def test_it_is_undefined_when_even_the_aided_score_is_zero():
    gap = memory_gap([0, 5], [0, 0], np.arange(2))

    assert (gap.value, gap.why) == (None, "the score is 0 even with the aid")


def test_a_total_loss_still_has_an_interval():
    gap = memory_gap([0] * 5, [90, 100, 80, 95, 100], np.arange(5))

    assert 50 < gap.ci[0] < gap.value == gap.ci[1] == 100


@pytest.mark.parametrize("n", [5, 30])
def test_the_interval_covers_the_true_gap_when_losses_are_all_or_nothing(n):
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        aided = rng.uniform(60, 100, n)
        plain = aided * np.where(rng.random(n) < 0.3, 0.2, rng.uniform(0.9, 1.1, n))
        low, high = memory_gap(plain, aided, np.arange(n)).ci
        covered.append(low <= 24 <= high)

    assert np.mean(covered) > 0.93


def test_with_a_constant_denominator_the_interval_is_student_s_with_a_longer_upper_end():
    counts = [88, 58, 46, 97, 122]

    expected = stats.ttest_1samp(counts, 0).confidence_interval()
    low, high = mean_count(counts, np.arange(5)).ci
    assert low == pytest.approx(expected.low)
    assert expected.high < high < 1.1 * expected.high
