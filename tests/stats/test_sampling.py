import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from judgekit.stats.sampling import draw_sample, inclusion_probabilities


@given(st.lists(st.floats(0, 1), min_size=1, max_size=40), st.integers(1, 50))
def test_exactly_the_rows_asked_for_are_drawn(doubt, size):
    chances = inclusion_probabilities(np.array(doubt), size)
    drawn = draw_sample(chances, np.random.default_rng(0))

    assert len(set(drawn)) == min(size, len(doubt)) == approx(chances.sum())
    assert min(size / len(doubt), 1) / 2 - 1e-9 <= chances.min() <= chances.max() <= 1


def test_each_row_is_drawn_as_often_as_its_chance_says():
    chances, rng = (
        inclusion_probabilities(np.array([0, 0, 1, 1, 2, 30.0]), 3),
        np.random.default_rng(0),
    )
    samples = np.array([draw_sample(chances, rng) for _ in range(4000)])

    assert np.bincount(samples.ravel()) / 4000 == approx(chances, abs=0.025)
    # So is the top of the sheet, which is all that some raters fill in.
    assert np.bincount(samples[:, 0]) / 4000 == approx(chances / 3, abs=0.025)
