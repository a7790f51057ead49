import json
import random
import shutil

import pytest

from judgekit import DataError


def upstream(data, name="Allotment"):
    return json.loads((data / "results" / f"{name}_results.json").read_text())


def test_upstreams_folder_is_graded_with_no_pictures(bench, data):
    shutil.rmtree(data / "data" / "image")

    result = bench(predictions=data / "results")

    metrics = result.metrics
    assert (result.n, result.failed, result.to_dict()["notes"]) == (27, 0, [])
    assert metrics["exact"].value == pytest.approx(10 / 27)
    assert metrics["em"].value == pytest.approx(11 / 27)
    assert (metrics["refusal"].value, metrics["false_refusal"].value) == (2 / 3, 1 / 24)
    assert metrics["conflict_accuracy"].value == 0.75
    assert metrics["image_f1"].value == 0.5
    assert metrics["recall"].value is metrics["judge"].value is None


def test_one_file_covers_its_scenario_and_says_so(bench, data):
    result = bench(predictions=data / "results" / "Pottery_results.json")

    assert (result.n, result.failed) == (9, 0)
    assert "leave out 2 scenarios" in repr(result)


def test_retrieved_ids_are_scored_with_and_without_the_clueless_questions(bench, data):
    file = data / "results" / "Allotment_results.json"
    file.write_text(json.dumps([row | {"retrieved_ids": ["D1:2"]} for row in upstream(data)]))

    metrics = bench(predictions=file).metrics

    assert (metrics["recall"].value, metrics["recall_upstream"].value) == (1 / 8, 1 / 9)


def test_a_missing_answer_is_unscored_and_an_empty_one_is_wrong(bench, jsonl):
    answers = {"Pottery/0": "In the garage.", "Pottery/1": None, "Pottery/8": ""}
    file = jsonl([{"id": name, "prediction": text} for name, text in answers.items()])

    result = bench(predictions=file)

    assert (result.n, result.failed) == (9, 7)
    assert (result.metrics["em"].value, result.metrics["em_upstream"].value) == (1 / 2, 1 / 3)
    assert result.metrics["refusal"].value is None


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_rows_find_their_questions_even_where_the_text_repeats(
    bench, data, edit, jsonl, seed
):
    edit(lambda rounds, questions: [question.update(question="What?") for question in questions])
    table = [row | {"question": "What?"} for row in upstream(data)] + upstream(data, "Sailing")
    random.Random(seed).shuffle(table)

    result = bench(predictions=jsonl([r | {"system_answer": r["original_answer"]} for r in table]))

    assert (result.n, result.failed, result.metrics["exact"].value) == (18, 0, 1)


def test_an_answer_that_fits_several_questions_is_not_guessed(bench, edit, jsonl):
    edit(lambda rounds, questions: [each.update(question="What?") for each in questions[1:]])

    with pytest.raises(DataError, match=r"asked 8 time.*Give each row an id"):
        bench(predictions=jsonl([{"question": "What?", "output": "Two."}]))


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.csv", "rows.xlsx"])
def test_exported_rows_come_back_as_predictions(bench, name):
    def model(messages):
        return None if "kind of soil" in str(messages) else "Yes."

    first = bench(model=model, memory="bm25", top_k=3)

    again = bench(predictions=first.save(name), top_k=3)

    assert again.failed == first.failed == 1
    for metric in ("f1", "f1_upstream", "recall", "precision"):
        assert again.metrics[metric] == first.metrics[metric]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([{"id": "Pottery/9", "prediction": "x"}], "line 1: no question .* 'Pottery/9'"),
        ([{"id": "Pottery/1", "prediction": "x"}] * 2, "line 2 is a second answer"),
        ([{"question": "Why?", "prediction": "x"}], "has no question 'Why"),
        ([{"question": "Why?", "prediction": "x", "scenario": "Potery"}], "mean 'Pottery'"),
        ([{"id": "Pottery/1", "text": "x"}], "needs a column prediction"),
        ([{"id": "Pottery/1", "answer": "x", "output": "y"}], "Rename the right one"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(bench, jsonl, table, message):
    with pytest.raises(DataError, match=message):
        bench(predictions=jsonl(table))


def test_a_folder_of_several_runs_is_refused(bench, data):
    shutil.copytree(data / "results", data / "other")

    with pytest.raises(DataError, match="several runs"):
        bench(predictions=data)


def test_changed_predictions_do_not_pass_for_the_stored_ones(bench, jsonl):
    bench(predictions=jsonl([{"id": "Pottery/0", "prediction": "a"}]), run="run")

    with pytest.raises(ValueError, match="'Pottery' has changed"):
        bench(predictions=jsonl([{"id": "Pottery/0", "prediction": "b"}]), run="run")


def test_ids_that_count_from_one_are_refused(bench, data, jsonl):
    first = upstream(data)[0]
    row = {"id": "Allotment/1", "question": first["question"], "prediction": "Heavy clay."}

    with pytest.raises(DataError, match="counting from 0"):
        bench(predictions=jsonl([row]))
