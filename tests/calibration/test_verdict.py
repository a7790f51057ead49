"""What the report concludes and advises, for simulated judges of known quality."""

import json

import numpy as np
import pytest
from pytest import approx

import judgekit
from judgekit import UsageError, Verdict


class World:
    def __init__(self, size=600, rate=0.7):
        self.rng = np.random.default_rng(0)
        self.truth = (self.rng.random(size) < rate).astype(int)

    def noisy(self, error, base=None):
        base = self.truth if base is None else base
        return np.where(self.rng.random(len(base)) < error, 1 - base, base)

    def raters(self, error=0.05):
        return {"ann": self.noisy(error), "bo": self.noisy(error)}


def said(calibration, key="summary"):
    return " ".join(calibration.to_dict()[key])


@pytest.mark.parametrize(
    ("error", "status", "opening"),
    [
        (0.02, "good", "Yes: judge can stand in"),
        (0.17, "weak", "Only for averages, once corrected"),
        (0.35, "poor", "No: judge agrees too little"),
        (0.5, "poor", "No: judge has not shown"),
        (0.95, "poor", "No: judge tends to say the opposite"),
    ],
)
def test_the_verdict_follows_the_judges_quality(error, status, opening):
    world = World()
    found = judgekit.calibrate(world.noisy(error), world.raters())

    assert found.status == status
    assert said(found).startswith(opening)


def test_a_good_judge_with_few_labels_is_only_promising():
    world = World(50)
    found = judgekit.calibrate(world.noisy(0.1), world.truth)

    assert found.status == "promising"
    assert "second person" in said(found, "next_steps")


def test_a_judge_that_passes_everything_is_exposed():
    world = World(200, rate=0.9)
    found = judgekit.calibrate([1] * 200, world.raters(0.04), epsilon=0.2)

    assert found.status == "poor"
    assert found.to_dict()["judges"]["judge"]["alt_test"]["passed"]
    assert "always says 1 also passes the alt-test" in said(found, "warnings")


def test_one_disagreement_in_twenty_gives_alpha_zero_and_says_why():
    found = judgekit.calibrate([1] * 20, [1] * 19 + [0])

    assert found.judges["judge"]["alpha"].value == 0
    assert found.status == "unknown"
    assert "too few failures to tell" in said(found)
    assert "matches 95% of the labels" in said(found)


def test_undefined_figures_say_why_and_the_rest_renders(tmp_path):
    found = judgekit.calibrate([1] * 25, {"ann": [1] * 25, "bo": [None] * 25})

    assert found.judges["judge"]["kappa"].why == "only one label was used"
    assert found.humans["alpha"].why == "no row has two labels"
    assert found.judges["judge"]["accuracy"].value == 1
    for name in ("r.html", "r.md", "r.txt", "r.json"):
        assert "only one label was used" in found.save(tmp_path / name).read_text("utf-8")
    assert json.loads((tmp_path / "r.json").read_text("utf-8")) == found.to_dict()


def test_raters_who_disagree_cannot_vouch_for_a_judge():
    world = World()
    found = judgekit.calibrate(world.truth, world.raters(0.3))

    assert found.status == "unknown"
    assert "raters agree too little" in said(found)


def test_failures_are_counted_and_never_scored():
    world = World()
    judge = [None if row % 3 == 0 else value for row, value in enumerate(world.truth)]

    found = judgekit.calibrate(judge, {"ann": world.truth, "bo": world.noisy(0.05)})

    data = found.to_dict()
    assert (data["judges"]["judge"]["failed"], found.judges["judge"]["kappa"].n) == (200, 400)
    assert found.humans["kappa"].n == 600
    assert found.status == "weak" and "has none for 33%" in said(found)


def test_the_cheapest_judge_within_the_margin_is_named():
    world = World(1500)
    best = world.noisy(0.02)
    judges = {"small": world.noisy(0.2), "large": best, "medium": world.noisy(0.015, best)}
    costs = {"large": 9, "medium": 1, "small": 0.1}

    found = judgekit.calibrate(judges, world.raters(), costs=costs)

    ranking = found.to_dict()["ranking"]
    assert [(s["judge"], s["within_margin"]) for s in ranking] == [
        *(("large", True), ("medium", True), ("small", False))
    ]
    assert ranking[1]["gap"]["value"] == approx(
        found.judges["medium"]["kappa"].value - found.judges["large"]["kappa"].value
    )
    assert found.best_value == "medium"
    assert judgekit.calibrate(judges, world.truth, costs=costs, margin=0.01).best_value == "large"
    del costs["medium"]  # Unknown is not free.
    assert judgekit.calibrate(judges, world.truth, costs=costs).best_value == "large"


