import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

import judgekit
from calibration import alignment
from judgekit.judges.local.judge import REVISION
from tests.support.provider import grade

FORMAT_1 = Path(__file__).with_name("format-1")


def lenient(count, seed=0):
    grades, labels = alignment.SIMULATIONS["A lenient probability"](
        np.random.default_rng(seed), count
    )
    pairs = enumerate(zip(grades["j"].tolist(), labels.tolist(), strict=True))
    return [{"id": f"{seed}-{n}", "j": j, "human": human} for n, (j, human) in pairs]


def saved(path="judge.json"):
    return json.loads(Path(path).read_text("utf-8"))


@pytest.fixture
def aligned(cli, jsonl):
    path = jsonl(lenient(300), "labelled.jsonl")
    return cli("align", path, "--judge-column", "j", "--out", "judge.json", "--json").json


def test_a_threshold_is_found_and_the_figures_match_an_oracle(aligned, cli):
    data = lenient(300)
    labels = [row["human"] for row in data]
    cli("score", "labelled.jsonl", "--judge", "judge.json", "--out", "out.jsonl")
    lines = map(json.loads, Path("out.jsonl").read_text("utf-8").splitlines())

    unseen = [line["judgekit"]["out_of_fold"] for line in lines]

    assert (aligned["adopted"], aligned["method"]) == (True, "threshold")
    assert 0.7 < saved()["recalibration"]["cuts"][0] < 0.87  # The best is at 0.79.
    before = cohen_kappa_score(labels, [float(row["j"] >= 0.5) for row in data])
    after = cohen_kappa_score(labels, unseen)
    found = [aligned[name]["value"] for name in ("before", "after", "gain")]
    assert found == pytest.approx([before, after, after - before])


def test_python_finds_the_learning_curve_only_for_the_json_or_a_page(aligned):
    found = judgekit.align("labelled.jsonl", judge_column="j")

    assert "Adopted" in repr(found)
    assert "curve" not in vars(found._result.findings)
    assert len(aligned["curve"]) == 4
    assert found.to_dict()["curve"] == aligned["curve"]


def test_calibrate_and_estimate_use_out_of_fold_grades_for_rows_that_were_learnt(aligned, cli):
    done = cli("calibrate", "labelled.jsonl", "--judge", "judge.json", "--json")
    scores = judgekit.evaluate("labelled.jsonl", judge="judge.json")["aligned"]

    assert done.json["judges"]["judge.json"]["kappa"] == aligned["after"]
    assert "learnt from 300 rows" in done.stderr
    with pytest.warns(UserWarning, match="learnt from 300 rows"):
        judgekit.estimate(scores, [row["human"] for row in lenient(300)])


def test_rank_corrects_only_by_labels_that_the_judge_has_not_seen(aligned, cli, jsonl):
    both = [row | {"system": "ab"[n % 2]} for n, row in enumerate(lenient(300) + lenient(80, 1))]
    cli("score", jsonl(both), "--judge", "judge.json", "--out", "out.jsonl")

    found = cli("rank", "out.jsonl", "--human", "human", "--json").json

    assert found["systems"]["a"]["labels_alone"]["n"] == 40


def test_a_cell_that_is_no_grade_is_a_failure(aligned):
    cells = [0.95, "0.1", None, "error", -1, 99]

    scores = judgekit.evaluate([{"j": cell, "x": 1} for cell in cells], judge="judge.json")

    assert scores["aligned"].values == [1, 0, None, None, None, None]


def test_no_gain_writes_nothing_and_says_how_many_labels_would_tell(cli, jsonl, aligned):
    earlier = Path("judge.json").read_bytes()
    rng = np.random.default_rng(0)
    data = [{"j": p, "human": int(rng.random() < p)} for p in rng.random(60).round(2)]

    done = cli("align", jsonl(data), "--judge-column", "j", "--out", "judge.json")

    assert (done.status, Path("judge.json").read_bytes()) == (0, earlier)
    assert "Not adopted" in done.stdout
    assert "more labels would tell" in " ".join(done.stdout.split())
    found = judgekit.align([row["j"] for row in data], [row["human"] for row in data])
    with pytest.warns(UserWarning, match="not written"):
        assert found.save("other.json") is None


