"""Ratings from votes, against statsmodels and against public data."""

import csv
import math
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

import judgekit

POINTS = 400 / math.log(10)
TRUE = {"alpha": 1.0, "beta": 0.4, "gamma": 0.3, "delta": -1.7}


def simulated(count, seed=0):
    rng, rows = random.Random(seed), []
    for number in range(count):
        a, b = rng.sample(list(TRUE), 2)
        lengths = [rng.randint(50, 300) * (3 if name == "delta" else 1) for name in (a, b)]
        lead = TRUE[a] - TRUE[b] + 2 * (lengths[0] - lengths[1]) / sum(lengths)
        lead += math.log(1 / rng.random() - 1)
        row = {"model_a": a, "model_b": b, "group": number // 4}
        row |= {"length_a": lengths[0], "length_b": lengths[1]}
        row["winner"] = vote(lead + 1.5 * ((a == "gamma") - (b == "gamma")))
        rows.append(row | {"human": vote(lead)})
    return rows


def vote(lead):
    return "tie" if abs(lead) < 0.3 else "model_a" if lead > 0 else "model_b"


def oracle(rows, column, *, lengths=False):
    """Each system's rating and its clustered standard error, from a binomial GLM."""
    frame = pd.DataFrame(rows)
    names = sorted({*frame.model_a, *frame.model_b})
    design = [(frame.model_a == n) * 1.0 - (frame.model_b == n) for n in names[1:]]
    if lengths:
        design.append((frame.length_a - frame.length_b) / (frame.length_a + frame.length_b))
    won = frame[column].map({"model_a": 1, "left": 1, "model_b": 0, "right": 0}).fillna(0.5)
    groups = frame["group"].factorize()[0] if "group" in frame else np.arange(len(frame))
    fit = sm.GLM(won.to_numpy(), np.array(design).T, sm.families.Binomial()).fit(
        cov_type="cluster", cov_kwds={"groups": groups}
    )
    centring = (np.eye(len(names)) - 1 / len(names))[:, 1:]
    centring = np.pad(centring, ((0, 0), (0, int(lengths))))
    errors = np.sqrt(np.diag(centring @ fit.cov_params() @ centring.T))
    return dict(
        zip(
            names,
            zip(1000 + POINTS * centring @ fit.params, POINTS * errors, strict=True),
            strict=True,
        )
    )


def width(figure):
    return figure["ci"][1] - figure["ci"][0]


def votes(*games):
    return [{"model_a": a, "model_b": b, "winner": w} for a, b, w, n in games for _ in range(n)]


@pytest.mark.parametrize("lengths", [False, True])
def test_ratings_and_errors_match_a_clustered_glm(lengths):
    rows = simulated(2000)

    board = judgekit.rank(rows, equal_length=lengths)

    for name, (rating, error) in oracle(rows, "winner", lengths=lengths).items():
        assert board.systems[name].value == pytest.approx(rating, abs=0.1)
        assert board.systems[name].ci[1] - rating == pytest.approx(1.96 * error, rel=0.03)


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_order_and_sides_of_the_votes_change_nothing(seed):
    rows = simulated(150, seed)
    other = {"model_a": "model_b", "model_b": "model_a", "tie": "tie"}
    mirrored = [
        {"model_a": r["model_b"], "model_b": r["model_a"], "winner": other[r["winner"]]}
        | {"group": r["group"]}
        for r in reversed(rows)
    ]

    first, second = (judgekit.rank(each).systems for each in (rows, mirrored))

    assert np.mean([each.value for each in first.values()]) == pytest.approx(1000)
    for name, each in first.items():
        assert (second[name].ci, second[name].rank_ci) == (pytest.approx(each.ci), each.rank_ci)
        assert each.rank_ci[0] <= each.rank <= each.rank_ci[1]


def test_labels_correct_a_judge_that_favours_one_system(cli, jsonl):
    truth = oracle(simulated(6000), "human")

    systems = cli("rank", jsonl(hidden()), "--human", "human", "--json").json

    gamma = systems["systems"]["gamma"]
    assert gamma["judge"]["ci"][0] > truth["gamma"][0] + 50
    for name, each in systems["systems"].items():
        assert each["ci"][0] < truth[name][0] < each["ci"][1]
        assert width(each) < 0.9 * width(each["labels_alone"])


def hidden():
    return [row | {"human": None} if n % 10 else row for n, row in enumerate(simulated(6000))]


@pytest.mark.parametrize("judge", ["model_a", "random", "error"])
def test_useless_judge_costs_nothing(judge):
    rng = random.Random(0)
    guesses = ["model_a", "model_b"] if judge == "random" else [judge]
    rows = [row | {"winner": rng.choice(guesses)} for row in hidden()]

    for each in judgekit.rank(rows, human="human").to_dict()["systems"].values():
        assert width(each) <= width(each["labels_alone"]) + 1e-9
        assert each["value"] == pytest.approx(each["labels_alone"]["value"], abs=8)


def test_equal_systems_share_a_rank_and_nobody_wins(cli, jsonl):
    rows = jsonl(votes(("x", "y", "a", 30), ("x", "y", "b", 30)))

    systems = cli("rank", rows, "--json").json["systems"]

    assert [(each["rank"], each["rank_ci"]) for each in systems.values()] == [(1, [1, 2])] * 2
    assert "No winner: there is a tie between x and y" in cli("rank", rows).stdout


def test_unbeaten_system_is_first_with_a_finite_rating_and_a_warning():
    rows = votes(("x", "y", "a", 40), ("y", "z", "a", 25), ("y", "z", "b", 15))

    with pytest.warns(UserWarning, match="no limit on the rating of x"):
        top = judgekit.rank(rows).systems["x"]

    assert top.rank_ci == (1, 1)
    assert 1200 < top.value < top.ci[1] < 2000


def test_systems_that_never_meet_are_not_set_against_each_other():
    rows = votes(("x", "y", "a", 9), ("y", "z", "tie", 9), ("x", "z", "b", 9), ("p", "q", "a", 9))

    with pytest.warns(UserWarning, match="connects them to the others: p and q"):
        systems = judgekit.rank(rows).systems

    assert [name for name, each in systems.items() if each.rank is None] == ["p", "q"]
    assert systems["p"].value is None


def test_failed_vote_is_not_a_tie(cli, jsonl):
    good = votes(("x", "y", "a", 30), ("x", "y", "b", 10))
    rows = jsonl(good + votes(("x", "y", "error", 20), ("x", "y", None, 20), ("x", "x", "a", 1)))

    result = cli("rank", rows, "--json")

    assert result.json["systems"]["x"]["value"] == pytest.approx(1000 + POINTS * math.log(3) / 2)
    assert "40 of 81 rows have no vote" in result.stderr
    assert "1 vote between a system and itself" in result.stderr


@pytest.mark.parametrize(
    ("won", "lost", "flags"),
    [
        ("A", "B", []),
        ("left", "right", []),
        ("x", "y", []),
        (1, 0, []),
        (1, 2, ["--map", "1=a", "--map", "2=b"]),
    ],
)
def test_votes_are_read_in_their_usual_spellings(cli, jsonl, won, lost, flags):
    rows = jsonl(votes(("x", "y", won, 30), ("x", "y", lost, 10)))

    pair = cli("rank", rows, "--json", *flags).json["pairs"][0]

    assert (pair["a"], pair["wins"], pair["losses"]) == ("x", 30, 10)


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (votes(("x", "y", 2, 3)), [], "line 1: '2' in the column 'winner' is not a vote"),
        (votes(("x", "y", 1, 3), ("x", "y", 2, 3)), ["--map", "2=b"], "meaning of 1"),
        (votes(("x", None, "a", 3)), [], "line 1 has no model_b"),
        (votes(("x", "y", "a", 3)), ["--equal-length"], "length_a and length_b"),
        (votes(("x", "y", "a", 3)), ["--baseline", "x"], "Add --judge"),
        ([{"model_a": "x", "model_b": "y", "vote": "a"}], [], "--judge-column NAME"),
        ([{"left": "x", "right": "y", "winner": "a"}], [], "--column model_a=NAME"),
    ],
)
def test_unclear_votes_are_refused(cli, jsonl, rows, flags, message):
    result = cli("rank", jsonl(rows), *flags)

    assert (result.status, message in result.stderr) == (2, True), result.stderr


