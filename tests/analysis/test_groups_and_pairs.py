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


def repeats(times, value=lambda question, turn: question % 2):
    return [
        {"question": f"Q{question}", "value": value(question, turn)}
        for question in range(20)
        for turn in range(times)
    ]


def test_lost_repeats_are_missing_rows():
    whole = repeats(4, lambda question, turn: int(turn <= question % 4))

    with pytest.warns(UserWarning, match="30 rows only in old"):
        found = judgekit.diff(whole, [row for row in whole if row["value"]], fail_on="worse")

    assert not found.passed


def test_fewer_repeats_of_every_question_lack_nothing_and_keep_their_mean():
    few = repeats(3, lambda question, turn: int(turn == 2))

    with pytest.warns(UserWarning, match="old repeats its questions less often"):
        found = judgekit.diff(few, repeats(5), fail_on="worse")

    assert found.passed
    assert found.to_dict()["old"]["value"] == pytest.approx(1 / 3)


def test_one_systems_gain_does_not_hide_anothers_collapse(cli, jsonl):
    def rows(good):
        return [
            {"id": n, "system": name, "value": int(name == good)}
            for name in (good, *{"prod", "mini"} - {good})
            for n in range(30)
        ]

    old, new = jsonl(rows("prod"), "old.jsonl"), jsonl(rows("mini"), "new.jsonl")
    result = cli("diff", old, new, "--fail-on", "worse", "--json")

    assert (result.status, result.json["verdict"]) == (1, "worse")
    assert result.json["systems"]["prod"]["value"]["difference"] == -1


def test_files_with_and_without_ids_are_ranked_on_their_questions():
    def rows(prefix, value):
        return [row | {"id": f"{prefix}{n}", "value": value} for n, row in enumerate(repeats(1))]

    board = judgekit.rank({"a": rows("t", 1), "b": rows("t", 0), "c": rows("", 0)})

    assert board.systems["a"].rank_ci == (1, 1)


def test_recorded_grades_in_other_units_are_refused():
    with pytest.raises(judgekit.DataError, match="different scales"):
        judgekit.diff([1, 1, 1, 0] * 10, [100, 0] * 20)


def test_columns_with_one_index_in_two_orders_are_refused(judge):
    import pandas

    refs = pandas.Series(list("abcdef"))
    grades = pandas.Series([0, 1] * 3)

    for call in (
        lambda: judgekit.score(refs[::-1], refs, "exact"),
        lambda: judgekit.diff(grades, grades[::-1]),
        lambda: judgekit.rank({"a": grades, "b": grades[::-1]}),
        lambda: judge.assert_not_worse(refs[::-1], refs, refs, "exact"),
    ):
        with pytest.raises(judgekit.DataError, match="in another order"):
            call()


def test_a_gate_on_few_questions_can_still_fail():
    old, new = ([{"question": f"Q{n % 4}", "value": v} for n in range(100)] for v in (1, 0))

    assert not judgekit.diff(old, new, fail_on="worse").passed
