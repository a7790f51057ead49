"""Calibrating and labelling step by step, and likewise for claims and checklist items."""

import csv
import json
import re
from pathlib import Path

import pytest

import judgekit
from tests.agents.runs import refund_run, steps_reply
from tests.review.conftest import review  # noqa: F401 (a fixture)


def judged(call):
    """Step 3 is wrong in every run of an even order."""
    order = int(re.search(r"refund order (\d+)", call.text)[1])
    return steps_reply(True, True, order % 2 == 1, True)


def runs(count=30, **labels):
    return [
        {"messages": refund_run(n)} | {name: label(n) for name, label in labels.items()}
        for n in range(count)
    ]


@pytest.fixture
def model(provider):
    return provider(judged).model


def only_judge(result):
    assert result.status == 0, result.stderr
    (judge,) = result.json["judges"].values()
    return judge


def test_agreement_is_measured_step_by_step_and_clustered_by_run(cli, jsonl, model):
    rows = jsonl(runs(human=lambda n: 1, human_steps=lambda n: [1, int(n > 2), n % 2, 1]))
    cli("score", rows, "--rubric", "steps", "--judge", model, "--out", "out.csv")

    saved = cli("calibrate", "out.csv", "--json", "--report", "page.html")
    live = cli(
        "calibrate", rows, "--rubric", "steps", "--judge", model, "--json", "--out", "o.jsonl"
    )

    assert (saved.json["n"], saved.json["groups"]) == (120, 30)
    assert only_judge(saved)["accuracy"] == only_judge(live)["accuracy"]
    assert only_judge(saved)["accuracy"]["value"] == pytest.approx(117 / 120)
    assert only_judge(cli("calibrate", "o.jsonl", "--json"))["kappa"] == only_judge(live)["kappa"]


def test_python_takes_a_list_for_each_row(model):
    scores = judgekit.evaluate(runs(), "steps", judge=model)["steps"]

    found = judgekit.calibrate(scores, [[1, 1, n % 2, None] for n in range(30)])

    (figures,) = found.judges.values()
    assert (figures["kappa"].value, figures["kappa"].n) == (1, 90)


def test_labels_for_whole_rows_are_not_left_out_in_silence(cli, jsonl, caplog):
    grades, labels = [[1, 0]] * 22, [[1, 0]] * 20 + [1, 0]
    rows = [{"judge": grade, "human": label} for grade, label in zip(grades, labels, strict=True)]
    note = "Labels for whole rows are left out: 2 by human."

    judgekit.calibrate(grades, labels).save("lists.md")
    assert note in caplog.text
    cli("calibrate", jsonl(rows), "--judge-column", "judge", "--report", "file.md")

    assert note in Path("lists.md").read_text("utf-8")
    assert note in Path("file.md").read_text("utf-8")


def test_labels_that_do_not_fit_the_steps_are_refused(cli, jsonl, model):
    rows = jsonl(runs(3, human=lambda n: [1, 1, 0]))
    cli("score", rows, "--rubric", "steps", "--judge", model, "--out", "out.jsonl")

    result = cli("calibrate", "out.jsonl")

    assert result.status == 2
    assert "line 1 has 4 parts, but human gives it 3 labels" in result.stderr


def test_a_recorded_judge_with_too_few_labels_failed_on_that_row(cli, jsonl):
    rows = [{"human": [1, 0], "judge": [1, 0]} for _ in range(20)] + [
        {"human": [1, 0], "judge": [1]}
    ]

    judge = only_judge(cli("calibrate", jsonl(rows), "--judge-column", "judge", "--json"))

    assert (judge["scored"], judge["judge_failed"], judge["kappa"]["value"]) == (40, 2, 1)


def fill(label):
    lines = list(csv.DictReader(Path("to-label.csv").read_text("utf-8-sig").splitlines(True)))
    with Path("to-label.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(lines[0]))
        writer.writeheader()
        writer.writerows(line | {"human": label(line)} for line in reversed(lines))
    return lines


def test_a_sheet_has_a_line_for_each_step(cli, model):
    judgekit.evaluate(runs(), "steps", judge=model, out="out.jsonl")

    cli("label", "out.jsonl", "-n", 20)
    lines = fill(
        lambda line: (
            "wrong"
            if re.search(r'refund\({"order": \d*[02468],', line["judgekit_part_text"])
            else "sound"
        )
    )

    assert [line["judgekit_part"] for line in lines[:5]] == [f"step {n}" for n in (1, 2, 3, 4, 1)]
    kappa = only_judge(cli("calibrate", "out.jsonl", "--json"))["kappa"]
    assert (kappa["value"], kappa["n"]) == (1, 80)


def test_checklist_items_are_labelled_one_by_one_on_request(cli, provider):
    items = [{"item": n, "reason": "So.", "holds": n == 1} for n in (1, 2)]
    rows = [{"prediction": f"Answer {n}", "checklist": ["Greets.", "Signs."]} for n in range(15)]
    model = provider(json.dumps({"items": items})).model
    judgekit.evaluate(rows, "checklist", judge=model, out="out.jsonl")

    cli("label", "out.jsonl", "--parts")
    fill(lambda line: "met" if line["judgekit_part"] == "Greets." else "no")

    kappa = only_judge(cli("calibrate", "to-label.csv", "--json"))["kappa"]
    assert (kappa["value"], kappa["n"]) == (1, 30)


def test_the_review_page_takes_a_label_for_each_step(review, cli, model):  # noqa: F811
    judgekit.evaluate(runs(), "steps", judge=model, out="out.jsonl")
    server = review("out.jsonl")

    tasks = server.label(lambda _: [1, 1, 0, 1], 30)

    assert [part["name"] for part in tasks[0]["parts"]] == [f"step {n}" for n in (1, 2, 3, 4)]
    assert "Reason" not in json.dumps(tasks[0]["view"])
    accuracy = only_judge(cli("calibrate", "out.jsonl", "--json"))["accuracy"]
    assert (accuracy["value"], accuracy["n"]) == (105 / 120, 120)
    assert server.ask("query", filters=[["people", "is", "disagree"]])["matched"] == 15
    assert server.ask("agreement")["metrics"][0]["metric"] == "steps"


@pytest.mark.parametrize(("fails", "holds"), [("wrong", "sound"), ("0", "1"), ("No", "Yes")])
def test_the_review_page_reads_a_sheets_labels_of_steps(review, cli, model, fails, holds):  # noqa: F811
    judgekit.evaluate(runs(6), "steps", judge=model, out="out.jsonl")
    cli("label", "out.jsonl", "-n", 6)
    fill(lambda line: fails if line["judgekit_part"] == "step 3" else holds)

    rows = review("out.jsonl").ask("query", columns=["people", "labels"])["rows"]

    assert [row["cells"] for row in rows] == 3 * [
        ["agree", "human: fails step 3"],
        ["disagree", "human: fails step 3"],
    ]


@pytest.mark.parametrize(
    ("column", "accuracy", "kappa"),
    [("judge_gpt52_steps", 0.8284, 0.3823), ("judge_gemini_steps", 0.8172, 0.3777)],
)
def test_the_recorded_judges_of_agent_steps(public_data, cli, column, accuracy, kappa):
    path = public_data("agent-steps/data.jsonl")

    result = cli("calibrate", path, "--human", "human_steps", "--judge-column", column, "--json")

    judge = only_judge(result)
    assert (result.json["n"], result.json["groups"]) == (443, 31)
    assert [round(judge[name]["value"], 4) for name in ("accuracy", "kappa")] == [accuracy, kappa]
