"""Results on their way through pandas and spreadsheets, and back into an analysis."""

import json
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import judgekit

ROWS = pd.DataFrame(
    {
        "id": [f"T{n:02}" for n in range(40)],
        "question": [f"What is the code of item {n}?" for n in range(40)],
        "reference": [f"code{n}" for n in range(40)],
        "prediction": [f"code{n}" if n % 4 else "no idea" for n in range(40)],
    }
)
TRUTH = (ROWS.prediction == ROWS.reference).astype(int)


def accuracy(*arguments, **options):
    (figures,) = judgekit.calibrate(*arguments, **options).judges.values()
    return figures["accuracy"].value


def graded_three_times(rows):
    judgekit.score(rows, rubric="exact", out="1.jsonl")
    judgekit.score("1.jsonl", rubric="exact", out="2.jsonl")
    judgekit.score("2.jsonl", rubric="exact", out="3.jsonl")
    return ["2.jsonl", "3.jsonl"]


def test_an_earlier_judges_verdicts_are_not_peoples_labels(jsonl):
    for path in graded_three_times(jsonl(ROWS.to_dict("records"))):
        with pytest.raises(judgekit.UsageError, match="Name the column of human labels"):
            judgekit.calibrate(path)
        with pytest.raises(judgekit.UsageError, match="the judge's own verdict"):
            judgekit.calibrate(path, human="label")


def test_peoples_labels_are_still_found_after_grading_again(jsonl):
    for path in graded_three_times(jsonl(ROWS.assign(label=1).to_dict("records"))):
        assert accuracy(path) == 0.75


def at_least(length):
    return lambda case: len(case.prediction) >= length


def is_long(case, length):
    return len(case.prediction) >= length


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (lambda case: case.prediction == case.reference, lambda case: 1),
        (at_least(6), at_least(1)),
        (partial(is_long, length=6), partial(is_long, length=1)),
    ],
)
def test_another_function_under_the_same_name_is_another_judge(old, new):
    before, after = (judgekit.evaluate(ROWS, judge=judge) for judge in (old, new))

    with pytest.warns(UserWarning, match="the judge changed"):
        assert judgekit.diff(before, after).verdict == "inconclusive"
    with pytest.raises(judgekit.UsageError, match="different judges"):
        judgekit.rank({"old": before, "new": after})


def test_the_same_function_is_the_same_judge_although_it_counts_its_calls():
    calls = 0

    def counting(case):
        nonlocal calls
        calls += 1
        return case.prediction == case.reference

    before = judgekit.evaluate(ROWS, judge=counting)
    after = judgekit.evaluate(ROWS.assign(prediction=ROWS.reference), judge=counting)
    first = judgekit.evaluate(ROWS, judge=lambda case: 1)
    second = judgekit.evaluate(ROWS, judge=lambda case: 1, concurrency=1)

    assert judgekit.diff(before, after).verdict == "better"
    assert judgekit.diff(first, second).verdict == "unchanged"


def test_results_that_do_not_say_their_functions_code_compare_with_any_that_do():
    scores = judgekit.evaluate(ROWS, judge=at_least(6), out="new.jsonl")
    code = scores["semantic"][0].judge.partition("/")[2]
    Path("old.jsonl").write_text(Path("new.jsonl").read_text("utf-8").replace(f"/{code}", ""))

    assert code and judgekit.diff("old.jsonl", "new.jsonl").verdict == "unchanged"


def test_labels_under_ids_are_never_paired_by_position():
    scores = judgekit.evaluate(ROWS, "exact")
    labels = TRUTH.set_axis(ROWS.id)

    assert accuracy(scores, labels) == 1
    assert accuracy(scores.to_pandas(), labels[::-1].rename("human").reset_index()) == 1
    with pytest.raises(judgekit.DataError, match="has the id 'T39'"):
        judgekit.calibrate(scores, labels[::-1])
    with pytest.raises(judgekit.DataError, match="paired by position"):
        judgekit.diff(labels[1:], labels[:-1])
    assert judgekit.diff(TRUTH[1:], TRUTH[1:].reset_index(drop=True)).verdict == "unchanged"


@pytest.fixture
def sheet():
    judgekit.evaluate(ROWS, "exact", out="results.jsonl")
    rows = pd.read_csv(judgekit.label("results.jsonl", "sheet.csv", limit=30))
    return rows.assign(human=(rows.prediction == rows.reference).astype(int))


def test_a_sheet_that_was_sorted_without_its_keys_is_refused(sheet):
    by_id = sheet.sort_values("id")
    by_id.to_csv("sheet.csv", index=False)
    assert accuracy("sheet.csv") == 1

    by_id.assign(judgekit_key=sheet.judgekit_key.tolist()).to_csv("sheet.csv", index=False)

    with pytest.raises(judgekit.DataError, match="sorted without that column"):
        judgekit.calibrate("sheet.csv")


