from pathlib import Path

import pytest

import judgekit
from judgekit.results import ResultsFile, grade_columns, load_table
from tests.support.provider import grade


def passing(right, n=200):
    return [int(row < right) for row in range(n)]


@pytest.fixture
def diff(cli, jsonl):
    """Takes each side as a list of values, or of whole rows."""

    def run(old, new, *flags):
        paths = [
            jsonl(
                [v if isinstance(v, dict) else {"id": n, "value": v} for n, v in enumerate(rows)],
                name,
            )
            for rows, name in ((old, "old.jsonl"), (new, "new.jsonl"))
        ]
        return cli("diff", *(path.name for path in paths), "--json", *flags)

    return run


@pytest.mark.parametrize(
    ("right", "margin", "verdict", "statuses"),
    [
        (130, 0, "better", [0, 0, 0]),
        (70, 0.05, "worse", [0, 1, 1]),
        (98, 0.05, "not worse", [0, 0, 0]),
        (98, 0, "inconclusive", [0, 0, 1]),
        (88, 0.05, "inconclusive", [0, 0, 1]),
    ],
)
def test_verdicts_and_gates(diff, right, margin, verdict, statuses):
    gates = ([], ["--fail-on", "worse"], ["--fail-on", "inconclusive"])

    results = [diff(passing(100), passing(right), "--margin", margin, *gate) for gate in gates]

    found = results[0].json
    assert [result.status for result in results] == statuses
    assert [result.json["passed"] for result in results] == [None, *(not s for s in statuses[1:])]
    assert (found["verdict"], found["difference"]) == (verdict, pytest.approx(right / 200 - 0.5))
    assert found["ci"][0] < found["difference"] < found["ci"][1]
    assert (
        (found["rows_needed"] or 0) > 200 if verdict == "inconclusive" else not found["rows_needed"]
    )


def test_lower_may_be_better(diff):
    found = diff(passing(100), passing(70), "--lower-is-better").json

    assert (found["verdict"], found["difference"], found["improved"]) == ("better", -0.15, 30)


