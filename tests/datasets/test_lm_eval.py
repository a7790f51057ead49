"""lm-evaluation-harness's targets are read as the right answers, or not at all."""

import json
from pathlib import Path

import pytest

from judgekit.datasets import as_table


def generated(target, reply, doc=None, **metrics):
    arguments = {"gen_args_0": {"arg_0": "Q?", "arg_1": {"until": []}}}
    row = {"doc": doc or {}, "target": target, "arguments": arguments, "filtered_resps": [reply]}
    return row | metrics


def chosen(target, requests, likelihoods, **more):
    replies = [[str(likelihood), "False"] for likelihood in likelihoods]
    return {"target": target, "arguments": requests, "filtered_resps": replies, **more}


def answers(*rows):
    table = as_table([{"doc_id": number, **row} for number, row in enumerate(rows)])
    return [(row.get("prediction"), row.get("reference")) for row in table]


@pytest.mark.parametrize("names", [("strict", "loose"), (None, None)])
def test_each_filter_is_a_system(cli, jsonl, names):
    rows = []
    for name, right in zip(names, (1, 4), strict=True):
        for number in range(4):
            row = generated("7", "7" if number < right else "[invalid]", doc_id=number)
            rows.append(row | {"filter": name} if name else row)

    cli("score", jsonl(rows), "--rubric", "exact", "--out", "out.jsonl")

    grades = {}
    with Path("out.jsonl").open(encoding="utf-8") as file:
        for row in map(json.loads, file):
            grades.setdefault(row["system"], []).append(row["value"])
    assert [sum(values) / len(values) for values in grades.values()] == [0.25, 1.0]


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ({"acc": 1.0}, {"acc": 0.0}),
        ({"doc": {"option1": "Ann", "answer": "1"}},) * 2,
    ],
)
def test_winogrande_asks_for_the_word_in_the_gap(right, wrong):
    requests = [[f"Ann beat Anna, so {name}", " was glad."] for name in ("Ann", "Anna")]
    rows = [
        chosen("was glad.", requests, [-1, -2], **right),
        chosen("was glad.", requests, [-2, -1], **wrong),
    ]

    assert answers(*rows) == [("Ann", "Ann"), ("Anna", "Ann")]
    assert next(iter(as_table(rows))).get("question") == "Ann beat Anna, so _ was glad."


def test_target_that_could_be_an_index_or_an_option_follows_the_marks():
    requests = [["Q?", " 1"], ["Q?", " 0"]]

    assert answers(chosen("1", requests, [-1, -2], acc=1.0)) == [("1", "1")]
    assert answers(chosen("1", requests, [-1, -2], acc=0.0)) == [("1", "0")]


def test_task_that_is_scored_by_length_picks_its_option_so():
    row = chosen("1", [["Q?", " no"], ["Q?", " a long one"]], [-2, -3], acc_norm=1.0)

    assert answers(row) == [("a long one", "a long one")]


def boolq(label, reply, mark):
    return generated(str(label), reply, {"label": label}, exact_match=mark)


def test_class_number_is_read_as_its_name():
    rows = [boolq(1, " yes", 1), boolq(0, " no", 1), boolq(0, " yes", 0)]

    assert answers(*rows) == [(" yes", "yes"), (" no", "no"), (" yes", "no")]


def test_worked_solution_is_read_for_its_answer():
    solution = "Twice 600 is <<2*600=1200>>1200.\n#### 1,200"
    rows = [generated(solution, "$1,200.", exact_match=1), generated(solution, "6", exact_match=0)]

    assert answers(*rows) == [("1200", "1200"), ("6", "1200")]


def test_answer_in_the_document_is_used_where_the_marks_bear_it_out():
    row = generated("Add them: \\boxed{5}.", "It is 5.", {"answer": "5"}, exact_match=1)

    assert answers(row) == [("It is 5.", "5")]


def test_zero_that_is_the_answer_is_kept():
    assert answers(generated("0", "3", {"answer": 0}, exact_match=0)) == [("3", "0")]


@pytest.mark.parametrize(
    "rows",
    [
        [generated("0", "A poem.", {"key": 0}, prompt_level_strict_acc=True)],
        [boolq(1, "yes", 1), boolq(0, "yes", 0)],
        [boolq(1, "no", 0)],
        [generated("check(add)", "return a - b", **{"pass@1": 0.0})],
        [generated("B", "Oslo", exact_match=1), generated("A", "Lima", exact_match=1)],
        [chosen("0", [["Q?", " a"], ["Q?", " b"]], [-2, -1], acc=0.93)],
    ],
)
def test_target_that_is_no_answer_is_not_graded_against(cli, jsonl, rows):
    result = cli("score", jsonl(rows), "--rubric", "exact")

    assert (result.status, "no 'reference' column" in result.stderr) == (2, True)
    assert as_table(rows).column("target") == "source_target"


def test_missing_reply_is_unscored():
    (row,) = as_table([generated("7", None, exact_match=0)])

    assert (row.error, row.get("exact_match")) == ("the model gave no reply", None)
