"""`judgekit label`, and reading its sheets back."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import judgekit
from judgekit.datasets import read_table, write_sheet

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture
def results():
    """A judge that fails a tenth of the answers, half of them wrongly: the true rate is 95%."""
    answers = [["oslo!", "Lima"][n // 10 % 2] if n % 10 == 0 else "Oslo" for n in range(600)]
    judgekit.score(answers, ["Oslo"] * 600, rubric="exact").save("results.jsonl")
    return "results.jsonl"


def read(path):
    return [row.values for row in read_table(path)]


def fill(path, to=None, columns=("human",), rows=None):
    filled = [
        row | dict.fromkeys(columns, "no" if row["prediction"] == "Lima" else "Yes")
        if rows is None or number < rows
        else row
        for number, row in enumerate(read(path))
    ]
    write_sheet(to or path, list(filled[0]), [list(row.values()) for row in filled])


def judge_of(outcome):
    assert outcome.status == 0, outcome.stderr
    (judge,) = outcome.json["judges"].values()
    return judge


@pytest.mark.parametrize("name", ["sheet.csv", "deep/sheet.xlsx"])
def test_the_sheet_is_blind_and_calibrate_reads_it_unbiased(cli, results, name):
    assert cli("label", results, "--out", name, "-n", 150).status == 0
    rows = read(name)
    fill(name)

    judge = judge_of(cli("calibrate", name, "--json"))

    assert list(rows[0]) == ["id", "reference", "prediction", "human", "notes", "judgekit_key"]
    assert len(rows) == len({row["judgekit_key"].split(".")[3] for row in rows}) == 150
    assert np.mean([row["prediction"] != "Oslo" for row in rows]) > 0.15
    assert judge["accuracy"]["value"] == approx(0.95, abs=0.02)
    assert judge["estimate"]["value"] == approx(0.95, abs=0.02)
    assert judge["scored"] == 600


def test_a_saved_page_says_which_rows_of_a_sheet_were_left_out(cli):
    answers = [f"Answer {n}" for n in range(40)]
    judgekit.score(answers, answers, rubric="exact").save("old.jsonl")
    cli("label", "old.jsonl")
    fill("to-label.csv")
    judgekit.score([*answers[:37], "a", "b", "c"], answers, rubric="exact").save("new.jsonl")

    outcome = cli("calibrate", "new.jsonl", "to-label.csv", "--report", "page.html")

    note = "Left out of to-label.csv: 3 rows that have since changed"
    assert (outcome.stderr + outcome.stdout).count(note) == 1
    assert note in Path("page.html").read_text("utf-8")


def test_colleagues_fill_columns_or_copies(cli, results):
    cli("label", results, "--human", "ann", "--human", "bo", "--out", "both.csv")
    cli("label", results)
    fill("both.csv", columns=("ann", "bo"))
    fill("to-label.csv", "ann.xlsx")
    fill("to-label.csv", "bo.csv", rows=40)

    columns = cli("calibrate", "both.csv", "--json").json
    copies = cli("calibrate", "ann.xlsx", "bo.csv", "--json").json

    assert columns["raters"] == copies["raters"] == ["ann", "bo"]
    assert (columns["humans"]["kappa"]["n"], copies["humans"]["kappa"]["n"]) == (100, 40)
    assert copies["humans"]["mean"] == columns["humans"]["mean"]


def test_two_rounds_of_labelling_combine(cli, results):
    for seed, size in ((0, 100), (1, 400)):
        cli("label", results, "--out", f"{seed}.csv", "--seed", seed, "-n", size)
        fill(f"{seed}.csv")

    found = cli("calibrate", "0.csv", "1.csv", "--json").json

    assert found["labelled"] > 400 and found["raters"] == ["human"]
    assert found["humans"]["mean"]["value"] == approx(0.95, abs=0.01)


def test_labels_outlive_regrading_but_not_new_answers(cli, results):
    cli("label", results)
    fill("to-label.csv")
    cli("score", results, "--rubric", "exact-normalized", "--out", "better.csv")
    judgekit.score(["Rome"] * 600, ["Oslo"] * 600, rubric="exact").save(results)

    regraded = judge_of(cli("calibrate", "better.csv", "to-label.csv", "--json"))
    replaced = cli("calibrate", "to-label.csv")

    assert regraded["kappa"]["value"] == 1
    assert replaced.status == 2 and "not among the answers" in replaced.stderr


def test_out_keeps_the_labels_and_their_probabilities(cli, results):
    cli("label", results)
    fill("to-label.csv")

    direct = judge_of(cli("calibrate", "to-label.csv", "--out", "joined.jsonl", "--json"))
    again = judge_of(cli("calibrate", "joined.jsonl", "--json"))

    assert len({row["sampling_probability"] for row in read("joined.jsonl")}) == 3
    assert again["kappa"] == direct["kappa"]
    assert again["estimate"]["ci"] == pytest.approx(direct["estimate"]["ci"], abs=1e-12)


def test_a_filled_sheet_is_never_overwritten(cli, results):
    cli("label", results)
    assert cli("label", results).status == 0
    fill("to-label.csv", rows=1)

    outcome = cli("label", results)

    assert outcome.status == 2 and "already holds labels" in outcome.stderr


def test_text_cannot_become_a_formula(cli):
    judgekit.score(["=1+1", "@x"], ["2", "y"], rubric="exact").save("results.csv")
    cli("label", "results.csv")
    fill("to-label.csv")

    assert {row["prediction"][0] for row in read("to-label.csv")} == {"'"}
    assert cli("calibrate", "to-label.csv", "--json").json["labelled"] == 2


def test_mistakes_are_explained(cli, results):
    cli("label", results)
    empty = cli("calibrate", "to-label.csv")
    text = Path("to-label.csv").read_text("utf-8")
    Path("damaged.csv").write_text(text.replace("v1.", "v1.x", 1), "utf-8")
    peeking = cli("label", results, "--show", "value")
    Path(results).unlink()

    assert "No row has a label in human" in empty.stderr
    assert "must not see" in peeking.stderr
    assert "Restore the cell" in cli("calibrate", "damaged.csv").stderr
    assert "no longer there" in cli("calibrate", "to-label.csv").stderr


def test_a_sheet_of_format_1_still_opens(cli, tmp_path):
    shutil.copytree(FIXTURES / "sheet-v1", tmp_path / "old")

    found = cli("calibrate", "old/sheet.csv", "--json").json

    assert (found["n"], found["labelled"]) == (8, 4)
    assert found["humans"]["mean"]["value"] == approx(0.616025 / (0.616025 + 0.461325), abs=1e-5)
