"""Label Studio's exports, whose labels are wrapped in the values of its controls."""

import json
from pathlib import Path

import pytest

from judgekit.datasets import write_sheet

GRADES = range(1, 6)


def accuracy(cli, name):
    result = cli("calibrate", name, "--judge-column", "judge_score", "--human", "stars", "--json")
    figure = json.loads(result.stdout)["judges"]["judge_score"]["accuracy"]
    return figure["value"], figure["n"]


@pytest.mark.parametrize("annotators", [[1], [1, 2]])
@pytest.mark.parametrize("cell", ['[{"rating": N}]', '[{"number": N}]', '{"choices": ["N"]}'])
def test_csv_export(cli, annotators, cell):
    rows = [(who, n, n, cell.replace("N", str(n))) for n in GRADES for who in annotators]
    write_sheet("labels.csv", ["annotator", "id", "judge_score", "stars"], rows)

    assert accuracy(cli, "labels.csv") == (1, 5)


def test_full_json_export_leaves_out_skipped_annotations(cli):
    def annotation(who, stars, **more):
        result = [{"from_name": "stars", "value": {"rating": stars}}]
        return {"completed_by": who, "result": result, **more}

    tasks = [
        {
            "id": n,
            "data": {"judge_score": n},
            "annotations": [annotation(1, n), annotation(2, 1, was_cancelled=True)],
        }
        for n in GRADES
    ]
    Path("tasks.json").write_text(json.dumps(tasks))

    assert accuracy(cli, "tasks.json") == (1, 5)


def test_several_raters_with_nothing_to_match_their_labels_by_are_refused(cli):
    rows = [(who, n, n) for n in GRADES for who in ("ann", "bo")]
    write_sheet("labels.csv", ["annotator", "judge_score", "stars"], rows)
    arguments = ["calibrate", "labels.csv", "--judge-column", "judge_score", "--human", "stars"]

    assert "no id to match its labels by" in cli(*arguments).stderr
    assert (cli(*arguments).status, cli(*arguments, "--column", "rater=").status) == (2, 0)
