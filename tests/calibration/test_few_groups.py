"""Many rows in a few groups are little evidence."""

import numpy as np
import pytest

import judgekit


def calibrated(groups, raters=1):
    """In every group, the judge errs on the same share of rows, so the groups all look alike."""
    rows = np.arange(len(groups))
    human = rows % 2
    judge = np.where(rows % 25 < 2, 1 - human, human)
    return judgekit.calibrate(judge, dict.fromkeys(range(raters), human), groups=groups)


@pytest.mark.parametrize("raters", [1, 2])
@pytest.mark.parametrize(
    "groups",
    [[0] * 50, [0] * 25 + [1] * 25, np.arange(400) // 100, [0] * 180 + list(range(1, 21))],
    ids=["one", "two", "four", "one of 21 holds nine tenths"],
)
def test_too_few_groups_give_no_verdict(groups, raters):
    found = calibrated(groups, raters)

    kappa, data = found.judges["judge"]["kappa"], found.to_dict()
    assert found.status == "unknown"
    assert "too few groups to tell" in data["summary"][0]
    assert kappa.value > 0.8 and kappa.ci is None and "too few groups" in kappa.why
    assert data["judges"]["judge"]["alt_test"]["passed"] is None


@pytest.mark.parametrize("groups", [[0] * 50, [0] * 25 + [1] * 25])
def test_the_intervals_that_remain_are_wide(groups):
    figures = calibrated(groups).judges["judge"]

    assert all(np.ptp(f.ci) > 0.5 for f in figures.values() if f.ci)


def test_enough_groups_give_a_verdict():
    assert calibrated(np.arange(500) // 25).status == "good"
