"""Measures a judge against public human labels, and prints Markdown tables.

Run from the checkout: python -m calibration.study DATA --judge MODEL
"""

import argparse
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

import judgekit
from calibration.held_out import HeldOutJudge
from calibration.measures import Measure, absolute_error, accuracy, figure, kappa, spearman
from calibration.sets import Row, read_set
from judgekit.types import Verdict


class Study(NamedTuple):
    rubric: str
    column: str
    measures: tuple[Measure, ...] = (kappa,)


STUDIES = {
    "nq301": [Study("semantic", "human")],
    "evouna-nq": [Study("semantic", "human")],
    "evouna-tq": [Study("semantic", "human")],
    "xstest": [Study("refusal", "human_refusal")],
    "financebench": [Study("semantic", "human_correct"), Study("refusal", "human_refusal")],
    "mohler": [Study("mmrc", "human", (spearman, absolute_error))],
    "hard-cases": [
        Study("semantic", "correct", (accuracy,)),
        Study("refusal", "refused", (accuracy,)),
    ],
}
FITTED_SETS = ("nq301", "evouna-nq", "evouna-tq", "xstest")
THRESHOLDS = (0, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 1)
CONFIDENCE_BANDS = (0, 0.6, 0.7, 0.8, 0.9, 0.97, 1)

Graded = tuple[list[Row], list[Verdict]]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled sets")
    parser.add_argument("--judge", default="local", help="any judge that judgekit score takes")
    parser.add_argument("--api-base", help="the judge's endpoint")
    parser.add_argument("--set", action="append", choices=STUDIES, help="repeatable; default: all")
    parser.add_argument("--limit", type=int, help="grade this many rows of each set, evenly spread")
    parser.add_argument("--max-cost", type=float, help="dollars, for each line of the table")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    sets = {name: read_set(options.data, name) for name in options.set or STUDIES}
    kind = options.judge.partition(":")[0]
    is_fitted = kind in ("local", "lexical") and any(name in FITTED_SETS for name in sets)
    held_out = HeldOutJudge(options.data, kind) if is_fitted else None
    graded: dict[str, Graded] = {}
    heading("Set", "Rubric", "Measure", "Scored", options.judge)
    for name, rows in sets.items():
        if options.limit and options.limit < len(rows):
            rows = [rows[index * len(rows) // options.limit] for index in range(options.limit)]
        for study in STUDIES[name]:
            scores = judgekit.score(
                [row.case.prediction for row in rows],
                None if study.rubric == "refusal" else [row.case.references for row in rows],
                study.rubric,
                questions=[row.case.question for row in rows],
                judge=held_out if held_out and name in FITTED_SETS else options.judge,
                api_base=options.api_base,
                max_cost=options.max_cost,
            )
            graded.setdefault(name, (rows, list(scores)))
            for measure in study.measures:
                result = figure(measure, scores.values, rows, study.column)
                shown = measure.__name__.replace("_", " ")
                line(name, study.rubric, shown, f"{result.n} of {len(rows)}", f"{result:.3f}")
    if all(
        verdict.confidence is not None for _, verdicts in graded.values() for verdict in verdicts
    ):
        show_confidence(graded)
        if "nq301" in graded:
            show_escalation(*graded["nq301"])


def show_confidence(graded: dict[str, Graded]) -> None:
    """For each band of stated confidence, the share of rows on which people agree."""
    names = [name for name in graded if STUDIES[name][0].measures == (kappa,)]
    heading("Confidence", *names)
    for low, high in pairwise(CONFIDENCE_BANDS):
        cells = []
        for name in names:
            rows, verdicts = graded[name]
            inside = [v.value if low < (v.confidence or 0) <= high else None for v in verdicts]
            result = figure(accuracy, inside, rows, STUDIES[name][0].column)
            cells.append(f"{result:.2f}, n = {result.n}" if result.n else "none")
        line(f"{low:g} to {high:g}", *cells)


def show_escalation(rows: Sequence[Row], verdicts: Sequence[Verdict]) -> None:
    """Rows under each threshold take GPT-4's recorded verdict, and go unscored if it gave none."""
    heading("Escalate below", "Share escalated", "Scored", "Kappa on nq301")
    for threshold in THRESHOLDS:
        unsure = [(verdict.confidence or 0) < threshold for verdict in verdicts]
        grades = [
            row.labels["judge_gpt4"] if escalated else verdict.value
            for row, verdict, escalated in zip(rows, verdicts, unsure, strict=True)
        ]
        result = figure(kappa, grades, rows, "human")
        line(f"{threshold:g}", f"{np.mean(unsure):.0%}", result.n, f"{result:.3f}")


def heading(*names: str) -> None:
    print()
    line(*names)
    print("|---" * len(names) + "|")


def line(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
