"""Several metrics in one pass, and through each command that reads them."""

import csv
import json
from pathlib import Path

import pytest

import judgekit
from judgekit.datasets import read_table
from tests.support.provider import Status, grade

ROWS = [
    {"id": n, "question": f"Q{n}?", "reference": "Oslo", "model": "ab"[n % 2], "human": int(n < 30)}
    | {"prediction": "Oslo" if n < 30 else "I don't know."}
    for n in range(40)
]
TWO = ["--rubric", "exact", "--rubric", "refusal", "--judge", "lexical"]
CRITERIA = ["polite", "short"]


def by_words(call):
    """Passes each criterion that the answer names."""
    answer = call.text.rpartition("<answer>")[2].partition("</answer>")[0]
    keys = [key for key in call.schema["properties"] if key != "reason"]
    reason = "\n".join(f"{key}: About {key}." for key in keys)
    return json.dumps({"reason": reason} | {key: int(key in answer) for key in keys})


def test_each_rubric_is_a_metric_with_its_own_figure_and_verdict(cli, jsonl):
    result = cli("score", jsonl(ROWS), *TWO, "--by", "system", "--json", "--out", "out.jsonl").json

    assert {name: f["value"] for name, f in result["metrics"].items()} == {
        "exact": 0.75,
        "refusal": 0.25,
    }
    assert result["metrics"]["exact"]["ci"] == pytest.approx([0.598, 0.858], abs=0.01)
    assert result["by"]["model"]["a"]["metrics"]["refusal"]["n"] == 20
    last = list(read_table("out.jsonl"))[-1].values["judgekit"]["metrics"]
    assert (last["exact"]["value"], last["refusal"]["label"]) == (0, "abstained")
    assert last["exact"]["reason"] != last["refusal"]["reason"]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_in_a_sheet_each_metric_is_a_column_and_reads_back(cli, jsonl, name):
    cli("score", jsonl([row | {"exact": "mine"} for row in ROWS]), *TWO, "--out", name)

    row = list(read_table(name))[-1].values

    assert (row["exact"], float(row["exact_value"]), float(row["refusal"])) == ("mine", 0, 1)
    assert row["refusal_reason"]
    assert cli("diff", name, name, "--json").json["metrics"]["refusal"]["new"]["value"] == 0.25


def test_each_criterion_is_a_metric_with_its_own_reason(provider):
    server = provider(by_words)
    rows = [{"prediction": "polite", "reference": "polite"}]

    results = judgekit.evaluate(rows, "exact", criteria=CRITERIA, judge=server.model)

    assert {name: each.mean for name, each in results.items()} == {
        "exact": 1, "criteria": 0.5, "polite": 1, "short": 0,
    }  # fmt: skip
    assert [results[name][0].reason for name in CRITERIA] == ["About polite.", "About short."]
    assert [part.name for part in results["criteria"][0].parts] == CRITERIA
    assert (results.usage.calls, len(server.calls)) == (1, 1)


def test_one_metrics_failure_costs_neither_the_other_nor_becomes_a_grade(provider, cli, jsonl):
    server = provider([grade("answered"), Status(401)])
    flags = [
        "--rubric",
        "refusal",
        "--rubric",
        "exact",
        "--judge",
        server.model,
        "--concurrency",
        1,
    ]

    result = cli("score", jsonl(ROWS), *flags, "--json")

    assert (result.status, result.json["scored"], result.json["failed"]) == (3, 1, 39)
    assert {name: f["n"] for name, f in result.json["metrics"].items()} == {
        "refusal": 1,
        "exact": 40,
    }


def test_calibrate_and_label_work_on_one_metric(cli, jsonl):
    cli("score", jsonl(ROWS), *TWO, "--out", "out.jsonl")

    for command in ("calibrate", "label"):
        assert "Choose one with --metric" in cli(command, "out.jsonl").stderr
    assert "Did you mean 'refusal'" in cli("calibrate", "out.jsonl", "--metric", "refusl").stderr
    judges = cli("calibrate", "out.jsonl", "--metric", "exact", "--json").json["judges"]
    assert judges["rule"]["accuracy"]["value"] == 1

    cli("label", "out.jsonl", "--metric", "refusal", "-n", 40, "--out", "sheet.csv")
    with Path("sheet.csv").open(encoding="utf-8-sig") as file:
        rows = [
            r | {"human": "answered" if "Oslo" in r["prediction"] else "refused"}
            for r in csv.DictReader(file)
        ]
    judgekit.datasets.write_sheet("sheet.csv", list(rows[0]), [row.values() for row in rows])
    judges = cli("calibrate", "sheet.csv", "--json", "--out", "joined.jsonl").json["judges"]
    assert judges["lexical"]["accuracy"]["value"] == 1
    assert set(cli("diff", "out.jsonl", "joined.jsonl", "--json").json["metrics"]) == {
        "exact",
        "refusal",
    }


