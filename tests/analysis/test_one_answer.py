"""Every command takes the same rows, failures, groups, pairs and means from the same files."""

import csv
import json
import random
import urllib.request
from pathlib import Path

import pytest

import judgekit

SESSIONS, QUESTIONS = 20, 6
JUDGE = """
def grade(case):
    if "unreadable" in case.prediction:
        raise ValueError("cannot read it")
    return float(case.prediction.startswith(case.reference))
"""


def answers(system, seed):
    """Sessions of several questions, with no ids. Some crashed, and the judge fails on some."""
    rng, rows = random.Random(seed), []
    for session in range(SESSIONS):
        skill = rng.random()
        for question in range(QUESTIONS):
            right = rng.random() < skill
            row = {
                "session_id": f"s{session}",
                "question": f"What is entry {question} of list {session}?",
                "reference": "yes",
                "prediction": f"{'yes' if right else 'no'}, says {system}",
                "error": False,
                "human": int(right),
            }
            if question == 0 and session < 3:
                row |= {"prediction": None, "error": "HTTP 500", "human": None}
            if question == 1 and session < 2:
                row["prediction"] += ", in unreadable words"
            rows.append(row)
    rng.shuffle(rows)
    return rows


def figure(data, value="value"):
    return pytest.approx([data[value], *data["ci"]])


def failures(data):
    return data["judge_failed"], data["system_failed"]


@pytest.fixture(params=[".jsonl", ".csv", ".xlsx"])
def graded(request, cli, jsonl):
    """By system, its results file and the summary that `score` printed."""
    Path("own_judge.py").write_text(JUDGE, encoding="utf-8")
    found = {}
    for seed, name in enumerate(("old", "new")):
        rows, out = jsonl(answers(name, seed), f"{name}-rows.jsonl"), name + request.param
        found[name] = (
            out,
            cli("score", rows, "--judge", "own_judge:grade", "--out", out, "--json").json,
        )
    return found


def ask_page(server, **body):
    url = server.url.replace("/?", "/api/query?")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(url, json.dumps(body).encode())) as response:
        return json.load(response)


def test_every_command_gives_the_same_figures(cli, graded):
    (old, of_old), (new, of_new) = graded.values()
    mean = of_new["metrics"]["semantic"]
    assert (of_new["n"], of_new["groups"], failures(of_new)) == (120, SESSIONS, (2, 3))

    summary = cli("report", new, "--json").json
    assert (summary["n"], summary["groups"], failures(summary)) == (120, SESSIONS, (2, 3))
    assert figure(summary, "mean") == [mean["value"], *mean["ci"]]

    diff = cli("diff", old, new, "--json").json
    assert (diff["n"], diff["groups"], failures(diff)) == (115, SESSIONS, (2, 3))
    assert figure(diff["new"]) == [mean["value"], *mean["ci"]]
    assert diff["old"]["value"] == pytest.approx(of_old["mean"])

    board = cli("rank", old, new, "--json").json
    (pair,) = board["pairs"]
    sign = 1 if pair["a"] == "new" else -1
    assert figure(board["systems"]["new"]) == [mean["value"], *mean["ci"]]
    assert failures(board["systems"]["new"]) == (2, 3)
    assert sorted(sign * end for end in pair["gap"]["ci"]) == pytest.approx(diff["ci"])
    assert pair["wins"] + pair["ties"] + pair["losses"] == diff["n"]

    calibration = cli("calibrate", new, "--json").json
    (judge,) = calibration["judges"].values()
    assert (calibration["n"], calibration["groups"], failures(judge)) == (120, SESSIONS, (2, 3))
    assert figure(judge["mean"]) == [mean["value"], *mean["ci"]]

    alignment = cli("align", new, "--json").json
    assert (alignment["before"]["n"], alignment["groups"]) == (115, SESSIONS)

    sheet = cli("label", new, "--json").json
    assert (sheet["n"], failures(sheet)) == (120, (2, 3))

    with judgekit.review(old, new, open=False) as server:
        beside, alone = ask_page(server, file=1, against=0), ask_page(server, file=1)
    for page, value, (low, high) in (
        (alone, mean["value"], mean["ci"]),
        (beside, diff["difference"], diff["ci"]),
    ):
        (tile,) = page["figures"]
        assert (page["total"], tile["value"]) == (120, f"{value:.3f}")
        assert tile["detail"] == f"95% interval {low:.3f} to {high:.3f}, n = 115"


