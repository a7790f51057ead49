"""Keys stay with their hosts, paid grades survive, and no label is silently misread."""

from pathlib import Path

import pytest

import judgekit
from judgekit.datasets import read_table
from tests.support.provider import Status, grade

ROWS = [
    {"id": n, "question": f"City {n}?", "reference": f"Oslo {n}", "prediction": f"Lima {n}"}
    | {"human": n % 2}
    for n in range(4)
]


def accuracy(*arguments, **options):
    return judgekit.calibrate(*arguments, **options).judges["judge"]["accuracy"]


def test_one_key_does_not_go_to_two_hosts(cli, jsonl, provider, monkeypatch):
    monkeypatch.setenv("FIRST_KEY", "invented-key")
    first, second = provider(grade(1)), provider(grade(1))
    command = "calibrate", jsonl(ROWS), "--judge", first.model, "--judge", second.model

    refused = cli(*command, "--api-key-env", "FIRST_KEY")
    assert (refused.status, first.calls, second.calls) == (2, [], [])
    assert "different hosts" in refused.stderr

    assert cli(*command, "--api-key-env", f"{first.model}=FIRST_KEY").status == 0
    assert "invented-key" in str(first.calls[0].headers)
    assert "invented-key" not in str([call.headers for call in second.calls])


@pytest.mark.parametrize("command", ["calibrate", "probe"])
def test_a_run_that_stops_at_once_leaves_earlier_files(command, cli, jsonl, provider):
    common = command, jsonl(ROWS), "--out", "out.jsonl", "--report", "page.md", "--judge"
    assert cli(*common, provider(grade(1)).model).status == 0
    before = [Path(name).read_bytes() for name in ("out.jsonl", "page.md")]

    assert cli(*common, provider(lambda call: Status(401)).model).status == 3

    assert [Path(name).read_bytes() for name in ("out.jsonl", "page.md")] == before
    assert not Path("out.partial.jsonl").exists()


def test_a_stopped_second_judge_does_not_cost_its_earlier_grades(cli, jsonl, provider):
    common = "calibrate", jsonl(ROWS), "--out", "out.csv", "--judge", "lexical", "--judge"
    cli(*common, provider(grade(1)).model)
    before = Path("out.csv").read_bytes()

    stopped = cli(*common, provider(lambda call: Status(401)).model)

    assert Path("out.csv").read_bytes() == before
    assert "Wrote out.partial.csv" in stopped.stderr


def test_an_interrupted_run_keeps_its_grades(cli, jsonl, monkeypatch):
    from judgekit.grading import Grading

    stream = Grading.stream

    async def interrupted(self, cases, total, deliver):
        await stream(self, list(cases)[:2], 2, deliver)
        raise KeyboardInterrupt

    monkeypatch.setattr(Grading, "stream", interrupted)

    assert cli("calibrate", jsonl(ROWS), "--judge", "lexical", "--out", "out.jsonl").status == 130
    assert [row.values["value"] for row in read_table(Path("out.jsonl"))] == [0, 0, None, None]


@pytest.mark.parametrize("mark", ["-", "N/A", "?"])
def test_a_mark_that_passes_for_a_blank_can_be_mapped(mark):
    found = accuracy([1, 1, 0, 0, 1], ["+", mark, mark, mark, ""], mapping={"+": 1, mark: 0})
    assert (found.value, found.n) == (0.75, 4)


def test_labels_out_of_different_totals_are_refused():
    assert accuracy([4, 2, 3], ["4/5", "2 out of 5", 3]).value == 1
    with pytest.raises(judgekit.DataError, match="4/10"):
        judgekit.calibrate([4, 2, 4], ["4/5", "2/5", "4/10"])


def test_half_marks_are_not_read_as_a_pass():
    scores = judgekit.score(["a", "b"], ["a", "c"], rubric="exact")
    with pytest.raises(judgekit.DataError, match="1/2"):
        judgekit.calibrate(scores, ["1/2", 0])


def test_an_error_mark_is_no_grade_however_common():
    found = accuracy([-1, -1, -1, 1, 0], [1, 0, 1, 1, 0])
    assert (found.value, found.n) == (1, 2)


def test_ids_that_became_floats_still_join(cli, jsonl):
    Path("labels.csv").write_text("id,human\n2.0,0\n1.0,1\n", "utf-8")
    grades = jsonl([{"id": 1, "gpt": 1}, {"id": 2, "gpt": 0}])

    found = cli("calibrate", grades, "labels.csv", "--judge-column", "gpt", "--json").json

    assert found["judges"]["gpt"]["accuracy"]["value"] == 1


def test_ids_from_zero_do_not_join_row_numbers_from_one(cli, jsonl):
    grades = jsonl([{"gpt": n % 2} for n in range(6)])
    labels = jsonl([{"id": n, "human": n % 2} for n in range(6)], "labels.jsonl")

    outcome = cli("calibrate", grades, labels, "--judge-column", "gpt")

    assert outcome.status == 2 and "count from 0" in outcome.stderr


@pytest.mark.parametrize("failure", ["ERROR: timeout", "RateLimitError", "None", -1])
def test_a_repeated_failure_is_not_a_class(failure):
    found = accuracy(["cat", "dog", "owl", failure, failure], ["cat", "dog", "owl", "cat", "dog"])
    assert (found.value, found.n) == (1, 3)


def test_pandas_columns_in_different_orders_are_refused():
    column = pytest.importorskip("pandas").Series([1, 0, 1, 0])
    with pytest.raises(judgekit.DataError, match="paired by position"):
        judgekit.estimate(column, column.sort_values())


def test_options_of_the_wrong_kind_get_no_traceback():
    assert "slice" in judgekit.calibrate([1, 0], [1, 0], by=["x", "y"]).to_dict()["by"]
    for option in ("mapping", "costs"):
        with pytest.raises(judgekit.UsageError, match="must be a dict"):
            judgekit.calibrate([1, 0], [1, 0], **{option: [1]})


def test_a_sheet_does_not_replace_a_table_of_the_users(cli, jsonl):
    mine = Path("mine.csv")
    mine.write_text("id,ann\n1,yes\n", "utf-8")

    assert cli("label", jsonl(ROWS), "--out", mine).status == 2
    assert mine.read_text("utf-8") == "id,ann\n1,yes\n"
    assert [cli("label", jsonl(ROWS)).status for _ in range(2)] == [0, 0]


def test_diff_points_out_what_may_be_an_error_mark(cli, jsonl):
    old, new = (
        jsonl([{"id": 1, "value": v}, {"id": 2, "value": 0}], f"{v}.jsonl") for v in (-1, 1)
    )
    assert "no grade on the scale: '-1' (1 row)" in cli("diff", old, new).stderr


def test_a_damaged_verdict_of_another_judge_is_a_failure(cli, jsonl):
    details = {"format": 1, "rubric": "semantic", "judge": "first"}
    row = {"id": 1, "human": 1, "value": 1, "judgekit": details, "judgekit_others": {"second": 3}}
    assert cli("calibrate", jsonl([row]), "--json").json["judges"]["second"]["failed"] == 1
