"""Measures both of the local judge's models in each language, whichever the judge would choose.

Run from the checkout: python -m calibration.languages DATA
"""

import argparse
from pathlib import Path

from calibration import foreign
from calibration.measures import balanced_accuracy, figure, mean_figure
from calibration.readings import cached_verdict, for_each
from calibration.sets import Row, held_out
from calibration.study import Graded, Study, heading, line
from judgekit.core.types import Verdict
from judgekit.judges.local.limits import route_for
from judgekit.judges.local.model import MODELS
from judgekit.rubrics import load_rubric

LANGUAGES = ("de", "es", "fr", "hi")


def graded_by(grader: str, rubric_name: str, rows: list[Row]) -> Graded:
    rubric = load_rubric(rubric_name)

    def verdict(row: Row) -> Verdict:
        route = route_for("local", rubric, row.case)
        return cached_verdict(rubric, row, route._replace(grader=grader))

    labels = [row.labels["human"] for row in rows]
    return Graded(Study(rows[0].source, rubric_name), rows, for_each(verdict, rows), labels)


def show(grader: str, rubric: str, rows: list[Row], title: str) -> None:
    columns = []
    for language in LANGUAGES:
        own = [row for row in rows if row.labels["language"] == language]
        graded = graded_by(grader, rubric, own)
        columns.append((graded.values, graded.labels, graded.rows))
    cells = [f"{figure(balanced_accuracy, *column):.2f}" for column in columns]
    mean = mean_figure(balanced_accuracy, columns)
    total = sum(len(column[2]) for column in columns)
    line(title, rubric, grader, f"{mean.n} of {total}", *cells, f"{mean:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled sets")
    parser.add_argument("--model", action="append", choices=MODELS, help="default: both")
    parser.add_argument("--sealed", action="store_true", help="include the sealed rows")
    options = parser.parse_args()
    memerag = held_out(options.data, "memerag", sealed=options.sealed)
    heading("Rows", "Rubric", "Model", "Scored", *LANGUAGES, "Mean")
    for grader in options.model or MODELS:
        show(grader, "semantic", foreign.answers(), "own")
        show(grader, "refusal", foreign.replies(), "own")
        show(grader, "faithfulness", memerag, "memerag")
        if options.sealed:
            show(grader, "faithfulness", [r for r in memerag if r.is_sealed], "memerag, sealed")


if __name__ == "__main__":
    main()