def test_rows_that_were_deleted_from_a_sheet_or_skipped_are_counted(sheet, caplog):
    kept = sheet[5:]
    kept.assign(human=[None] * 3 + kept.human[3:-4].tolist() + [None] * 4).to_csv(
        "sheet.csv", index=False
    )

    judgekit.calibrate("sheet.csv")

    assert "lacks 5 of the 30 rows" in caplog.text
    assert "no label in 3 rows above its last one" in caplog.text


@pytest.mark.parametrize("edited", [["exact"], ["value"], ["exact", "value"]])
def test_a_grade_may_be_corrected_in_either_of_its_columns(edited):
    judgekit.evaluate(ROWS, ["exact", "exact-normalized"], out="results.csv")
    pd.read_csv("results.csv").assign(**dict.fromkeys(edited, 1)).to_csv("edited.csv")

    assert judgekit.report("edited.csv").mean == 1


def test_two_corrections_of_one_grade_must_agree():
    judgekit.evaluate(ROWS[1:2], "mmrc", judge="lexical", out="results.csv")
    pd.read_csv("results.csv").assign(value=1, mmrc=2).to_csv("edited.csv")

    with pytest.raises(judgekit.DataError, match="Make them the same"):
        judgekit.report("edited.csv")


def test_a_frames_row_of_totals_is_left_out_as_a_sheets_is():
    frame = pd.DataFrame({"id": [*ROWS.id, "Total"], "value": [*TRUTH, TRUTH.sum()]})

    assert judgekit.report(frame).mean == 0.75


@pytest.mark.parametrize("name", ["rows.parquet", "rows.xls", "rows.csv.gz", "report.pdf"])
def test_a_page_is_not_saved_under_another_formats_name(name):
    with pytest.raises(judgekit.UsageError, match="does not write"):
        judgekit.evaluate(ROWS, "exact").save(name)
    assert not Path(name).exists()


def test_trials_pair_by_their_numbers_however_a_frame_is_sorted():
    old = pd.DataFrame({"question": "Why?", "trial": [1, 2, 3], "value": [1, 0, 0]})
    new = old.assign(value=[None, 1, 0])

    with pytest.warns(UserWarning, match="unscored"):
        found = [judgekit.diff(old, each).difference for each in (new, new[::-1])]

    assert found == [0.5, 0.5]


def test_the_nulls_that_parquet_adds_to_arguments_are_not_expected():
    rows = []
    for name, arguments in (("refund", {"order": 7}), ("look_up", {"sku": "x"})):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]}
        messages = [{"role": "user", "content": name}, call]
        rows.append(
            {"messages": messages, "expected_calls": [{"name": name, "arguments": arguments}]}
        )
    pd.DataFrame(rows).to_parquet("runs.parquet")

    assert judgekit.score("runs.parquet", rubric="tool-calls").values == [1, 1]


def test_a_metrics_column_holds_the_new_grades_after_grading_again():
    judgekit.evaluate(ROWS, judge="lexical", out="old.csv")

    frame = judgekit.evaluate("old.csv", judge=lambda case: 1, out="new.csv").to_pandas()

    for found in (frame, pd.read_csv("new.csv")):
        assert (found.semantic.mean(), found.input_semantic.astype(float).mean()) == (1, 0.75)


def test_a_rater_counts_once_however_the_sheet_was_passed_on():
    judgekit.evaluate(ROWS, "exact", out="results.jsonl")
    blank = pd.read_csv(judgekit.label("results.jsonl", "sheet.csv", human=["ann", "bo"]))
    ann = (blank.prediction == blank.reference).astype(int)
    bo = ann.where(blank.index % 5 > 0, 1 - ann)
    blank.assign(ann=ann).to_csv("sheet.csv", index=False)
    blank.assign(bo=bo).to_csv("bo.csv", index=False)
    blank.assign(ann=ann, bo=bo).to_csv("both.csv", index=False)
    wanted = judgekit.calibrate("both.csv").humans

    for files in (["sheet.csv", "both.csv"], ["sheet.csv", "bo.csv"], ["results.jsonl", "bo.csv"]):
        found = judgekit.calibrate(files)
        assert found.humans == wanted
        assert "by 2 raters" in repr(found)


def test_a_judge_that_was_aligned_on_a_functions_grades_takes_no_others():
    def lenient(case):
        return 1 if case.prediction == case.reference else 0.7

    rows = pd.concat([ROWS.assign(human=TRUTH)] * 3).drop(columns="id")
    rows["question"] = range(len(rows))
    judgekit.evaluate(rows, judge=lenient, out="own.jsonl")
    judgekit.evaluate(rows, judge="lexical", out="other.jsonl")
    judgekit.evaluate(rows, criteria="It is polite.", judge=lenient, out="tone.jsonl")
    judgekit.align("own.jsonl", out="judge.json")

    assert judgekit.score("own.jsonl", judge="judge.json").mean == 0.75
    for path, message in (("other.jsonl", "judge has changed"), ("tone.jsonl", "first metric")):
        with pytest.raises(judgekit.DataError, match=message):
            judgekit.score(path, judge="judge.json")
        with pytest.raises(judgekit.DataError, match=message):
            judgekit.calibrate(path, judge="judge.json")
