"""Leaderboards from graded rows and from runs, and the same correction in `diff`."""

import csv
import random
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import judgekit

RATES = {"large": 0.85, "medium": 0.6, "twin": 0.58, "small": 0.2}


def graded(questions=300, seed=0):
    """The judge passes half of the small system's wrong answers."""
    rng, rows = random.Random(seed), []
    for question in range(questions):
        ease = rng.random()
        for system, rate in RATES.items():
            truth = int((ease if rng.random() < 0.7 else rng.random()) < rate)
            row = {"id": question, "system": system, "topic": "ab"[question % 2], "truth": truth}
            rows.append(row | {"value": truth or int(system == "small" and rng.random() < 0.5)})
    return rows


def mean(rows, system, column):
    return np.mean([row[column] for row in rows if row["system"] == system])


def test_means_ranks_and_slices(cli, jsonl):
    rows = graded()

    result = cli("rank", jsonl(rows), "--judge-column", "truth", "--by", "topic", "--json")

    systems = result.json["systems"]
    assert {n: each["value"] for n, each in systems.items()} == {
        name: pytest.approx(mean(rows, name, "truth")) for name in RATES
    }
    assert [systems[name]["rank_ci"] for name in RATES] == [[1, 1], [2, 3], [2, 3], [4, 4]]
    assert systems["twin"]["tied_with"] == ["medium"]
    assert systems["small"]["by"]["topic"]["a"]["value"] == mean(
        [row for row in rows if row["topic"] == "a"], "small", "truth"
    )


def test_gap_is_a_paired_t_interval_that_allows_for_every_pair():
    rng = np.random.default_rng(0)
    ease = rng.uniform(0.3, 0.7, 400)
    grades = {
        n: ease + rng.uniform(-0.25, 0.25, 400) - s
        for n, s in zip("xyz", (0, 0.02, 0.04), strict=True)
    }

    pair = judgekit.rank(grades).to_dict()["pairs"][0]

    expected = stats.ttest_rel(grades[pair["a"]], grades[pair["b"]]).confidence_interval(
        1 - 0.05 / 3
    )
    assert pair["gap"]["ci"] == pytest.approx(list(expected), abs=0.002)


def test_many_equal_systems_are_rarely_told_apart():
    rng = np.random.default_rng(1)

    boards = [judgekit.rank({f"s{n}": rng.random(80) < 0.6 for n in range(8)}) for _ in range(20)]

    assert sum(any(e.rank_ci != (1, 8) for e in board.systems.values()) for board in boards) <= 2


def test_files_are_paired_by_question_when_their_rows_are_shuffled(cli, jsonl):
    for name, wrong in (("old", 24), ("new", 15)):
        rows = [
            {
                "question": f"Q{n}",
                "reference": "Oslo.",
                "prediction": "Lima" if n < wrong else "Oslo",
            }
            for n in random.Random(name).sample(range(60), 60)
        ]
        rubrics = ["--rubric", "exact-normalized", "--rubric", "exact"]
        cli("score", jsonl(rows), *rubrics, "--out", f"{name}.jsonl")

    result = cli("rank", "old.jsonl", "new.jsonl", "--json").json

    assert [result["pairs"][0][key] for key in ("a", "wins", "ties", "losses")] == ["new", 9, 51, 0]
    assert result["systems"]["new"]["metrics"]["exact"]["value"] == 0
    by_exact = cli("rank", "old.jsonl", "new.jsonl", "--metric", "exact").stdout
    assert "a tie between new and old" in by_exact


def test_easy_questions_do_not_buy_a_rank():
    rows = [{"id": n, "system": "all", "value": int(n < 40)} for n in range(100)]
    rows += [{"id": n, "system": "easy", "value": int(n < 25)} for n in range(40)]

    with pytest.warns(UserWarning, match="unscored or missing: 60 of easy"):
        systems = judgekit.rank(rows).systems

    assert [(n, each.value, each.rank_ci) for n, each in systems.items()] == [
        ("all", 0.4, (1, 1)),
        ("easy", 0.625, (2, 2)),
    ]


def test_systems_with_no_question_in_common_are_not_compared():
    rows = [{"id": n, "system": "xy"[n % 2], "value": n % 2} for n in range(100)]

    with pytest.warns(UserWarning, match="None of the rows of x and y can be paired"):
        assert judgekit.rank(rows).systems["y"].rank_ci == (1, 2)


def test_systems_graded_by_different_judges_are_not_compared():
    def kind(case):
        return True

    def harsh(case):
        return False

    results = {
        "x": judgekit.score(["a"] * 40, judge=kind),
        "y": judgekit.score(["a"] * 40, judge=harsh),
    }

    with pytest.raises(judgekit.DataError, match="different judges"):
        judgekit.rank(results)


