"""A scale of categories has a share for each, and no mean, in every command."""

import json
from pathlib import Path

import pytest
from scipy.stats import binomtest

import judgekit
from tests.support.provider import grade

RUBRIC = """{#
requires = ["prediction"]
scale = { kind = "categories", values = ["none", "rude", "late", "404"] }
#}
Sort it. {{ prediction | tagged("answer") }}"""
JUDGE = "def sort(case):\n    return case.prediction\n"


def rows_with(**counts):
    names = [name.removeprefix("_") for name, count in counts.items() for _ in range(count)]
    return [
        {"question": f"Question {n}?", "prediction": name, "shop": "ab"[n % 2], "human": name}
        for n, name in enumerate(names)
    ]


OLD, NEW = (
    rows_with(none=60, rude=10, late=20, _404=10),
    rows_with(none=30, rude=40, late=20, _404=10),
)


@pytest.fixture
def graded(cli, jsonl):
    Path("faults.j2").write_text(RUBRIC)
    Path("category_judge.py").write_text(JUDGE)

    def score(rows, out, *flags):
        judging = ["--rubric", "faults.j2", "--judge", "category_judge.py:sort"]
        return cli("score", jsonl(rows), *judging, "--out", out, *flags)

    return score


@pytest.mark.parametrize("out", ["r.jsonl", "r.csv"])
def test_each_category_has_a_share_that_is_read_back(cli, graded, out):
    found = graded(OLD, out, "--by", "shop", "--json").json

    assert found["mean"] is None
    assert {name: each["value"] for name, each in found["shares"].items()} == {
        "none": 0.6,
        "rude": 0.1,
        "late": 0.2,
        "404": 0.1,
    }
    wilson = binomtest(60, 100).proportion_ci(method="wilson")
    assert found["shares"]["none"]["ci"] == pytest.approx(list(wilson), abs=0.01)
    assert found["by"]["shop"]["a"]["shares"]["late"] == found["by"]["shop"]["b"]["shares"]["late"]
    again = cli("report", out, "--by", "shop", "--json").json
    assert (again["shares"], again["by"]) == (found["shares"], found["by"])


def test_no_output_gives_a_mean_or_a_number_for_a_category(graded):
    done = graded(
        [*OLD, OLD[0] | {"prediction": "2"}], "r.jsonl", "--by", "shop", "--report", "r.html"
    )

    assert "mean" not in done.stdout.lower()
    assert "the judge failed on 1" in done.stdout
    assert "commonest category is “none”" in Path("r.html").read_text("utf-8")
    assert json.loads(Path("r.jsonl").read_text().splitlines()[60])["value"] == "rude"


def test_diff_and_its_gate_go_by_the_categories_that_are_named(cli, graded):
    graded(OLD, "old.jsonl")
    graded(NEW, "new.jsonl")

    def gate(*flags):
        return cli("diff", "old.jsonl", "new.jsonl", "--fail-on", "worse", *flags).status

    found = cli("diff", "old.jsonl", "new.jsonl", "--json", "--report", "d.html").json["metrics"]

    assert [each["verdict"] for each in found.values()][:2] == ["fell", "rose"]
    assert found["rude"]["difference"] == pytest.approx(0.3)
    assert [gate(), gate("--lower", "rude"), gate("--lower", "late")] == [2, 1, 0]
    board = judgekit.rank(["old.jsonl", "new.jsonl"], metric="rude", lower="rude")
    assert board.systems["old"].rank == 1


def test_calibrate_gives_each_categorys_true_share(cli, graded):
    rows = [row | {"human": "late"} if n < 10 else row for n, row in enumerate(OLD)]
    graded(rows, "r.jsonl")

    done = cli("calibrate", "r.jsonl", "--json", "--report", "c.html", "--out", "c.jsonl")

    (judge,) = done.json["judges"].values()
    assert judge["accuracy"]["value"] == pytest.approx(0.9)
    assert judge["mean"]["value"] is None
    assert judge["classes"]["late"]["estimate"]["value"] == pytest.approx(0.3)
    assert judge["classes"]["none"]["estimate"]["value"] == pytest.approx(0.5)
    assert judgekit.report("c.jsonl").shares["none"].value == 0.6
    assert "categories" in cli("align", "r.jsonl").stderr


def test_a_jury_votes_and_no_grade_is_weighted(provider):
    server = provider(lambda call: grade("late" if call.body["model"] == "c" else "rude"))

    scores = judgekit.score(["Go away."], rubric=RUBRIC, judge=[*map(server.named, "abc")])

    assert (scores[0].label, scores[0].spread, scores.mean) == ("rude", None, None)
    assert scores.shares["rude"].value == 1
    with pytest.raises(judgekit.RubricError, match="to weight"):
        judgekit.score(["Go away."], rubric=RUBRIC, judge=server.model, weighted=True)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ('values = ["a", "A"] }', "distinct name"),
        ("values = { a = 1 } }", "must list the categories"),
        ('values = ["x", "y"] }\nbetter = "lower"', "take no better"),
    ],
)
def test_a_faulty_scale_is_refused(header, message):
    text = f'{{#\nscale = {{ kind = "categories", {header}\n#}}\n{{{{ prediction }}}}'

    with pytest.raises(judgekit.RubricError, match=message):
        judgekit.score(["x"], rubric=text, judge=len)


def test_a_project_gates_on_a_categorys_share(cli, graded, jsonl):
    opening = '[evals.tone]\ndata = "rows.jsonl"\nrubric = "faults.j2"\n'
    opening += 'judge = "category_judge.py:sort"\n'
    statuses = []
    for gate in ("at_most = { rude = 0.2 }", 'fail_on = "worse"\nlower = "rude"'):
        Path("judgekit.toml").write_text(opening + gate)
        for rows, flags in ((OLD, ["--accept"]), (OLD, []), (NEW, [])):
            jsonl(rows)
            statuses.append(cli("run", *flags).status)

    assert statuses == [0, 0, 1] * 2


def test_pytest_gates_on_a_categorys_share(pytester):
    old, new = ([row["prediction"] for row in rows] for rows in (OLD, NEW))
    pytester.makepyfile(
        f"""
        OLD, NEW = {old}, {new}
        SETTINGS = dict(rubric={RUBRIC!r}, judge=lambda case: case.prediction)
        SETTINGS["questions"] = list(map(str, range(100)))

        def test_few_were_rude(judge):
            judge.assert_mean(OLD, metric="rude", at_most=0.2, **SETTINGS)

        def test_no_more_are_late(judge):
            judge.assert_not_worse(NEW, OLD, lower="late", **SETTINGS)

        def test_few_are_rude(judge):
            judge.assert_mean(NEW, metric="rude", at_most=0.2, **SETTINGS)

        def test_no_more_are_rude(judge):
            judge.assert_not_worse(NEW, OLD, lower="rude", **SETTINGS)
        """
    )

    done = pytester.runpytest("-rf")

    done.assert_outcomes(passed=2, failed=2)
    done.stdout.fnmatch_lines(["FAILED *test_few_are_rude*", "FAILED *test_no_more_are_rude*"])