@pytest.mark.filterwarnings("ignore")
def test_each_function_gives_what_its_command_prints(cli, graded):
    (old, _), (new, _) = graded.values()

    for name, arguments, given in (
        ("report", [new], [new]),
        ("diff", [old, new], [old, new]),
        ("rank", [old, new], [[old, new]]),
        ("calibrate", [new], [new]),
        ("align", [new], [new]),
        ("label", [new], [new]),
    ):
        returned = getattr(judgekit, name)(*given).to_dict()
        printed = cli(name, *arguments, "--json").json
        # Advice names keywords in the one, and flags in the other.
        for key in ("notices", "warnings"):
            advice, with_flags = returned.pop(key, []), printed.pop(key, [])
            assert "--" not in str(advice)
            assert key == "notices" or len(advice) == len(with_flags)
        assert returned == printed


@pytest.mark.parametrize(
    ("error", "scored"), [("timeout", 39), (False, 40), ("False", 40), ("None", 40), ("OK", 40)]
)
def test_one_rule_for_a_grade_beside_an_error(cli, jsonl, error, scored):
    rows = [{"id": n, "value": n % 2, "human": n % 2, "error": None} for n in range(40)]
    rows[0]["error"] = error
    one, other = jsonl(rows, "one.jsonl"), jsonl(rows, "other.jsonl")

    calibration = cli("calibrate", one, "--judge-column", "value", "--json").json
    assert calibration["judges"]["value"]["mean"]["n"] == scored
    assert cli("report", one, "--json").json["scored"] == scored
    assert cli("diff", one, other, "--json").json["n"] == scored
    assert cli("rank", one, other, "--json").json["systems"]["one"]["n"] == scored


def test_a_column_called_score_is_read_by_every_command(cli):
    for name in ("a", "b"):
        Path(f"{name}.csv").write_text("id,score\n1,1\n2,0\n3,1\n4,1\n", encoding="utf-8")

    assert cli("report", "a.csv", "--json").json["mean"] == 0.75
    assert cli("diff", "a.csv", "b.csv", "--json").json["new"]["value"] == 0.75
    assert cli("rank", "a.csv", "b.csv", "--json").json["systems"]["a"]["value"] == 0.75


@pytest.mark.parametrize(
    ("cells", "judge_failed", "system_failed"),
    [
        ({"error": True, "answer": "Sorry, something went wrong."}, 0, 1),
        ({"answer": "", "score": None}, 0, 1),
        ({"judge_error": "rate limit"}, 1, 0),
    ],
)
def test_whose_failure_a_recorded_row_is(cells, judge_failed, system_failed):
    rows = [{"answer": "Oslo", "score": 0}, {"answer": "Oslo", "score": 0} | cells]

    assert failures(judgekit.report(rows).to_dict()) == (judge_failed, system_failed)


def test_removing_a_repeat_changes_no_other_rows_grade():
    old = [
        {"question": f"Question {n}?", "prediction": answer, "score": int(answer == "Right")}
        for n in range(20)
        for answer in ("Right", "Wrong")
    ]

    found = judgekit.diff(old, old[1:]).to_dict()

    assert (found["worsened"], found["improved"], found["unmatched"]["old"]) == (0, 0, ["1"])