def test_names_stay_text_in_every_format(cli, jsonl):
    names = ["=cmd|x_1 & <b>50%</b>", "y"]
    rows = jsonl(votes((*names, "a", 30), (*names, "b", 10), ("y", "$z$", "tie", 10)))

    for suffix in ("tex", "csv", "md", "html"):
        assert cli("rank", rows, "--report", f"t.{suffix}").status == 0

    assert r"=cmd\textbar{}x\_1 \& \textless{}b\textgreater{}50\%" in Path("t.tex").read_text()
    assert "<b>50" not in Path("t.md").read_text() + Path("t.html").read_text()
    first = next(csv.DictReader(Path("t.csv").read_text("utf-8-sig").splitlines()))
    assert (first["System"], first["Possible ranks"]) == (f"'{names[0]}", "1 to 2")


def test_arena_ratings_match_the_published_ones_and_the_oracle(cli, public_data):
    path = public_data("arena/data.csv")

    systems = cli("rank", path, "--human", "human", "--json").json["systems"]

    published = {"gpt-4": 1237.2, "claude-v1": 1199.3, "vicuna-13b": 1059.3, "llama-13b": 818.3}
    assert {name: round(systems[name]["value"], 1) for name in published} == published
    for name, (rating, _) in oracle(pd.read_csv(path), "human").items():
        assert systems[name]["value"] == pytest.approx(rating, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("judge", ["judge_gpt4", "judge_opus", "judge_gpt35"])
def test_a_tenth_of_arenas_votes_covers_the_full_ratings(public_data, judge):
    frame = pd.read_csv(public_data("arena/data.csv"))[["model_a", "model_b", "human", judge]]
    full, covered, widths = oracle(frame, "human"), [], []

    for seed in range(25):
        part = frame.assign(human=frame.human.sample(frac=0.1, random_state=seed))
        board = judgekit.rank(part, human="human", judge_column=judge).to_dict()
        for name, each in board["systems"].items():
            covered.append(each["ci"][0] <= full[name][0] <= each["ci"][1])
            widths.append(width(each) / width(each["labels_alone"]))

    print(f"{judge}: coverage {np.mean(covered):.3f}, width {np.mean(widths):.3f} of the labels'")
    assert np.mean(covered) >= 0.93
    assert max(widths) <= 1 + 1e-9


def test_llmfao_intervals_rest_on_its_thirteen_prompts(cli, public_data):
    command = ["rank", public_data("llmfao/data.csv"), "--human", "human", "--json"]

    grouped, plain = (cli(*command, *f).json["systems"] for f in ([], ["--column", "group="]))

    assert np.median([width(grouped[name]) / width(plain[name]) for name in grouped]) > 1.5
