import numpy as np
import pytest

from judgekit.core.types import Figure
from judgekit.stats.averages import mean_of_means
from judgekit.stats.intervals import mean_interval

nan = float("nan")


def average(columns, groups, bounds=(0, 5), weights=None):
    figures = [mean_interval(column, bounds, groups) for column in columns]
    return mean_of_means(figures, columns, groups, weights)


def test_every_mean_counts_the_same_however_many_rows_it_has():
    figure = average([[5, 5, 5, nan], [nan, nan, nan, 2]], np.arange(4))

    assert (figure.value, figure.n) == (3.5, 4)


@pytest.mark.slow
def test_independent_means_give_newcombes_interval():
    from statsmodels.stats.proportion import confint_proportions_2indep

    wins, losses = [1] * 56 + [0] * 14, [0] * 48 + [1] * 32
    figure = average([wins + [nan] * 80, [nan] * 70 + losses], np.arange(150), (0, 1))

    # The mean of p and 1 - q is half of 1 + (p - q).
    difference = confint_proportions_2indep(56, 70, 48, 80, method="newcomb")
    assert figure.ci == pytest.approx([(1 + end) / 2 for end in difference])


@pytest.mark.parametrize("column", [[5, 4, 0, 3, 5], [5] * 5])
def test_copies_of_one_column_add_no_certainty(column):
    groups = np.arange(5)

    figure = average([column] * 3, groups, weights=(1, 1, 3))

    assert figure.ci == pytest.approx(mean_interval(column, (0, 5), groups).ci)
    assert figure.ci[0] < 4


def test_a_part_with_no_value_or_no_interval_passes_that_on():
    whole, columns, groups = Figure(1, (0, 2), 1), [[1], [3]], np.arange(1)

    assert mean_of_means([whole, Figure(None, why="empty")], columns, groups).why == "empty"
    assert mean_of_means([whole, Figure(3, None, 1)], columns, groups) == Figure(2, None, 1)


@pytest.mark.parametrize("conversations", [12, 100])
def test_coverage_with_grades_that_move_together_in_a_conversation(conversations):
    rng, chances = np.random.default_rng(0), np.array([0.9, 0.8, 0.7, 0.6, 0.5, 0.3])
    groups = np.repeat(np.arange(conversations), 6)
    abilities = np.tile(np.arange(6), conversations)
    covered = []
    for _ in range(300):
        shared = rng.random(len(groups)) < 0.7
        luck = np.where(shared, rng.random(conversations)[groups], rng.random(len(groups)))
        grades = 5.0 * (luck < chances[abilities])
        low, high = average([np.where(abilities == a, grades, nan) for a in range(6)], groups).ci
        covered.append(low <= 5 * chances.mean() <= high)

    assert 0.92 <= np.mean(covered) <= 0.99
