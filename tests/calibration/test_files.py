"""`judgekit calibrate` on files in the shapes that people keep labels in."""

import json
from pathlib import Path

import pytest
from pytest import approx

from judgekit.datasets import write_sheet
from tests.support.provider import Status, grade

ANN = [1, 1, 0, 0, 1, 1, 0, 1, 1, 0] * 4
BO = [1, 0, 0, 0, 1, 1, 0, 1, None, 0] * 4
GPT = [1, 1, 0, 1, 1, 1, 0, 1, 1, None] * 4
ROWS = [
    {"id": n, "reference": "Oslo", "prediction": f"{'Oslo' if ann else 'Lima'}{' ' * n}"}
    | {"ann": ann, "bo": bo, "gpt": gpt}
    for n, (ann, bo, gpt) in enumerate(zip(ANN, BO, GPT, strict=True))
]
RATERS = ("--human", "ann", "--human", "bo")


def sheet(name, rows):
    write_sheet(name, list(rows[0]), [list(row.values()) for row in rows])
    return name


def document(name, value):
    Path(name).write_text(json.dumps(value), encoding="utf-8")
    return name


def kappas(outcome, judge="gpt"):
    assert outcome.status == 0, outcome.stderr
    found = outcome.json
    return found["humans"]["kappa"]["value"], found["judges"][judge]["kappa"]["value"]


def long(names, who="annotator"):
    return [{"item": r["id"], who: n, "label": r[n]} for r in ROWS for n in names]


def keyed(names):
    return {name: {row["id"]: row[name] for row in ROWS} for name in names}


def nested():
    return [{"raters": {"ann": r["ann"], "bo": r["bo"]}, "judges": {"gpt": r["gpt"]}} for r in ROWS]


