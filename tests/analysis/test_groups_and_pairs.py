"""Which rows are one group, and which rows of two systems are a pair, with no flag."""

from pathlib import Path

import pytest

import judgekit

FILES = Path(__file__).with_name("fixtures")


@pytest.fixture
def graded(cli):
    def grade(path):
        out = f"graded-{Path(path).name}"
        cli("score", path, "--rubric", "exact", "--out", out)
        return out

    return grade


def test_sessions_are_groups_unless_that_is_turned_off(cli):
    command = "score", FILES / "sessions.jsonl", "--rubric", "exact", "--json"

    grouped, apart = cli(*command).json, cli(*command, "--column", "group=").json

    assert grouped["groups"] < apart["groups"] == apart["n"]
    assert grouped["ci"][0] < apart["ci"][0] < apart["ci"][1] < grouped["ci"][1]


def test_turning_groups_off_is_kept_in_the_results(cli):
    rows = FILES / "sessions.jsonl"
    cli("score", rows, "--rubric", "exact", "--column", "group=", "--out", "out.jsonl")

    summary = cli("report", "out.jsonl", "--json").json

    assert summary["groups"] == summary["n"]


@pytest.mark.parametrize("name", ["rank-repeats.csv", "votes-question-id.jsonl"])
def test_repeated_questions_give_no_winner(cli, name):
    assert not cli("rank", FILES / name, "--json").json["pairs"][0]["apart"]
    assert cli("rank", FILES / name, "--column", "group=", "--json").json["pairs"][0]["apart"]


def test_repeated_questions_show_no_gain_to_align(cli):
    command = "align", FILES / "align-repeats.csv", "--judge-column", "j", "--json"

    assert not cli(*command).json["adopted"]
    assert cli(*command, "--column", "group=").json["adopted"]


def test_documents_under_one_instruction_are_not_one_group():
    size = 50
    texts = [f"Document {n}" for n in range(size)]

    scores = judgekit.score(
        ["a"] * size, ["a"] * size, "exact", questions=["Summarise."] * size, contexts=texts
    )

    assert scores.to_dict()["groups"] == size


def test_lists_are_grouped_by_their_questions_and_never_by_a_slice():
    questions = [f"Question {n % 10}?" for n in range(40)]

    scores = judgekit.score(
        ["a"] * 40, ["a"] * 40, "exact", questions=questions, by={"cluster": [0, 1] * 20}
    )

    assert scores.to_dict()["groups"] == 10


def test_rows_of_other_questions_are_refused_and_not_paired_by_number(cli, graded):
    old, new = graded(FILES / "noid-old.jsonl"), graded(FILES / "noid-new-other-questions.jsonl")

    gate, board = cli("diff", old, new, "--fail-on", "worse"), cli("rank", old, new, "--json")

    assert gate.status == 2
    assert board.json["pairs"][0]["gap"]["value"] is None
    assert all("They answer different questions" in each.stderr for each in (gate, board))


def test_rows_that_moved_are_paired_by_what_was_asked(cli, graded):
    old, new = graded(FILES / "shifted-old.jsonl"), graded(FILES / "shifted-new.jsonl")

    found = cli("diff", old, new, "--json").json

    assert (found["paired_by"], found["n"]) == ("what was asked", 40)
    assert len(found["unmatched"]["new"]) == 10


def test_ids_that_stand_for_other_questions_do_not_pair_rows(cli, jsonl):
    rows = [{"id": n, "question": f"Q{n}", "value": int(n < 20)} for n in range(40)]
    shuffled = [row | {"id": place} for place, row in enumerate(reversed(rows))]

    found = cli("diff", jsonl(rows, "old.jsonl"), jsonl(shuffled, "new.jsonl"), "--json").json

    assert (found["paired_by"], found["verdict"]) == ("what was asked", "unchanged")


def test_unrelated_chats_that_end_alike_are_not_one_question(cli, jsonl):
    def chats(system):
        return [
            {
                "system": system,
                "history": [
                    {"role": "user", "content": f"Tell me of {system} {n}."},
                    {"role": "assistant", "content": "No."},
                ],
                "question": "Why?",
                "value": n % 2,
            }
            for n in range(20)
        ]

    result = cli("rank", jsonl(chats("ash") + chats("birch")), "--json")

    assert result.json["pairs"][0]["gap"]["n"] == 0
    assert "None of the rows" in result.stderr


def test_identical_files_have_not_changed(cli, graded):
    results = graded(FILES / "sessions.jsonl")

    result = cli("diff", results, results, "--fail-on", "inconclusive")

    assert result.status == 0
    assert "Nothing changed" in result.stdout