def test_a_judge_cannot_win_by_skipping_the_hard_rows():
    world = World()
    steady = np.concatenate([world.noisy(0.5)[:150], world.truth[150:]])
    choosy = [None] * 150 + list(world.noisy(0.05)[150:])

    found = judgekit.calibrate(
        {"choosy": choosy, "steady": steady, "dead": [None] * 600}, world.truth
    )

    assert [s["judge"] for s in found.to_dict()["ranking"]] == ["steady", "choosy", "dead"]


def test_leniency_and_a_weak_slice_are_pointed_out():
    world = World()
    topics = np.array(["maths", "prose", "code"] * 200)
    judge = np.where(topics == "maths", 1, world.truth)

    steps = said(judgekit.calibrate(judge, world.truth, by={"topic": topics}), "next_steps")

    assert "judge is lenient" in steps and "where topic is maths" in steps


def test_hand_picked_labels_are_noticed():
    world = World()
    judge = world.noisy(0.1)
    labels = [
        y if f == 0 or row < 40 else None
        for row, (f, y) in enumerate(zip(judge, world.truth, strict=True))
    ]

    found = judgekit.calibrate(judge, labels, costs={"judge": 1})

    assert (found.status, found.best_value) == ("unknown", None)
    assert "not look like a random sample" in said(found, "summary")
    assert (found.judges["judge"]["estimate"].value, found.humans["mean"].value) == (None, None)


def test_escalating_the_unsure_rows_reaches_the_second_judge():
    world = World()
    unsure = np.arange(600) % 5 == 0
    first = [
        Verdict(float(guess if doubt else truth), confidence=0.55 if doubt else 0.97)
        for truth, guess, doubt in zip(world.truth, world.noisy(0.5), unsure, strict=True)
    ]
    judges = {"cheap": first, "dear": world.noisy(0.03)}

    found = judgekit.calibrate(judges, world.truth, costs={"dear": 10})

    (curve,) = found.to_dict()["escalation"]
    none, fifth, everything = curve["points"]
    assert [point["share"] for point in curve["points"]] == [0, 0.2, 1]
    assert none["agreement"] == found.judges["cheap"]["kappa"].to_dict()
    assert everything["agreement"] == found.judges["dear"]["kappa"].to_dict()
    assert (fifth["below"], fifth["cost_per_1000"]) == (0.8, 2)
    assert "escalate below 0.8" in said(found, "next_steps")


def test_results_of_score_bring_their_scale_groups_and_texts():
    answers, labels = ["Oslo", "Lima"] * 15, ["yes", "no"] * 14 + ["no", "no"]
    scores = judgekit.score(answers, ["Oslo"] * 30, rubric="exact", groups=[1, 2, 3] * 10)

    found = judgekit.calibrate(scores, {"ann": labels})

    assert found.to_dict()["disagreements"][0]["texts"]["Answer"] == "Oslo"
    assert "from 3 groups" in said(found, "warnings")
    assert found.to_pandas().set_index("figure").loc["accuracy", "value"] == approx(29 / 30)
    assert "<table" in found._repr_html_()


def test_many_raters_with_a_few_labels_each_are_a_crowd():
    world = World(300)
    raters = {
        f"w{n}": [
            y if row // 10 in (n, (n + 1) % 30) else None for row, y in enumerate(world.truth)
        ]
        for n in range(30)
    }

    found = judgekit.calibrate(world.truth, raters)

    assert found.humans["kappa"].value == found.judges["judge"]["kappa"].value == 1
    assert "one crowd" in said(found, "warnings")


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([1, 0], [1]), {}, "judge has length 2, but human has length 1"),
        (([], []), {}, "no rows"),
        (([1, 0], [None, ""]), {}, "No row has a label"),
        (("10", [1, 0]), {}, "Put it in a list"),
        (([1, 0], [1, 0]), {"level": "ratio"}, "nominal, ordinal or interval"),
        (([1, 0], [1, 0]), {"epsilon": 2}, "between 0 and 1"),
        (([1, 0], [1, 0]), {"costs": {"jugde": 1}}, "Did you mean 'judge'"),
        (([1, 0], [1, 0]), {"probabilities": [0.5, 0]}, "index 1, but its probability"),
        (([1, 0], [1, 0]), {"probabilities": [0.5, "1/2"]}, "not a probability"),
    ],
)
def test_bad_input_is_explained(arguments, options, message):
    with pytest.raises(UsageError, match=message):
        judgekit.calibrate(*arguments, **options)