def test_failures_are_left_out_and_named():
    with pytest.warns(UserWarning) as caught:
        systems = judgekit.rank({"x": [1, None] * 20, "y": [1, 0] * 20, "z": [None] * 40}).systems

    assert [(each.value, each.n) for each in map(systems.get, "xyz")] == [
        (1, 20),
        (0.5, 40),
        (None, 0),
    ]
    assert "20 of x" in " ".join(str(each.message) for each in caught)
    assert systems["z"].rank is None


def test_lower_can_be_better():
    board = judgekit.rank({"x": [1] * 30, "y": [0] * 30}, lower_is_better=True)

    assert [(name, each.rank_ci) for name, each in board.systems.items()] == [
        ("y", (1, 1)),
        ("x", (2, 2)),
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"id": 1, "value": 1}], "--column system=NAME"),
        ([{"system": s, "prediction": "a"} for s in "xy"], "--column value=NAME"),
        ([{"system": s, "value": v} for s, v in (("x", "fine"), ("y", "poor"))], "--map"),
        ([{"system": s, "value": 1} for s in ("x", "y", "")], "line 3 names no system"),
    ],
)
def test_unclear_rows_are_refused(cli, jsonl, rows, message):
    result = cli("rank", jsonl(rows))

    assert (result.status, message in result.stderr) == (2, True), result.stderr


def labelled(rows, share=0.2):
    rng = random.Random(1)
    return [row | {"human": row["truth"] if rng.random() < share else None} for row in rows]


def test_labels_correct_a_judge_that_is_lenient_to_one_system():
    rows = labelled(graded(1000))

    systems = judgekit.rank(rows, human="human").to_dict()["systems"]

    assert systems["small"]["judge"]["value"] > 0.55
    assert systems["small"]["rank_ci"] == [4, 4]
    for name, each in systems.items():
        assert each["ci"][0] < mean(rows, name, "truth") < each["ci"][1]
        assert np.ptp(each["ci"]) <= np.ptp(each["labels_alone"]["ci"])
    assert np.ptp(systems["medium"]["ci"]) < 0.6 * np.ptp(systems["medium"]["labels_alone"]["ci"])


def test_labels_overturn_a_gate_that_the_judge_would_pass(cli, jsonl):
    rows = labelled(graded(1000))
    old, new = (
        jsonl([r for r in rows if r["system"] == s], f"{s}.jsonl") for s in ("twin", "small")
    )
    command = ["diff", old, new, "--fail-on", "worse", "--json"]

    plain, corrected = cli(*command), cli(*command, "--human", "human")

    assert (plain.status, corrected.status, corrected.json["verdict"]) == (0, 1, "worse")
    low, high = corrected.json["ci"]
    assert low < mean(rows, "small", "truth") - mean(rows, "twin", "truth") < high
    assert corrected.json["judge"]["value"] == plain.json["difference"]


def test_filled_sheet_corrects_the_ranking(cli, jsonl):
    rows = [
        {"question": f"Q{row['id']}", "system": row["system"], "reference": "1"}
        | {"prediction": str(row["value"]), "truth": row["truth"]}
        for row in graded()
    ]
    cli("score", jsonl(rows), "--rubric", "exact", "--out", "results.jsonl")
    cli("label", "results.jsonl", "-n", 400)
    sheet = list(csv.DictReader(Path("to-label.csv").read_text("utf-8-sig").splitlines()))
    with Path("to-label.csv").open("w", newline="") as file:
        (writer := csv.DictWriter(file, sheet[0])).writeheader()
        writer.writerows(line | {"human": rows[int(line["id"]) - 1]["truth"]} for line in sheet)

    small = cli("rank", "results.jsonl", "to-label.csv", "--json").json["systems"]["small"]

    assert small["ci"][0] < mean(rows, "small", "truth") < small["ci"][1] < small["judge"]["value"]


def test_runs_are_ranked_compared_and_tabled_as_in_the_paper(cli):
    def silent(messages):
        return "That was never mentioned."

    def wrong(messages):
        return "Zebra."

    for model in (silent, wrong):
        judgekit.bench("mmrc", data="sample", model=model, judge="lexical", run=model.__name__)

    ranked = cli("rank", "silent", "wrong", "--json").json
    difference = cli("diff", "wrong", "silent", "--json").json["difference"]
    report = cli("report", "wrong", "silent", "--json", "--report", "table.csv").json

    assert 0 < difference == pytest.approx(ranked["pairs"][0]["gap"]["value"])
    assert report["systems"] == ranked["systems"]
    table = list(csv.DictReader(Path("table.csv").read_text("utf-8-sig").splitlines()))
    assert [row["Model"] for row in table] == list(ranked["systems"])
    for name in ("overall", "IE", "CR", "IU", "IM", "MR", "AR"):
        assert float(table[0][name]) == pytest.approx(report["runs"][1]["metrics"][name]["value"])