def test_calibrate_runs_a_judge_on_one_criterion(provider, cli, jsonl):
    rows = jsonl([{"prediction": f"{CRITERIA[n % 2]} {n}", "human": n % 2} for n in range(20)])
    flags = ["--criteria", "polite", "--criteria", "short", "--judge", provider(by_words).model]

    (found,) = cli("calibrate", rows, *flags, "--metric", "short", "--json").json["judges"].values()

    assert found["kappa"]["value"] == 1


def test_a_row_passes_several_criteria_only_if_it_passes_all(provider):
    answers = ["a1 b1 c1", "a1 b1", "b1 c1", "a1", "none"] * 8
    scores = judgekit.score(answers, criteria=["a1", "b1", "c1"], judge=provider(by_words).model)

    found = judgekit.calibrate({"j": scores}, [answer == "a1 b1 c1" for answer in answers])

    assert found.judges["j"]["kappa"].value == 1
    assert (found.judges["j"]["mean"].value, found.judges["j"]["leniency"].value) == (0.2, 0)
    assert found.judges["j"]["auc"].value == 1
    assert "only if every criterion" in str(found.to_dict()["warnings"])


def test_one_criterions_gain_never_hides_anothers_loss(provider, cli):
    server = provider(by_words)
    for name, word in (("old", "polite"), ("new", "short")):
        judgekit.score([word] * 200, criteria=CRITERIA, judge=server.model).save(f"{name}.jsonl")
    gate = [
        "diff",
        "old.jsonl",
        "new.jsonl",
        "--margin",
        0.05,
        "--fail-on",
        "inconclusive",
        "--json",
    ]

    result = cli(*gate)

    assert (result.status, result.json["verdict"], result.json["difference"]) == (1, "worse", 0)
    assert [result.json["metrics"][name]["verdict"] for name in CRITERIA] == ["worse", "better"]
    assert "on polite, the verdict is worse" in result.stderr
    assert cli(*gate, "--metric", "short").status == 0
    assert cli(*gate, "--lower", "polite").status == 0


def test_a_gate_allows_for_the_number_of_metrics_and_misses_none(cli, jsonl):
    cli("score", jsonl(ROWS), *TWO, "--out", "old.jsonl")
    worse = [row | {"prediction": "I don't know."} if row["id"] < 7 else row for row in ROWS]
    cli("score", jsonl(worse), *TWO, "--out", "new.jsonl")
    cli("score", jsonl(ROWS), "--rubric", "exact", "--out", "fewer.jsonl")

    both, alone = (
        cli("diff", "old.jsonl", "new.jsonl", "--json", *more).json["metrics"]["exact"]
        for more in ([], ["--metric", "exact"])
    )
    dropped = cli("diff", "old.jsonl", "fewer.jsonl", "--fail-on", "worse")

    assert both["ci"][0] < alone["ci"][0] < alone["ci"][1] < both["ci"][1]
    assert (both["level"], alone["level"]) == (0.975, 0.95)
    assert (dropped.status, "'refusal' is only in old.jsonl" in dropped.stderr) == (1, True)


def test_diff_from_python_equals_the_commands_and_slices(cli):
    old = judgekit.evaluate(ROWS, "exact")
    new = judgekit.evaluate(
        [r | {"prediction": "Oslo"} if r["model"] == "a" else r for r in ROWS], "exact"
    )
    old.save("old.jsonl")
    new.save("new.jsonl")

    found = judgekit.diff(old, new["exact"], margin=0.02, by="system")
    printed = cli(
        "diff", "old.jsonl", "new.jsonl", "--margin", 0.02, "--by", "system", "--json"
    ).json

    assert (found.difference, found.metrics["exact"].n) == (0.125, 40)
    assert found.to_dict() == printed
    assert {k: v["difference"] for k, v in printed["by"]["system"].items()} == {"a": 0.25, "b": 0}
    assert judgekit.diff("old.jsonl", "new.jsonl", margin=0.02).ci == found.ci


