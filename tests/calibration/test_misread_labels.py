"""Labels and grades that look like something else, in every command that reads them."""

import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import judgekit
from judgekit.datasets import write_sheet
from tests.support.provider import grade


def judged(judge, human, **options):
    return judgekit.calibrate(judge, human, **options).to_dict()


@pytest.mark.parametrize(
    "date",
    ["05-Apr", "4-May", "Apr-05", "05. Mai", "4 avr.", "2026-04-05", "4/5/2026", "05.04.2026"],
)
def test_a_grade_that_became_a_date_is_refused_with_the_cause(cli, jsonl, date):
    rows = jsonl([{"id": n, "value": cell, "judge": 4} for n, cell in enumerate([4, date, 3])])

    for command in (
        ["calibrate", rows, "--human", "value", "--judge-column", "judge"],
        ["diff", rows, rows],
    ):
        result = cli(*command)
        assert (result.status, date in result.stderr, "a date" in result.stderr) == (2, True, True)


@pytest.mark.parametrize("judge", [["80%", "40 %", "100%"], [0.8, 0.4, 1], [80, 40, 100]])
def test_percentages_are_numbers_in_the_units_of_the_other_side(judge):
    found = judged(judge, ["80%", "40%", "100,0%"])

    assert found["judges"]["judge"]["mae"]["value"] == 0


def test_a_comma_that_could_mean_two_things_is_refused():
    with pytest.raises(judgekit.DataError, match=r"either 1000 or 1\.000"):
        judged([1000, 2], ["1,000", 2])
    assert judged([1000.5, 0.5], ["1,000.5", "0,500"])["judges"]["judge"]["mae"]["value"] == 0


def test_a_code_for_one_side_asks_about_the_others():
    judge, human = ["a", "b", "tie"], [1, 2, 0]

    with pytest.raises(judgekit.DataError, match="meaning of 0, 1 is not given"):
        judged(judge, human, mapping={2: "b"})
    assert (
        judged(judge, human, mapping={1: "a", 2: "b", 0: "tie"})["judges"]["judge"]["accuracy"][
            "value"
        ]
        == 1
    )


@pytest.mark.parametrize(
    ("cell", "failed"), [("4/5", 0), (-1, 1), (99, 1), ("-999", 1), ("ERROR", 1)]
)
def test_calibrate_and_diff_read_a_grade_alike(cli, jsonl, cell, failed):
    grades = [1, 2, 3, 4, 5] * 6
    old = jsonl([{"id": n, "value": v} for n, v in enumerate([4, *grades])], "old.jsonl")
    new = jsonl(
        [
            {"id": n, "value": v, "human": h}
            for n, (v, h) in enumerate(zip([cell, *grades], [4, *grades], strict=True))
        ]
    )

    calibrated = cli("calibrate", new, "--judge-column", "value", "--json").json["judges"]["value"]
    compared = cli("diff", old, new, "--json").json

    assert (calibrated["failed"], calibrated["mae"]["value"]) == (failed, 0)
    assert (compared["failed"], compared["difference"]) == (failed, 0)


def test_a_raters_mark_is_no_label_and_a_mapped_one_is():
    judge, human = [1, 2, 3, 4, 5, 3], [1, 2, 3, 4, 5, 99]

    assert judged(judge, human)["labelled"] == 5
    assert judged(judge, human, mapping={99: 99})["labelled"] == 6
    assert judgekit.diff([-1, 0, 1], [1, 0, 1], mapping={-1: -1}).n == 3


@given(
    st.lists(st.integers(0, 100), min_size=3, max_size=8).filter(
        lambda grades: (
            sorted(grades)[-2] > 25 and len(set(grades) - {99}) > 1 and max(set(grades) - {99}) > 25
        )
    )
)
def test_no_grade_from_0_to_100_is_taken_for_a_mark(grades):
    assert judgekit.diff(grades, grades).n == len(grades)


def test_a_row_of_totals_is_no_row(cli):
    rows = "".join(f"{n},{n % 2},{n % 2}\n" for n in range(40))
    Path("labels.csv").write_text(f"id,human,judge\n{rows}Average,0.5,0.5\nTotal,20,20\n")

    result = cli("calibrate", "labels.csv", "--judge-column", "judge", "--json")

    assert (result.json["n"], result.json["humans"]["mean"]["value"]) == (40, 0.5)
    assert "Total" in result.stderr


@pytest.mark.parametrize("raters", [["human"], ["ann", "bo"]])
@pytest.mark.parametrize("place", [0, -2, -1])
def test_only_a_sheets_own_columns_are_raters(cli, jsonl, raters, place):
    rows = jsonl([{"prediction": f"a{n % 2}", "reference": "a0"} for n in range(8)])
    cli("score", rows, "--rubric", "exact", "--out", "out.jsonl")
    cli("label", "out.jsonl", *(word for name in raters for word in ("--human", name)))
    with Path("to-label.csv").open(encoding="utf-8-sig") as file:
        filled = [
            row | dict.fromkeys(raters, "no") | {"done": "yes"} for row in csv.DictReader(file)
        ]
    columns = list(filled[0])[:-1]
    columns.insert(place, "done")
    write_sheet("to-label.csv", columns, [[row[name] for name in columns] for row in filled])

    result = cli("calibrate", "to-label.csv", "--json")

    assert (result.json["raters"], result.json["humans"]["mean"]["value"]) == (raters, 0)
    assert "'done' is not one of the sheet's own columns" in result.stderr


def test_rows_that_the_rubric_quotes_are_left_out(cli, jsonl, provider):
    rows = [
        {"question": f"Where is shop {n}?", "prediction": f"In town {n}.", "human": n % 2, "gpt": 1}
        for n in range(30)
    ]
    examples = "\n".join(
        f'Q: {r["question"]} A: "{r["prediction"]}" -> {r["human"]}' for r in rows[:10]
    )
    header = "{#\nscale = { kind = 'numbers', min = 0, max = 1 }\n#}\n"
    Path("own.j2").write_text(f"{header}{examples}\n{{{{ question }}}} {{{{ prediction }}}}")
    flags = ["--rubric", "own.j2", "--judge", provider(grade(1)).model]
    cli("score", jsonl(rows), *flags, "--out", "out.jsonl")

    for arguments in (
        ["rows.jsonl", *flags],
        ["out.jsonl"],
        ["rows.jsonl", *flags[:2], "--judge-column", "gpt"],
    ):
        found = cli("calibrate", *arguments, "--json").json
        assert found["labelled"] == 20
        assert "quotes the answers of 10 labelled rows" in str(found["warnings"])


def test_a_judge_that_always_says_a_is_inconsistent_on_criteria_too(provider):
    Path("own.j2").write_text(
        '{#\nrequires = ["answer_a", "answer_b"]\ncriteria = ["clear", "true"]\n'
        'scale = { kind = "labels", values = { a = 1, b = 0 } }\n#}\n{{ answer_a }} {{ answer_b }}'
    )
    server = provider('{"reason": "First.", "clear": "a", "true": "a"}')

    with pytest.warns(UserWarning, match="swayed by position"):
        found = judgekit.compare(["x"] * 5, ["y"] * 5, rubric="own.j2", judge=server.model)

    assert (found.position_consistency, found.first_slot_share) == (0, 1)
