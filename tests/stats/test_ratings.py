import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from judgekit.stats.bradley_terry import PRIOR_SD
from judgekit.stats.ratings import Match, elo_ratings

POINTS = 400 / math.log(10)
MATCHES = st.lists(
    st.builds(
        lambda names, result, group: Match(*names[:2], result, group),
        st.permutations("abcd"),
        st.sampled_from([0, 0.5, 1]),
        st.integers(0, 3),
    ),
    min_size=1,
    max_size=30,
)


def simulated(strengths, count, rng):
    pairs = [rng.sample(list(strengths), 2) for _ in range(count)]
    chances = [1 / (1 + 10 ** ((strengths[b] - strengths[a]) / 400)) for a, b in pairs]
    return [Match(*pair, float(rng.random() < p)) for pair, p in zip(pairs, chances, strict=True)]


def test_the_fit_is_a_penalised_logistic_regression_with_a_tie_as_half_a_win():
    matches = simulated({"a": 1700, "b": 1500, "c": 1300}, 60, random.Random(0))
    matches += [Match("a", "c", 0.5)] * 5
    sides = [[(name == m.first) - (name == m.second) for name in "abc"] for m in matches]
    weights = [m.result for m in matches] + [1 - m.result for m in matches]
    oracle = LogisticRegression(C=(PRIOR_SD / POINTS) ** 2, fit_intercept=False, tol=1e-10)
    oracle.fit(sides * 2, [1] * len(sides) + [0] * len(sides), sample_weight=weights)

    ratings = elo_ratings(matches)

    expected = 1500 + POINTS * oracle.coef_[0]
    assert [ratings[name].value for name in "abc"] == pytest.approx(expected, abs=0.01)


@given(MATCHES)
def test_the_order_of_games_and_of_seats_plays_no_part(matches):
    mirrored = [Match(m.second, m.first, 1 - m.result, m.group) for m in reversed(matches)]

    ratings, again = elo_ratings(matches), elo_ratings(mirrored)

    assert list(ratings) == list(again)
    assert np.mean([rating.value for rating in ratings.values()]) == pytest.approx(1500)
    for name, rating in ratings.items():
        assert (rating.value, *rating.ci) == pytest.approx((again[name].value, *again[name].ci))


def test_an_unbeaten_player_has_a_finite_rating_and_an_interval():
    best = elo_ratings([Match("a", "b", 1)] * 1000)["a"]

    assert 1500 < best.ci[0] < best.value < best.ci[1] < 2600


def test_intervals_cover_the_true_ratings():
    truth, rng = {"a": 1700, "b": 1520, "c": 1280}, random.Random(1)

    fits = [elo_ratings(simulated(truth, 48, rng)) for _ in range(200)]

    covered = [f[name].ci[0] < true < f[name].ci[1] for f in fits for name, true in truth.items()]
    assert 0.93 < np.mean(covered) < 0.99


def test_repeating_a_group_s_game_adds_no_certainty():
    once = [Match("a", "b", board % 2, board) for board in range(20)]

    widths = [np.ptp(elo_ratings(matches)["a"].ci) for matches in (once, once * 10)]

    assert widths[1] == pytest.approx(widths[0], rel=0.05)