def test_a_real_gain_that_only_reaches_a_constant_is_not_adopted():
    rng = np.random.default_rng(1)

    found = judgekit.align(rng.integers(1, 6, 300), rng.choice([3, 4, 4, 4, 5], 300))

    assert (found.measure, found.gain.ci[0] > 0, found.adopted) == ("mae", True, False)
    assert "reads nothing" in repr(found)


@pytest.mark.parametrize("seed", range(5))
def test_the_map_is_the_best_monotone_one(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(1, 6, 200)
    grades = (labels // 2 + rng.integers(0, 2, 200)).clip(1, 3)

    def error(levels):
        return abs(np.array(levels)[grades - 1] - labels).mean()

    found = judgekit.align(grades, labels)
    given = judgekit.evaluate([{"judge": g} for g in (1, 2, 3)], judge=found)["aligned"].values

    best = min(map(error, itertools.combinations_with_replacement(range(1, 6), 3)))
    assert given == sorted(given)
    assert found.method == "fit" or error(given) == pytest.approx(best)


def test_sampling_weights_move_the_threshold_and_the_figures():
    # Rows at 0.6 mostly pass in the sample, but each failure stands for twenty.
    grades = [0.2] * 60 + [0.6] * 100 + [0.9] * 60
    labels = [0] * 60 + [1] * 70 + [0] * 30 + [1] * 60
    chances = [1] * 130 + [0.05] * 30 + [1] * 60

    weighted = judgekit.align(grades, labels, probabilities=chances)

    assert not judgekit.align(grades, labels).adopted
    oracle = cohen_kappa_score(
        labels, [g > 0.8 for g in grades], sample_weight=1 / np.array(chances)
    )
    assert (weighted.adopted, weighted.after.value) == (True, pytest.approx(oracle))


def test_what_only_a_rows_own_group_could_teach_gains_nothing():
    groups = np.repeat(np.arange(30), 10)
    labels, grades = np.random.default_rng(0).integers(0, 2, 30)[groups], [0, 1] * 150

    found = judgekit.align(grades, labels, groups=groups, by=groups)

    assert (found.adopted, found.after.value < 0.1) == (False, True)


def test_several_judges_with_words_for_classes_are_combined():
    rng, words = np.random.default_rng(0), np.array(["billing", "legal", "other"])
    truth = rng.integers(0, 3, 400)
    judges = {n: words[(truth + (rng.random(400) < 0.2)) % 3].tolist() for n in "abc"}

    found = judgekit.align(judges, words[truth].tolist())

    row = {"a": "Legal", "b": "legal", "c": "other"}
    assert judgekit.evaluate([row], judge=found)["aligned"][0].label == "legal"


def test_a_graded_rubric_learns_pass_or_fail_and_keeps_that_scale(cli, jsonl, provider):
    server = provider(lambda call: grade(int(call.text.rpartition("Level ")[2][0])))
    data = [
        {
            "prediction": f"Level {n % 6}, {n}",
            "reference": "r",
            "human": ["fail", "pass"][n % 6 == 5],
        }
        for n in range(120)
    ]
    cli("score", jsonl(data), "--rubric", "mmrc", "--judge", server.model, "--out", "out.jsonl")

    done = cli("align", "out.jsonl", "--out", "judge.json", "--json")

    assert (done.json["method"], len(server.calls)) == ("threshold", 120)
    new = jsonl([{"prediction": f"Level {n}", "reference": "r", "human": n > 4} for n in (4, 5)])
    assert (
        cli("score", new, "--judge", "judge.json", "--out", "new.jsonl", "--json").json["mean"]
        == 0.5
    )
    assert (
        cli("calibrate", "new.jsonl", "--json").json["judges"]["judge.json"]["accuracy"]["value"]
        == 1
    )
    wrong = cli("score", new, "--judge", "judge.json", "--rubric", "semantic")
    assert (wrong.status, "aligned for the rubric 'mmrc'" in wrong.stderr) == (2, True)


def test_the_best_juror_is_found_inside_a_jury(cli, jsonl, rows, provider):
    sharp = provider({"It is not": grade(0), "Perhaps": grade(0), "": grade(1)})
    soft = [provider({"It is not": grade(0), "": grade(1)}) for _ in range(2)]
    jury = [each.model for each in (sharp, *soft)]
    judgekit.evaluate(rows(), judge=jury).save("out.jsonl")

    assert cli("align", "out.jsonl", "--out", "judge.json", "--json").json["after"]["value"] == 1
    assert judgekit.evaluate(rows(3, 600), judge="judge.json")["semantic"].values == [1, 0, 0]


@pytest.mark.parametrize("measure", ["kappa", "accuracy", "mae"])
def test_turning_a_tie_into_a_guess_at_one_side_is_no_gain(measure):
    said = ["a", "b", "tie", "tie"] * 100
    labels = ["a", "b", "a", "b"] * 40 + ["a", "b", "b", "b"] * 60

    found = judgekit.align({"j": said, "k": said}, labels, measure=measure)

    assert (found.adopted, found.gain.value) == (False, 0)


def test_a_second_judge_settles_the_firsts_ties():
    labels = ["a", "b"] * 100
    first, second = (
        [label if n // 2 % 2 == own else "tie" for n, label in enumerate(labels)] for own in (0, 1)
    )

    found = judgekit.align({"j": first, "k": second}, labels)

    rows = [{"j": "tie", "k": k} for k in ("a", "b", "tie")]
    assert [v.label for v in judgekit.evaluate(rows, judge=found)["aligned"]] == ["a", "b", "tie"]


def strict_rows(count, start=0):
    """People want the whole name, and the lexical judge is content with most of it."""
    kinds = [("Anna Maria Berg{}", 5), ("Maria Berg{}", 1), ("Tom", 0)]
    return [
        {"question": f"Who is {n}?", "reference": f"Anna Maria Berg{'x' * (n % 5)}"}
        | {"prediction": "It is " + kinds[n % 3][0].format("x" * (n % 5)), "human": kinds[n % 3][1]}
        for n in range(start, start + count)
    ]


def test_an_aligned_judge_works_in_pytest_and_in_a_benchmark(cli, jsonl, pytester):
    flags = ["--judge", "lexical", "--rubric", "mmrc", "--out", "judge.json", "--json"]
    assert cli("align", jsonl(strict_rows(90)).resolve(), *flags).json["adopted"]
    pytester.makepyfile(
        """
        import pytest

        @pytest.mark.parametrize("name", ["Anna Maria Berg", "Maria Berg"])
        def test_it(judge, name):
            judge.assert_score(f"It is {name}", "Anna Maria Berg", rubric="mmrc", at_least=3)
        """
    )
    answers = ["--data", "sample", "--model", "tests.aligning.test_recalibration:shrug"]

    for flags in ([], ["--judge-record=none"]):
        pytester.runpytest("--judge-model=judge.json", *flags).assert_outcomes(passed=1, failed=1)
    assert cli("bench", "mmrc", *answers, "--judge", "judge.json", "--json").json["failed"] == 0


def shrug(messages):
    return "Tom"


def test_a_judge_of_format_1_grades_as_it_did():
    expected = json.loads((FORMAT_1 / "grades.json").read_text("utf-8"))

    for name, grades in expected.items():
        rows = FORMAT_1 / "rows.jsonl"
        judge = saved(FORMAT_1 / f"{name}.json")
        # This is about the format. A judge that has been revised since is tested below.
        for each in judge["inputs"]:
            if each.get("revision") == 3:
                each["revision"] = REVISION
        Path("judge.json").write_text(json.dumps(judge), "utf-8")
        (found,) = judgekit.evaluate(rows, judge="judge.json").values()
        assert found.values == grades


def test_after_the_local_judge_is_revised_its_old_features_are_not_trusted():
    judge = saved(FORMAT_1 / "head.json")
    judge["inputs"][0]["revision"] = 1
    judge["fallback"] = {"of": "lexical", "cuts": [], "values": [2]}
    Path("judge.json").write_text(json.dumps(judge), "utf-8")

    with pytest.warns(UserWarning, match="Align it again"):
        assert judgekit.score(["Oslo"], ["Oslo"], judge="judge.json").values == [2]


@pytest.mark.parametrize("name", ["older-head.json", "head.json"])
def test_a_judge_that_was_aligned_with_revision_2_or_3_falls_back_on_its_plain_map(name):
    with pytest.warns(UserWarning, match="Align it again"):
        found = judgekit.evaluate(FORMAT_1 / "rows.jsonl", judge=FORMAT_1 / name)

    assert [scores.values for scores in found.values()] == [[1, 0, 1]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "Upgrade judgekit"),
        ({"kind": "other"}, "is not a judge"),
        ({"inputs": []}, "is damaged"),
        ({"recalibration": {"of": "j", "cuts": [1], "values": [0]}}, "damaged at recalibration"),
        ({"inputs": [{"name": "j", "middle": 0, "judge": ["judge.json"]}]}, "another judge's file"),
    ],
)
def test_a_faulty_file_is_refused(aligned, cli, change, message):
    Path("judge.json").write_text(json.dumps(saved() | change), "utf-8")

    done = cli("score", "labelled.jsonl", "--judge", "judge.json")

    assert (done.status, message in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (lambda n: {}, ["--limit", 10], "Only 10 rows"),
        (lambda n: {"human": 1}, [], "nothing to learn"),
        (lambda n: {"group": n % 3}, [], "in 3 groups"),
        (lambda n: {}, ["--out", "rows.jsonl"], "end it in .json"),
        (lambda n: {}, ["--out", "notes.json"], "would be lost"),
        (lambda n: {}, ["--out", "new.json", "--report", "new.json"], "already an input"),
        (lambda n: {}, ["--judge", "notes.json"], "aligned already"),
        (lambda n: {}, ["--measure", "f1"], "f1"),
    ],
)
def test_a_mistake_is_refused_before_any_call(cli, jsonl, rows, model, change, flags, message):
    Path("notes.json").write_text("{}", "utf-8")
    server, data = model(lambda *_: False), [row | change(n) for n, row in enumerate(rows())]

    done = cli("align", jsonl(data), "--judge", server.model, *flags)

    assert (done.status, server.calls) == (2, [])
    assert message in done.stderr


