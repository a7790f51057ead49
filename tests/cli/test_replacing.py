"""No output costs anyone their labels, their grades or their own files."""

import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import openpyxl
import pytest
from openpyxl.comments import Comment
from openpyxl.styles import PatternFill

import judgekit
from tests.support.provider import HANG, grade

ROWS = [
    {"id": n, "system": system, "question": f"Q{n}?", "reference": "Oslo", "prediction": f"A{n}."}
    for system in "ab"
    for n in range(5)
]
SCORE = ["score", "rows.jsonl", "--rubric", "exact"]


@pytest.fixture(autouse=True)
def inputs(jsonl, cli):
    jsonl(ROWS)
    cli(*SCORE, "--out", "graded.jsonl")


def fill(name, column):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    rows = [{**row, column: "1"} for row in rows]
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def values_in(name):
    return [json.loads(line)["value"] for line in Path(name).read_text("utf-8").splitlines()]


@pytest.mark.parametrize(
    "command",
    [
        [*SCORE, "--out"],
        [*SCORE, "--report"],
        ["rank", "graded.jsonl", "--report"],
        ["label", "graded.jsonl", "--out"],
    ],
    ids=["score --out", "score --report", "rank --report", "label --out"],
)
@pytest.mark.parametrize("name", ["sheet.csv", "mine.csv", "graded.labels.jsonl"])
def test_labels_and_other_peoples_tables_are_never_replaced(cli, command, name):
    cli("label", "graded.jsonl", "--out", "sheet.csv")
    fill("sheet.csv", "human")
    Path("mine.csv").write_text("name,age\nAnn,7\n")
    Path("graded.labels.jsonl").write_text('{"format": 1, "type": "round"}\n')
    before = Path(name).read_bytes()

    result = cli(*command, name)

    assert (result.status, Path(name).read_bytes()) == (2, before)
    assert name in result.stderr


@pytest.mark.parametrize("name", ["a.md", "a.html", "a.json", "a.tex", "a.txt", "a.xlsx"])
def test_a_report_replaces_its_own_kind_and_nothing_else(cli, provider, name):
    server = provider(grade(1))
    for _ in range(2):
        assert cli(*SCORE, "--report", name).status == 0
    assert not list(Path().glob("*previous*"))
    Path(name).write_text("Written by a person.")

    result = cli("score", "rows.jsonl", "--judge", server.model, "--report", name)

    assert (result.status, server.calls) == (2, [])
    assert Path(name).read_text() == "Written by a person."


def test_a_report_that_someone_edited_is_kept(cli):
    cli(*SCORE, "--report", "a.md")
    Path("a.md").write_text(Path("a.md").read_text("utf-8") + "My notes.", "utf-8")

    assert "a.previous.md" in cli(*SCORE, "--report", "a.md").stderr
    assert Path("a.previous.md").read_text("utf-8").endswith("My notes.")


def test_saving_from_python_follows_the_same_rule():
    scores = judgekit.score(["a"], ["a"], "exact")
    Path("mine.csv").write_text("name,age\nAnn,7\n")

    for name in ("mine.csv", "graded.labels.jsonl"):
        with pytest.raises(judgekit.UsageError, match=name):
            scores.save(name)
    scores.save("graded.jsonl")

    assert (len(values_in("graded.previous.jsonl")), len(values_in("graded.jsonl"))) == (10, 1)


@pytest.mark.parametrize("name", ["paid.jsonl", "paid.csv", "paid.xlsx", "paid.json"])
def test_grades_that_the_new_file_lacks_are_kept_and_others_leave_no_copy(cli, provider, name):
    paid = ["score", "rows.jsonl", "--judge", provider(grade(1)).model, "--out", name]
    copy = Path(name).with_stem("paid.previous")
    cli(*paid, "--limit", "4")
    cli(*paid)
    cli(*paid)
    assert not copy.exists()
    before = Path(name).read_bytes()

    result = cli("score", "rows.jsonl", "--judge", "lexical", "--limit", "3", "--out", name)

    assert (result.status, copy.read_bytes()) == (0, before)
    assert copy.name in result.stderr


def test_a_rerun_with_some_failures_keeps_the_complete_file(cli, provider):
    server = provider(grade(1))
    command = ["score", "rows.jsonl", "--judge", server.model, "--no-cache", "--out", "paid.jsonl"]
    cli(*command)
    server.script = {"A0.": "Hard to say.", "A1.": "Hard to say.", "": grade(1)}

    cli(*command)

    assert values_in("paid.jsonl").count(None) == 4
    assert values_in("paid.previous.jsonl") == [1] * 10


def test_what_people_added_to_a_sheet_of_results_survives(cli):
    cli(*SCORE, "--out", "a.csv")
    fill("a.csv", "remark")
    assert "a.previous.csv" in cli(*SCORE, "--out", "a.csv").stderr

    fill("a.csv", "human")
    result = cli(*SCORE, "--out", "a.csv")

    assert result.status == 2 and "'human'" in result.stderr


