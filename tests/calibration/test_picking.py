"""The best judge's figure allows for its having been picked, on judges of known kappa."""

import numpy as np
import pytest
from pytest import approx

import judgekit

EQUAL = [0.5] * 12
ONE_CLEAR_WINNER = [0.9] + [0.5] * 5
STATUSES = ["poor", "weak", "promising", "good"]


def simulated(kappas, seed, size=60):
    """Judges with these true kappas, and the labels: even passes and failures."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=size)
    judges = {
        f"j{number}": np.where(rng.random(size) < (1 - kappa) / 2, 1 - labels, labels)
        for number, kappa in enumerate(kappas)
    }
    return judges, labels


def bias_and_coverage(kappas, runs):
    """Of the winner's figure, and then of its plain one."""
    errors = {"kappa": [], "plain_kappa": []}
    covered = {"kappa": [], "plain_kappa": []}
    for seed in range(runs):
        found = judgekit.calibrate(*simulated(kappas, seed))
        truth = kappas[int(found.best[1:])]
        for key in errors:
            figure = found.judges[found.best][key]
            errors[key].append(figure.value - truth)
            covered[key].append(figure.ci[0] <= truth <= figure.ci[1])
    return [(np.mean(errors[key]), np.mean(covered[key])) for key in errors]


def luck(found, measure="kappa"):
    figures = found.judges[found.best]
    return figures[f"plain_{measure}"].value - figures[measure].value


def test_the_best_of_equal_judges_is_not_flattered():
    (bias, coverage), (plain_bias, plain_coverage) = bias_and_coverage(EQUAL, 20)

    assert abs(bias) < 0.06 and plain_bias > 0.14
    assert coverage > plain_coverage


@pytest.mark.slow
@pytest.mark.parametrize(("kappas", "runs"), [(EQUAL, 130), (ONE_CLEAR_WINNER, 60)])
def test_bias_and_coverage(kappas, runs):
    (bias, coverage), plain = bias_and_coverage(kappas, runs)

    print(f"Bias {bias:+.3f}, coverage {coverage:.3f}; plain {plain[0]:+.3f}, {plain[1]:.3f}")
    assert abs(bias) < 0.03 and coverage >= 0.93


def test_a_single_judge_its_copies_and_a_clear_winner_keep_the_plain_figure():
    judges, labels = simulated([0.9, 0.3, 0.3], 0, size=200)
    alone = judgekit.calibrate(judges["j0"], labels).judges["judge"]

    for rivals in (judges, dict.fromkeys(judges, judges["j0"])):
        found = judgekit.calibrate(rivals, labels)
        assert found.judges[found.best]["kappa"] == alone["kappa"] == alone["plain_kappa"]
        assert "lowered" not in repr(found)


def test_copies_of_rivals_cost_nothing_more():
    judges, labels = simulated([0.5] * 4, 0)
    copies = {f"{name} again": grades for name, grades in judges.items()}

    once, twice = (judgekit.calibrate(each, labels) for each in (judges, judges | copies))

    assert luck(twice) == approx(luck(once)) and luck(once) > 0


def test_the_winner_has_one_figure_everywhere_and_the_report_says_why():
    judges, labels = simulated(EQUAL, 1)

    found = judgekit.calibrate(judges, labels)

    data, figures = found.to_dict(), found.judges[found.best]
    best, second = data["ranking"][:2]
    lowered, plain = figures["kappa"], figures["plain_kappa"]
    assert plain == judgekit.calibrate(judges[found.best], labels).judges["judge"]["kappa"]
    assert best["agreement"] == data["judges"][found.best]["kappa"] == lowered.to_dict()
    assert best["plain_agreement"] == data["judges"][found.best]["plain_kappa"] == plain.to_dict()
    assert second["agreement"] == second["plain_agreement"]
    assert second["gap"]["value"] == approx(second["agreement"]["value"] - plain.value)
    assert f"Its kappa is {lowered.value:.2f}" in data["summary"][0]
    assert f"lowered from the {plain.value:.2f} measured" in data["summary"][0]


@pytest.mark.parametrize("seed", range(3))
def test_no_runner_up_gets_a_better_verdict_than_the_winner(seed):
    found = judgekit.calibrate(*simulated([0.55] * 12, seed))

    statuses = [judge["status"] for judge in found.to_dict()["judges"].values()]
    assert found.status == max(statuses, key=STATUSES.index)


def test_the_gap_to_the_raters_is_lowered_too():
    judges, labels = simulated([0.8] + [0.6] * 8, 0)
    raters = {"ann": labels, "bo": judges.pop("j0")}

    found = judgekit.calibrate(judges, raters)

    gap = found.to_dict()["judges"][found.best]["human_gap"]["difference"]["value"]
    assert luck(found) > 0.02
    assert gap == approx(found.judges[found.best]["kappa"].value - found.humans["kappa"].value)


def test_graded_scales_are_lowered_by_their_own_measure():
    rng = np.random.default_rng(0)
    labels = rng.integers(1, 6, 60)
    judges = {name: (labels + rng.integers(-2, 3, 60)).clip(1, 5) for name in "abcdefgh"}

    assert luck(judgekit.calibrate(judges, labels), "weighted_kappa") > 0.02


def test_rows_repeated_within_groups_are_no_more_evidence():
    judges, labels = simulated(EQUAL, 1)
    repeated = {name: grades.repeat(5) for name, grades in judges.items()}

    grouped = judgekit.calibrate(repeated, labels.repeat(5), groups=np.arange(60).repeat(5))

    assert luck(grouped) == approx(luck(judgekit.calibrate(judges, labels)))
    assert luck(judgekit.calibrate(repeated, labels.repeat(5))) < luck(grouped) / 2


def test_rows_that_played_no_part_in_the_pick_dilute_its_luck():
    judges, labels = simulated(EQUAL, 1, size=100)
    judges["gaps"] = [None] * 40 + list(1 - labels[40:])

    found = judgekit.calibrate(judges, labels)

    best = found.to_dict()["ranking"][0]
    on_shared_rows = best["plain_agreement"]["value"] - best["agreement"]["value"]
    assert luck(found) == approx(0.6 * on_shared_rows) and on_shared_rows > 0