def test_by_from_python():
    scores = judgekit.score(["a", "b", "b"], ["a"] * 3, "exact", by={"team": ["x", "x", "y"]})

    assert {name: figure.value for name, figure in scores.by["team"].items()} == {"x": 0.5, "y": 0}
    assert judgekit.evaluate(ROWS, "exact", by="model")["exact"].by["model"]["b"].n == 20


async def shouts(case):
    return case.prediction.isupper(), "Checked the case."


@pytest.mark.parametrize("judge", [lambda case: case.prediction.isupper(), shouts])
def test_a_function_is_a_judge(judge):
    assert judgekit.score(["A", "b"], ["x", "y"], judge=judge).values == [1, 0]
    assert judgekit.score(["A", "b"], judge=judge).mean == 0.5


@pytest.mark.parametrize(
    "judge",
    [lambda _: None, lambda _: 7, lambda _: "maybe", lambda _: 1 / 0, lambda _: float("nan")],
)
def test_a_functions_failure_is_never_a_grade(judge):
    assert judgekit.score(["a"], judge=judge).values == [None]


def test_a_function_of_the_wrong_shape_is_refused():
    with pytest.raises(judgekit.UsageError, match="must take one argument"):
        judgekit.score(["a"], ["a"], judge=lambda prediction, reference: 1)


def test_a_function_is_named_on_the_command_line(cli, jsonl, provider):
    Path("own_checks.py").write_text("def short(case): return len(case.prediction) < 5")
    server = provider(grade(1))

    assert cli("score", jsonl(ROWS), "--judge", "own_checks:short", "--json").json["mean"] == 0.75
    found = cli("calibrate", "rows.jsonl", "--judge", "own_checks.py:short", "--json").json
    assert found["judges"]["own_checks.py:short"]["kappa"]["value"] == 1
    assert (
        cli("score", "rows.jsonl", "--judge", "llama3:latest", "--api-base", server.url).status == 0
    )


@pytest.mark.parametrize(
    "command",
    [
        ["compare", "rows.jsonl", "--rubric", "pairwise", "--rubric", "conveval-pairwise"],
        ["probe", "rows.jsonl", "--rubric", "mmrc", "--rubric", "semantic"],
        ["bench", "rng-pairs", "--model", "optimal", "--model", "random"],
    ],
)
def test_the_last_of_two_does_not_silently_win(cli, jsonl, command):
    jsonl(ROWS)

    result = cli(*command)

    assert (result.status, "is given 2 times" in result.stderr) == (2, True)


def test_a_report_is_saved_as_a_table(cli, jsonl):
    rows = jsonl([row | {"model": "=A_1 & 5%" if row["id"] % 2 else "[b]"} for row in ROWS])

    for name in ("t.csv", "t.tex"):
        cli("score", rows, *TWO, "--by", "model", "--report", name)

    first = next(iter(read_table("t.csv"))).values
    assert (first["model"], first["exact"]) == ("'=A_1 & 5%", "0.75")
    assert float(first["exact low"]) < 0.75 < float(first["exact high"])
    latex = Path("t.tex").read_text("utf-8")
    assert r"=A\_1 \& 5\% & 0.750 [" in latex
    assert "\n{}[b] & " in latex


def test_a_warning_that_rubrics_share_is_given_once(cli, jsonl, provider):
    rows = jsonl([{"question": "Where?", "prediction": "Oslo", "reference": "Oslo"}])
    flags = ["--rubric", "semantic", "--rubric", "relevance", "--weighted", "--json"]

    (warning,) = cli("score", rows, "--judge", provider(grade(1)).model, *flags).json["warnings"]

    assert warning.startswith("semantic, relevance: ")


def test_rank_shows_the_judge_on_pass_or_fail_where_the_labels_are(provider):
    judge = provider(by_words).model
    rows = [
        {"question": f"Q{n}?", "prediction": f"polite short {n}" if n % 5 == 0 else f"polite {n}"}
        | {"human": int(n % 5 == 0)}
        for n in range(40)
    ]
    for name in "ab":
        judgekit.evaluate(rows, criteria=CRITERIA, judge=judge, out=f"{name}.jsonl")

    with pytest.warns(UserWarning, match="only if every criterion"):
        board = judgekit.rank(["a.jsonl", "b.jsonl"], human="human")

    assert board.to_dict()["systems"]["a"]["judge"]["value"] == pytest.approx(0.2)