def test_results_that_went_through_pandas_are_read_as_they_were(jsonl):
    import pandas as pd

    rows = [{"prediction": "Oslo", "reference": "Oslo", "label": "good"}] * 3
    rows += [{"prediction": None, "reference": "Lima", "error": "HTTP 500", "label": "bad"}]
    scores = judgekit.score(jsonl(rows), rubric="mmrc", judge="lexical", out="results.jsonl")
    pd.read_json("results.jsonl", lines=True).to_csv("read.csv")
    frame = scores.to_pandas()
    frame.to_csv("frame.csv")

    for given in ("read.csv", "frame.csv", frame):
        found = judgekit.report(given)
        assert (list(found.metrics), found.ci) == (["mmrc"], scores.ci)
        assert (found.judge_failed, found.system_failed) == (0, 1)
    assert frame["input_label"].tolist() == ["good"] * 3 + ["bad"]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"rubric": "semantic", "judge": lambda case: 0}, "the same judge"),
        ({"rubric": "exact"}, "different rubrics"),
    ],
)
def test_files_that_were_graded_differently_and_joined_have_no_mean(jsonl, second, message):
    rows = jsonl([{"prediction": "Oslo", "reference": "Oslo"}])
    judgekit.score(rows, rubric="semantic", judge="lexical", out="a.jsonl")
    judgekit.score(rows, out="b.jsonl", **second)
    first, other = (Path(name).read_text("utf-8") for name in ("a.jsonl", "b.jsonl"))
    Path("mixed.jsonl").write_text(first + other, "utf-8")
    Path("shards.jsonl").write_text(first + first, "utf-8")

    for command in (judgekit.report, judgekit.triage):
        with pytest.raises(judgekit.DataError, match=message):
            command("mixed.jsonl")
    assert judgekit.report("shards.jsonl").n == 2


def test_another_tools_scores_are_not_taken_for_the_same_judges():
    import pandas as pd

    rows = [
        {"user_input": f"Twice {n}?", "response": f"{2 * n}", "reference": f"{2 * n}"}
        for n in range(20)
    ]
    theirs = pd.DataFrame(rows).assign(retrieved_contexts="[]", answer_correctness=0.5)
    theirs.to_csv("ragas.csv")
    judgekit.evaluate(rows, "exact", out="ours.jsonl")

    with pytest.warns(UserWarning, match="graded by another tool"):
        found = judgekit.diff("ragas.csv", "ours.jsonl")

    assert found.verdict == "inconclusive"


def test_a_frame_of_several_metrics_keeps_its_grades(jsonl):
    rows = [{"prediction": said, "reference": "Oslo", "human": 1} for said in ("Oslo", "Oslo!")]
    frame = judgekit.evaluate(rows * 3, ["exact", "exact-normalized"]).to_pandas()
    frame.to_csv("frame.csv")

    for given in (frame, "frame.csv"):
        for metric, accuracy in (("exact", 0.5), ("exact-normalized", 1)):
            (figures,) = judgekit.calibrate(given, metric=metric).judges.values()
            assert figures["accuracy"].value == accuracy


@pytest.mark.parametrize("added", [{}, {"id": "Average"}, {"reference": "Mittelwert:"}])
def test_a_mean_that_was_added_below_a_sheet_of_results_is_no_row(jsonl, caplog, added):
    rows = [{"prediction": said, "reference": "Oslo"} for said in ("Oslo", "Oslo", "Oslo", "Rome")]
    scores = judgekit.score(jsonl(rows), rubric="exact", out="results.csv")
    with Path("results.csv").open(encoding="utf-8-sig") as file:
        columns = next(csv.reader(file))
    with Path("results.csv").open("a", newline="") as file:
        csv.DictWriter(file, columns).writerow(added | {"value": 0.75})

    found = judgekit.report("results.csv")

    assert (found.n, found.judge_failed, found.ci) == (4, 0, scores.ci)
    assert sum("is a summary of the others" in message for message in caplog.messages) == 1