def test_calibrate_suggests_align_where_it_could_help(cli, jsonl):
    def suggested(data):
        return (
            "judgekit align"
            in cli("calibrate", jsonl(data), "--judge-column", "j", "--json").stdout
        )

    assert suggested(lenient(200))
    assert not suggested([row | {"j": row["human"]} for row in lenient(200)])


@pytest.mark.slow
@pytest.mark.parametrize("name", list(alignment.SIMULATIONS))
def test_shuffled_labels_are_seldom_adopted(name):
    assert alignment.adopted_by_chance(alignment.SIMULATIONS[name], 200) <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize("name", list(alignment.SIMULATIONS))
def test_the_gains_interval_holds_the_true_gain(name):
    assert alignment.covered(alignment.SIMULATIONS[name], 100, 200)[0] >= 0.93


@pytest.mark.slow
def test_tn_eval_gains_on_other_conversations(public_data):
    _, task, *_ = alignment.tasks(public_data("tn-eval").parent)

    splits = [alignment.one_split(task, seed)[1:3] for seed in range(alignment.SPLITS)]

    before, after = np.mean(splits, axis=0)
    assert (before < 0.48, after >= 0.54) == (True, True)


def test_a_threshold_is_found_for_a_judge_with_two_scores():
    found = judgekit.align([0.6, 0.9, 0.9, 0.9] * 50, [0, 1, 1, 1] * 50)

    assert (found.adopted, found.method, found.after.value) == (True, "threshold", 1)
