"""pass^k and pass@k."""

from itertools import combinations
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import judgekit


def trials_of(tasks):
    rows = [{"task_id": t, "score": v} for t, own in enumerate(tasks) for v in own]
    return judgekit.report(rows).trials


@given(st.lists(st.lists(st.integers(0, 1), min_size=3, max_size=5), min_size=2, max_size=6))
def test_the_figures_agree_with_counting_every_choice_of_trials(tasks):
    found = trials_of(tasks)

    for k in (1, 2, 3):
        for figures, holds in ((found.pass_all, all), (found.pass_any, any)):
            counted = fmean(fmean(map(holds, combinations(own, k))) for own in tasks)
            assert (figures[k].value, figures[k].n) == (pytest.approx(counted), len(tasks))


def test_an_unscored_trial_is_no_failure():
    assert trials_of([[1, 1, None], [1, 1, 1], [1, 1, 1]]).pass_all[3].value == 1


def test_there_are_none_without_repeats_or_for_other_grades():
    turns = [{"session_id": n // 2, "question": f"Q{n}", "score": n % 2} for n in range(8)]

    assert judgekit.report(turns).trials is None
    assert trials_of([[0.5, 1], [0, 1]]) is None


def test_repeated_questions_are_trials_of_one_task():
    scores = judgekit.score(list("aaab"), list("aaaa"), "exact", questions=list("xxyy"))

    assert scores.to_dict()["trials"]["pass_all"]["2"]["value"] == 0.5
    assert "pass^k" in repr(scores)


@pytest.mark.slow
def test_the_interval_covers_the_true_chance():
    """Tasks' chances follow Beta(0.5, 0.5), under which three trials all pass 5/16 of the time."""
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        tasks = rng.random((30, 4)) < rng.beta(0.5, 0.5, (30, 1))
        low, high = trials_of(tasks.astype(int).tolist()).pass_all[3].ci
        covered += low <= 5 / 16 <= high

    assert covered >= 0.93 * 300


def test_tau_benchs_figures(public_data, cli):
    found = cli("report", public_data("tau-bench/airline.json"), "--json").json["trials"]

    assert {
        name: [round(f["value"], 4) for f in each.values()] for name, each in found.items()
    } == {
        "pass_all": [0.3387, 0.1935, 0.1452, 0.1290],
        "pass_any": [0.3387, 0.4839, 0.5806, 0.6452],
    }


def test_a_trial_that_crashed_did_not_pass():
    trial = {"prediction": "Done.", "score": 1}
    crash = {"prediction": None, "error": "TimeoutError"}
    rows = [{"task_id": task} | each for task in range(5) for each in (trial, trial, crash, crash)]

    assert judgekit.report(rows).trials.pass_all[2].value == pytest.approx(1 / 6)


def test_runs_pair_by_their_task_although_a_simulated_user_words_it_differently():
    def runs(wording):
        rows = []
        for task in range(12):
            chat = [{"role": "user", "content": f"{wording} {task}"}]
            chat.append({"role": "assistant", "content": "Done."})
            rows.append({"id": f"{task}-0", "task_id": task, "trial": 0, "messages": chat})
        return [row | {"score": 1} for row in rows]

    assert judgekit.diff(runs("Please cancel"), runs("I must call off")).n == 12


def test_a_trial_that_stands_twice_is_named():
    rows = [{"task_id": task, "trial": trial, "score": 1} for task in "ab" for trial in (0, 1)]

    assert not any("earlier row" in text for text in judgekit.report(rows).to_dict()["notices"])
    assert "trial of 1 row" in judgekit.report([*rows, rows[0]]).to_dict()["notices"][-1]


def test_whole_runs_are_not_shown_to_a_judge_as_answers(provider):
    judge = provider("Done.")
    run = {"messages": [{"role": "user", "content": "Hi"}], "human": 1}

    with pytest.raises(judgekit.DataError, match="evaluate"):
        judgekit.score([run], rubric="goal", judge=judge.model)
    assert not judge.calls