def test_an_aligned_judge_is_replaced_only_with_a_copy(cli, jsonl):
    rows = [{"id": n, "grade": n % 10, "human": int(n % 10 > 7)} for n in range(300)]
    command = ["align", jsonl(rows, "l.jsonl"), "--judge-column", "grade", "--out", "judge.json"]
    cli(*command)
    before = Path("judge.json").read_bytes()

    result = cli(*command, "--limit", "150")

    assert Path("judge.previous.json").read_bytes() == before != Path("judge.json").read_bytes()
    assert "judge.previous.json" in result.stderr
    assert cli(*SCORE, "--report", "judge.json").status == 2


def test_a_name_with_no_extension_has_markdown_added(cli):
    Path("step_summary").write_text("Tests passed.")

    for _ in range(2):
        cli(*SCORE, "--report", "step_summary")

    text = Path("step_summary").read_text("utf-8")
    assert text.startswith("Tests passed.\n\n# exact") and text.count("# exact") == 2


def test_a_workbook_that_cuts_a_text_has_the_whole_rows_beside_it(cli, jsonl):
    rows = jsonl([{"prediction": "x" * 40_000, "reference": "x"}], "long.jsonl")

    result = cli("score", rows, "--rubric", "exact", "--out", "long.xlsx")

    assert "long.whole.jsonl" in result.stderr
    assert len(json.loads(Path("long.whole.jsonl").read_text())["prediction"]) == 40_000


def test_escape_codes_are_made_harmless_in_a_table(cli, jsonl):
    rows = [{"id": n, "system": s, "value": n % 2} for s in ("\x1b[31ma", "b") for n in range(6)]

    cli("rank", jsonl(rows, "codes.jsonl"), "--report", "rank.csv")

    assert "31ma" in (text := Path("rank.csv").read_text("utf-8")) and "\x1b" not in text


@pytest.mark.skipif(os.name != "posix", reason="kills a process")
def test_the_next_run_clears_a_killed_runs_scratch_file_and_spares_a_live_ones(cli, provider):
    server = provider(HANG)
    command = ["score", "rows.jsonl", "--judge", server.model, "--out", "first.jsonl"]
    with subprocess.Popen([sys.executable, "-m", "judgekit", *command]) as process:
        while not server.calls and process.poll() is None:
            time.sleep(0.05)
        cli(*SCORE, "--out", "second.jsonl")
        while_alive = list(Path().glob(".first*"))
        process.kill()

    cli(*SCORE, "--out", "second.jsonl")

    assert while_alive and not list(Path().glob(".*"))


WORKBOOK_COMMANDS = {
    "label sheet": ["label", "graded.jsonl", "--out", "book.xlsx"],
    "results": [*SCORE, "--out", "book.xlsx"],
    "report": [*SCORE, "--report", "book.xlsx"],
}


@pytest.mark.parametrize("kind", WORKBOOK_COMMANDS)
@pytest.mark.parametrize("change", ["tab", "comment", "colour"])
def test_a_workbook_that_someone_changed_is_kept(cli, kind, change):
    cli(*WORKBOOK_COMMANDS[kind])
    book = openpyxl.load_workbook("book.xlsx")
    if change == "tab":
        book.create_sheet("Guide")["A1"] = "Be strict about dates."
    elif change == "comment":
        book.active["B2"].comment = Comment("Ask Ann.", "Bo")
    else:
        book.active["B2"].fill = PatternFill("solid", fgColor="FFFF00")
    book.save("book.xlsx")
    before = Path("book.xlsx").read_bytes()

    result = cli(*WORKBOOK_COMMANDS[kind])

    if (kind, change) == ("report", "tab"):  # Nothing tells which of its tabs is the table.
        assert (result.status, Path("book.xlsx").read_bytes()) == (2, before)
        return
    assert result.status == 0 and "book.previous.xlsx" in result.stderr
    assert [path.read_bytes() for path in Path().glob("*previous*")] == [before]


@pytest.mark.parametrize("kind", WORKBOOK_COMMANDS)
def test_an_untouched_workbook_is_replaced_with_no_copy(cli, kind):
    cli(*WORKBOOK_COMMANDS[kind])

    assert cli(*WORKBOOK_COMMANDS[kind]).status == 0
    assert not list(Path().glob("*previous*"))


def test_someones_own_workbook_is_not_taken_for_a_report(cli):
    book = openpyxl.Workbook()
    book.active.append(["city", "heat", "heat low", "heat high"])
    book.active.append(["Oslo", 7, 2, 12])
    book.save("book.xlsx")
    before = Path("book.xlsx").read_bytes()

    assert cli(*WORKBOOK_COMMANDS["report"]).status == 2
    assert Path("book.xlsx").read_bytes() == before