LAYOUTS = {
    "wide": lambda: [sheet("a.xlsx", ROWS), *RATERS, "--judge-column", "gpt"],
    "nested": lambda: [document("a.json", nested()), "--judge-column", "judges"],
    "nested in cells": lambda: [sheet("a.csv", nested()), *RATERS, "--judge-column", "gpt"],
    "lists": lambda: [
        document("a.json", [{"votes": [r["ann"], r["bo"]], "gpt": r["gpt"]} for r in ROWS]),
        *("--human", "votes", "--judge-column", "gpt"),
    ],
    "long, with the judge as a rater": lambda: [
        *(sheet("a.csv", long(["ann", "bo", "gpt"])), "--judge-column", "gpt")
    ],
    "long, with the judge beside": lambda: [
        sheet("a.csv", [r | {"gpt": GPT[r["item"]]} for r in long(["ann", "bo"], "who")]),
        *("--human", "label", "--column", "rater=who", "--judge-column", "gpt"),
    ],
    "long by judge": lambda: [
        sheet("a.csv", [r | {"judge": j, "verdict": r["gpt"]} for r in ROWS for j in ("gpt", "x")]),
        *(*RATERS, "--judge-column", "verdict"),
    ],
    "two files": lambda: [
        sheet("a.csv", [{"id": r["id"], "gpt": r["gpt"]} for r in ROWS]),
        *(sheet("b.csv", long(["ann", "bo"])[::-1]), "--judge-column", "gpt"),
    ],
    "a file for each rater": lambda: [
        document("a.json", [{"id": r["id"], "gpt": r["gpt"]} for r in ROWS]),
        *(sheet(f"{n}.csv", [{"id": r["id"], "label": r[n]} for r in ROWS]) for n in ("ann", "bo")),
        *("--judge-column", "gpt"),
    ],
    "keyed by item": lambda: [
        document("a.json", {r["id"]: {n: r[n] for n in ("ann", "bo", "gpt")} for r in ROWS}),
        *(*RATERS, "--judge-column", "gpt"),
    ],
    "keyed": lambda: [
        *(document("a.json", keyed(["gpt"])), "--human", document("b.json", keyed(["ann", "bo"])))
    ],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_figures(cli, layout):
    found = kappas(cli("calibrate", *LAYOUTS[layout](), "--json"))
    assert found == approx((0.780488, (0.727273 + 0.5) / 2), abs=1e-6)


def test_a_results_file_needs_no_flags(cli, jsonl):
    rows = [{k: r[k] for k in ("id", "reference", "prediction")} | {"label": r["bo"]} for r in ROWS]
    for out in ("results.jsonl", "results.csv"):
        cli("score", jsonl(rows), "--rubric", "exact", "--out", out)

        found = cli("calibrate", out, "--json").json
        # In the results, `label` is the judge's own.
        misnamed = cli("calibrate", out, "--human", "label", "--judge-column", "value", "--json")

        (judge,) = found["judges"].values()
        assert judge["accuracy"]["value"] == approx(8 / 9)
        assert misnamed.json["judges"]["value"]["accuracy"] == judge["accuracy"]


def says_oslo(call):
    return grade(int(call.text.count("Oslo") > 1), "Read it.")


def test_each_judge_runs_apart_and_is_priced_without_the_cache(cli, jsonl, provider):
    right, lenient = provider(says_oslo), provider(lambda call: grade(1))
    judges = "--judge", right.model, "--judge", lenient.model, "--judge", "lexical"
    command = "calibrate", jsonl(ROWS), "--human", "ann", *judges, "--price", "1,1", "--json"

    first, again = cli(*command).json, cli(*command, "--out", "rows.csv").json
    saved = cli("calibrate", "rows.csv", "--human", "ann", "--json").json

    assert [j["kappa"]["value"] for j in first["judges"].values()] == [1, 0, 1]
    assert first["cost"] > again["cost"] == 0
    assert first["best_value"] == "lexical"
    assert first["escalation"][0]["second"] == right.model
    for found in (again, saved):
        for name, judge in first["judges"].items():
            assert found["judges"][name]["cost_per_1000"] == approx(judge["cost_per_1000"])
            assert found["judges"][name]["kappa"] == judge["kappa"]


def test_a_model_with_no_price_cannot_be_the_best_for_the_money(cli, jsonl, provider):
    house = provider(says_oslo).model
    flags = "--human", "ann", "--judge", house, "--judge-column", "bo", "--cost", "bo=5"

    found = cli("calibrate", jsonl(ROWS), *flags, "--margin", 0.9, "--json").json

    assert found["judges"][house]["cost_per_1000"] is None
    assert (found["best"], found["best_value"]) == (house, "bo")


def test_escalation_is_a_judge_beside_the_one_it_starts_from(cli, jsonl, provider):
    second = provider(lambda call: grade(1)).model
    flags = "--judge", "lexical", "--escalate", second, "--escalate-below", 1

    found = cli("calibrate", jsonl(ROWS), "--human", "ann", *flags, "--json").json

    assert list(found["judges"]) == ["lexical", f"lexical, escalating to {second}"]
    assert found["best"] == "lexical"


def test_results_of_compare_and_of_two_judges_are_joined(cli, jsonl, provider):
    pairs = [
        {"id": n, "question": "?", "answer_a": f"Oslo {n}", "answer_b": "Lima", "human": "A"}
        for n in range(6)
    ]
    fair = provider(lambda c: grade("a" if c.text.index("Oslo") < c.text.index("Lima") else "b"))
    first_slot = provider(lambda call: grade("a"))
    for judge, out in ((fair, "fair.jsonl"), (first_slot, "slot.jsonl")):
        cli("compare", jsonl(pairs), "--judge", judge.model, "--out", out)

    found = cli("calibrate", "fair.jsonl", "slot.jsonl", "--json").json

    assert found["raters"] == ["human"]
    assert [judge["accuracy"]["value"] for judge in found["judges"].values()] == [1, 0]


@pytest.mark.slow
def test_rows_that_a_judge_fails_on_are_counted(cli, jsonl, provider):
    judge = provider(lambda call: "Hmm." if "Lima" in call.text else grade(1)).model

    outcome = cli("calibrate", jsonl(ROWS), "--human", "ann", "--judge", judge, "--json")

    found = outcome.json["judges"][judge]
    assert (outcome.status, found["failed"], found["accuracy"]["value"]) == (3, 16, 1)


def test_a_refused_key_stops_the_run_and_gives_no_figure(cli, jsonl, provider):
    judge = provider(lambda call: Status(401)).model

    outcome = cli("calibrate", jsonl(ROWS), "--human", "ann", "--judge", judge, "--json")

    assert (outcome.status, outcome.json["judges"][judge]["kappa"]["value"]) == (3, None)
    assert "the run stopped" in outcome.stderr


@pytest.mark.slow
def test_one_spending_cap_covers_every_judge(cli, jsonl, provider):
    first, second = provider(says_oslo), provider(says_oslo)
    flags = "--judge", first.model, "--judge", second.model, "--price", "100,100", "--json"
    command = "calibrate", jsonl(ROWS), "--human", "ann", *flags, "--no-cache", "--concurrency", 1
    cap = 0.75 * cli(*command).json["cost"]

    capped = cli(*command, "--max-cost", cap)

    assert capped.status == 3 and capped.json["stopped"]
    assert capped.json["cost"] <= cap and capped.json["judges"][second.model]["failed"]


def test_nothing_is_spent_on_a_dry_run_or_on_labels_that_do_not_fit(cli, jsonl, provider):
    judge = provider(says_oslo)
    flags = "--human", "bo", "--judge", judge.model

    dry = cli("calibrate", jsonl(ROWS), *flags, "--labelled-only", "--dry-run", "--json")
    unfit = cli("calibrate", jsonl([row | {"bo": 4} for row in ROWS]), *flags)

    assert (dry.json["dry_run"], dry.json["n"]) == (True, 36)
    assert unfit.status == 2 and "'4' (40 rows)" in unfit.stderr and "--map 4=GRADE" in unfit.stderr
    assert not judge.calls


def test_rows_left_out_on_purpose_are_not_failures(cli, jsonl):
    flags = "--human", "bo", "--judge", "lexical", "--labelled-only", "--json"
    outcome = cli("calibrate", jsonl(ROWS), *flags)

    judge = outcome.json["judges"]["lexical"]
    assert (outcome.status, judge["scored"], judge["failed"]) == (0, 36, 0)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--human", "anne"], "Did you mean 'ann'"),
        (["--judge-column", "gpt"], "Name the column of human labels"),
        (["--human", "ann", "--judge-column", "ann"], "both the rater and the judge"),
        ([*RATERS, "--column", "gruop=id"], "Did you mean 'group'"),
        ([*RATERS, "--column", "group=chat"], "no column 'chat'"),
        ([*RATERS, "--map", "good"], "--map takes a pair"),
        ([*RATERS, "--judge-column", "gpt", "--cost", "gpt=free"], "--cost takes dollars"),
        ([*RATERS, "--report", "rows.jsonl"], "already an input"),
        ([*RATERS, "--judge", "lexical", "--api-base", "http://127.0.0.1"], "none is named"),
    ],
)
def test_bad_flags_are_explained(cli, jsonl, flags, message):
    outcome = cli("calibrate", jsonl(ROWS), *flags)
    assert (outcome.status, outcome.stdout) == (2, "")
    assert message in outcome.stderr


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([{"id": "x", "human": 1}], "No id of"),
        ([{"id": 1, "human": 1}] * 2, "more than once"),
        ([{"human": 1}], "no id to join it by"),
        ([{"id": 1, "human": 1, "prediction": "Rome"}], "another answer"),
        ([{"id": 1, "rater": "ann", "label": v} for v in (0, 1)], "ann labels '1' twice"),
        ([{"id": 1, "rater": n, "label": 1, "answer": n} for n in "ab"], "has another answer than"),
    ],
)
def test_labels_are_never_joined_to_the_wrong_rows(cli, jsonl, labels, message):
    outcome = cli("calibrate", jsonl(ROWS), jsonl(labels, "labels.jsonl"), "--judge-column", "gpt")
    assert outcome.status == 2 and message in outcome.stderr