def test_few_changed_rows_get_an_exact_test(diff):
    found = diff(passing(100), passing(105)).json

    assert (found["verdict"], found["exact_p"]) == ("inconclusive", 0.0625)


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".xlsx"])
def test_results_files_bring_their_groups(cli, jsonl, suffix):
    for name, right in (("old", 20), ("new", 40)):
        rows = [
            {"uid": n, "conversation_id": n // 10, "gold": "x", "output": "xy"[n >= right]}
            for n in range(60)
        ]
        cli("score", jsonl(rows), "--rubric", "exact", "--out", name + suffix)

    clustered = cli("diff", f"old{suffix}", f"new{suffix}", "--json").json
    independent = cli("diff", f"old{suffix}", f"new{suffix}", "--json", "--column", "group=").json

    assert (clustered["groups"], clustered["verdict"]) == (6, "inconclusive")
    assert (independent["groups"], independent["verdict"]) == (60, "better")
    assert clustered["warnings"] == []


def test_ids_join_whatever_their_type_or_order(cli, jsonl):
    old = jsonl([{"id": 1, "value": 0}, {"id": 2.0, "value": 1}, {"id": 3, "value": True}])
    Path("new.csv").write_text("ID;Value\n3.0;FAIL\n 2 ;0,5\n1;pass\n007;1\n")

    result = cli("diff", old, "new.csv", "--json")

    assert (result.json["n"], result.json["difference"]) == (3, pytest.approx(-0.5 / 3))
    assert result.json["unmatched"] == {"old": [], "new": ["007"]}
    assert "'007'" in result.stderr


def test_a_spreadsheets_total_is_not_taken_for_a_row(cli):
    Path("sheet.csv").write_text("id,value\n1,1\n2,1\nTotal,2\n")

    assert "line 4: the last row, 'Total'" in cli("diff", "sheet.csv", "sheet.csv").stderr


def test_other_columns_and_a_limit(diff):
    old, new = ([{"key": n, "grade": v} for n, v in enumerate(s)] for s in ([1, 2, 5], [3, 5, 1]))

    found = diff(old, new[::-1], "--column", "id=key", "--column", "value=grade", "--limit", 2).json

    assert (found["difference"], found["unmatched"]) == (2.5, {"old": [], "new": []})


@pytest.mark.parametrize(
    ("new", "flags", "message"),
    [
        ([{"id": "a", "value": 1}], [], "They have other ids, such as '0' and 'a'"),
        ([{"id": None, "value": 1}], [], "Row numbers are not ids"),
        ([{"id": 0, "mark": 1}], [], "no 'value' column. Its columns are id, mark"),
        ([None, None], [], "No row has a value in both"),
        (["good", 1], [], "not grades of one kind: 'good'"),
        (["1,000", 1], [], "'1,000'"),
        (["inf", 1], [], "not grades of one kind"),
        ([[1], 1], [], "where other rows have a list"),
        ([], [], "new.jsonl"),
        ([1, 1], ["--margin", 2], "would allow any loss"),
        ([1, 1], ["--margin", "nan"], "--margin"),
        ([1, 1], ["--fail-on", "better"], "--fail-on takes"),
        ([1, 1], ["--max-unscored", 5], "is a share"),
        ([1, 1], ["--report", "old.jsonl"], "already an input"),
    ],
)
def test_bad_input(diff, new, flags, message):
    result = diff([0, 1], new, *flags)

    assert (result.status, result.stdout) == (2, "")
    assert message in result.stderr


def test_mostly_failed_rows_give_no_verdict_and_pass_no_gate(diff):
    old, new = [0] * 10 + [1] * 90, [1] * 10 + [None] * 90

    result = diff(old, new)

    assert (result.status, result.json["verdict"]) == (3, "inconclusive")
    assert (result.json["failed"], result.json["possible_range"]) == (90, [-0.8, 0.1])
    assert diff(old, new, "--fail-on", "worse").status == 1


def test_a_verdict_that_the_failed_rows_cannot_overturn_stands(diff):
    assert diff([0] * 50, [1] * 40 + [None] * 10).json["verdict"] == "better"


def test_a_few_failed_rows_are_left_out_and_a_sentinel_is_no_grade(diff):
    new = [*passing(130, 199), {"id": 199, "value": -1, "error": "timeout"}]

    result = diff(passing(100), new, "--fail-on", "inconclusive")

    assert (result.status, result.json["n"], result.json["failed"]) == (0, 199, 1)
    assert diff(passing(100), new, "--fail-on", "worse", "--max-unscored", 0).status == 1


def test_lost_rows_fail_a_gate_and_added_ones_do_not(diff):
    assert diff([1] * 100, [1] * 50, "--fail-on", "worse").status == 1
    assert diff([1] * 50, [1] * 100, "--fail-on", "worse").status == 0


def test_ids_that_name_other_questions_are_pointed_out(diff):
    old, new = (
        [{"id": n, "value": 1, "question": q} for n, q in enumerate(s)] for s in ("ab", "ba")
    )

    assert "Rows are paired by what was asked." in diff(old, new).stderr


def test_a_repeated_id_is_one_question_asked_twice(diff):
    rows = [{"id": "0", "value": 1}, *[{"id": "1", "value": 1}] * 2]

    found = diff(rows, rows).json

    assert (found["n"], found["groups"]) == (3, 2)


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        (lambda server: {"judge": server.model}, 0, "The gate passed"),
        (lambda server: {"judge": server.named("other")}, 1, "the judge changed from"),
        (lambda server: {"temperature": 1}, 1, "the judge changed"),
        (lambda server: {"criteria": "It is polite."}, 1, "the rubric changed from semantic"),
        (lambda server: {"rubric": "mmrc"}, 2, "cannot be compared"),
    ],
)
def test_files_must_be_graded_alike_at_whatever_address(cli, provider, change, status, message):
    usual = {"preds": ["a", "b"], "refs": ["a", "b"], "judge": provider(grade(1)).model}
    judgekit.score(**usual).save("old.jsonl")
    judgekit.score(**usual | change(provider(grade(1)))).save("new.jsonl")

    result = cli("diff", "old.jsonl", "new.jsonl", "--fail-on", "worse")

    assert result.status == status
    assert message in result.stderr


def test_one_pair_has_no_interval(diff):
    found = diff([0], [1]).json

    assert (found["difference"], found["ci"], found["verdict"]) == (1, None, "inconclusive")


@pytest.fixture
def marked_up(cli):
    for name, answer in (("old", "x"), ("new", "<img src=x onerror=alert(1)>")):
        judgekit.score([answer, "x"], ["x", "x"], rubric="exact").save(f"{name}.jsonl")
    return lambda page: cli("diff", "old.jsonl", "new.jsonl", "--margin", 0.1, "--report", page)


def test_the_report_opens_with_the_verdict_and_lists_what_changed(marked_up):
    assert "Inconclusive: " in marked_up("report.txt").stdout.splitlines()[2]
    assert "1 → 0" in Path("report.txt").read_text("utf-8")


@pytest.mark.browser
def test_the_page_shows_markup_as_text(marked_up, open_page):
    marked_up("page.html")

    page = open_page("page.html", 390)

    assert "<img src=x onerror=alert(1)>" in page.inner_text("body")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_blank_in_an_object_of_scores_leaves_the_others_in_it(cli):
    rows = [
        {"id": n, "prediction": "a", "reference": "a", "scores": {"x": n % 2 or None, "y": 1}}
        for n in range(10)
    ]
    judgekit.evaluate(rows, "exact").save("results.jsonl")
    file = ResultsFile.open(Path("results.jsonl"), {"value": "scores"})

    table = load_table([file], grade_columns(file))

    assert table.column("x").unscored.not_applicable == 5
    assert table.column("y").values.tolist() == 10 * [1]
