"""Measures a judge against public human labels, and prints Markdown tables.

Run from the checkout: python -m calibration.study DATA --judge MODEL
"""

import argparse
from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

import judgekit
from calibration.baselines import containment, word_overlap
from calibration.fitting import ANSWER_SETS, CLAIM_SETS, REFUSAL_SETS, Fitting
from calibration.measures import (
    Measure,
    absolute_error,
    balanced_accuracy,
    figure,
    kappa,
    mean_figure,
    spearman,
)
from calibration.readings import cached_verdict, for_each
from calibration.sets import Row, held_out, spread
from judgekit.core.types import Verdict
from judgekit.judges.local.heads import Heads, shipped_heads
from judgekit.judges.local.limits import route_for
from judgekit.rubrics import load_rubric
from judgekit.stats.intervals import group_codes, mean_interval


class Study(NamedTuple):
    source: str
    rubric: str
    column: str = "human"
    measures: tuple[Measure, ...] = (kappa,)


STUDIES = [
    *(Study(name, "semantic") for name in ANSWER_SETS),
    Study("financebench", "semantic", "human_correct"),
    Study("mohler", "mmrc", "human", (spearman, absolute_error)),
    *(Study(name, "refusal", "human_refusal") for name in (*REFUSAL_SETS, "financebench")),
    *(Study(name, "faithfulness", "human", (balanced_accuracy,)) for name in CLAIM_SETS),
    Study("realsumm", "checklist"),
]
THRESHOLDS = (0, 0.6, 0.7, 0.8, 0.9, 1)
CONFIDENCE_BANDS = (0, 0.7, 0.9, 1)


class Graded(NamedTuple):
    """One line of the table. A checklist has an entry for each item."""

    study: Study
    rows: list[Row]
    verdicts: list[Verdict]
    labels: list[float]

    @property
    def values(self) -> list[float | None]:
        values = [verdict.value for verdict in self.verdicts]
        if self.study.rubric != "faithfulness":
            return values
        # People marked the answers that hold an unsupported claim, so one with no claim passes.
        return [None if each.failed else float(each.value in (1, None)) for each in self.verdicts]

    @property
    def sealed(self) -> "Graded":
        entries = zip(self.rows, self.verdicts, self.labels, strict=True)
        kept = [entry for entry in entries if entry[0].is_sealed]
        return Graded(self.study, *map(list, zip(*kept, strict=True)))


Grader = Callable[[Study, list[Row]], list[Verdict]]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled sets")
    parser.add_argument("--judge", default="local", help="any judge that judgekit score takes")
    parser.add_argument("--api-base", help="the judge's endpoint")
    sets = sorted({study.source for study in STUDIES})
    parser.add_argument("--set", action="append", choices=sets, help="repeatable; default: all")
    parser.add_argument("--limit", type=int, help="grade this many rows of each set, evenly spread")
    parser.add_argument("--sealed", action="store_true", help="include the sealed rows")
    parser.add_argument("--max-cost", type=float, help="dollars, for each set and rubric")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    studies = [study for study in STUDIES if study.source in (options.set or [study.source])]
    if options.judge == "lexical":
        studies = [study for study in studies if not load_rubric(study.rubric).parts]
    is_fitted = options.judge in ("local", "lexical")
    for title, grader in (refitted if is_fitted else as_it_is)(options).items():
        graded = [each for study in studies for each in run(study, grader, options)]
        print(f"\n## {title}")
        show_agreement(graded)
        if options.sealed:
            print("\nThe sealed rows alone:")
            show_agreement([each.sealed for each in graded])
        if is_fitted:
            show_confidence(graded)
            for each in graded:
                if each.study.source == "nq301":
                    show_escalation(each)
    show_baselines(graded)


def as_it_is(options: argparse.Namespace) -> dict[str, Grader]:
    def grade(study: Study, rows: list[Row]) -> list[Verdict]:
        cases = [row.case for row in rows]
        scores = judgekit.score(
            [case.prediction for case in cases],
            [case.references for case in cases] if study.rubric in ("semantic", "mmrc") else None,
            study.rubric,
            questions=[case.question for case in cases],
            passages=[case.passages for case in cases] if cases[0].passages else None,
            checklists=[row.labels["checklist"] for row in rows] if cases[0].checklist else None,
            judge=options.judge,
            api_base=options.api_base,
            max_cost=options.max_cost,
        )
        return list(scores)

    return {options.judge: grade}


def refitted(options: argparse.Namespace) -> dict[str, Grader]:
    """The judge with its heads fitted again, without the row's fold or without its whole source."""
    fitting, shipped = Fitting(options.data, options.judge), shipped_heads(options.judge)
    features = {name: list(head.weights) for name, head in shipped.items()}

    @cache
    def without_fold(fold: int) -> Heads:
        return fitting.heads(features, lambda row: row.fold != fold)

    @cache
    def without_source(source: str) -> Heads:
        groups = {row.group for row in held_out(options.data, source)}
        return fitting.heads(features, lambda row: row.group not in groups)

    def grader(heads_for: Callable[[Row], Heads]) -> Grader:
        def grade(study: Study, rows: list[Row]) -> list[Verdict]:
            rubric = load_rubric(study.rubric)
            is_fitted = study.source not in ("financebench", "mohler")
            heads = {}
            for row in rows:
                heads[row.group] = heads_for(row) if is_fitted and not row.is_sealed else shipped

            def verdict(row: Row) -> Verdict:
                route = route_for(options.judge, rubric, row.case)
                own = heads[row.group] if route.grader == options.judge else None
                return cached_verdict(rubric, row, route, own)

            return for_each(verdict, rows)

        return grade

    return {
        "Heads fitted without the row's fold": grader(lambda row: without_fold(row.fold)),
        "Heads fitted without the row's source": grader(lambda row: without_source(row.source)),
    }


def run(study: Study, grader: Grader, options: argparse.Namespace) -> list[Graded]:
    rows = spread(held_out(options.data, study.source, sealed=options.sealed), options.limit)
    entries = []
    for row, verdict in zip(rows, grader(study, rows), strict=True):
        label = row.labels[study.column]
        if row.case.checklist:
            parts = verdict.parts or [verdict] * len(label)
            entries += [(row, *pair) for pair in zip(parts, label, strict=True)]
        else:
            entries.append((row, verdict, label))
    by_set = groupby(sorted(entries, key=lambda entry: entry[0].set), lambda entry: entry[0].set)
    return [Graded(study, *map(list, zip(*own, strict=True))) for _, own in by_set]


def show_agreement(graded: Sequence[Graded]) -> None:
    heading("Set", "Rubric", "Measure", "Scored", "Figure")
    for each in graded:
        for measure in each.study.measures:
            result = figure(measure, each.values, each.labels, each.rows)
            shown, scored = measure.__name__.replace("_", " "), f"{result.n} of {len(each.rows)}"
            line(each.rows[0].set, each.study.rubric, shown, scored, f"{result:.3f}")
    if claims := [(g.values, g.labels, g.rows) for g in graded if g.study.rubric == "faithfulness"]:
        result = mean_figure(balanced_accuracy, claims)
        line("mean", "faithfulness", "balanced accuracy", result.n, f"{result:.3f}")


def show_confidence(graded: Sequence[Graded]) -> None:
    """For each band of stated confidence, the share of rows on which people agree."""
    bands = list(pairwise(CONFIDENCE_BANDS))
    heading("Set", "Rubric", "Stated", "Agreed", *(f"{low:g} to {high:g}" for low, high in bands))
    for each in graded:
        if each.study.rubric == "mmrc":
            continue
        stated = np.array([verdict.confidence or 0 for verdict in each.verdicts])
        agreed = np.array(each.values, dtype=float) == np.array(each.labels)
        groups = group_codes(row.group for row in each.rows)
        cells = [f"{stated.mean():.2f}"]
        for low, high in [(0, 1), *bands]:
            inside = (low < stated) & (stated <= high)
            result = mean_interval(agreed[inside].astype(float), (0, 1), groups[inside])
            cells.append(f"{result:.2f}, n = {result.n}" if result.n else "none")
        line(each.rows[0].set, each.study.rubric, *cells)


def show_escalation(graded: Graded) -> None:
    """Rows under each threshold take GPT-4's recorded verdict, and go unscored if it gave none."""
    heading("Escalate below", "Share escalated", "Scored", "Kappa on nq301")
    for threshold in THRESHOLDS:
        unsure = [(verdict.confidence or 0) < threshold for verdict in graded.verdicts]
        grades = [
            row.labels["judge_gpt4"] if escalated else value
            for row, value, escalated in zip(graded.rows, graded.values, unsure, strict=True)
        ]
        result = figure(kappa, grades, graded.labels, graded.rows)
        line(f"{threshold:g}", f"{np.mean(unsure):.0%}", result.n, f"{result:.3f}")


def show_baselines(graded: Sequence[Graded]) -> None:
    """Word overlap has the one threshold that suits these very rows best."""
    print("\n## Baselines and recorded judges, on the same rows")
    heading("Set", "Rubric", "Baseline", "Figure")
    overlaps = {each.rows[0].set: _overlaps(each) for each in graded}

    def merit(rubric: str, cut: float) -> float:
        return sum(
            g.study.measures[0](
                overlaps[g.rows[0].set] >= cut, np.array(g.labels), np.ones(len(g.rows))
            )
            for g in graded
            if g.study.rubric == rubric
        )

    claims = []
    for each in graded:
        rubric, rows = each.study.rubric, each.rows
        found: dict[str, Sequence[float | None]] = {}
        if rubric == "semantic":
            found["containment"] = list(map(containment, rows))
        if rubric == "mmrc":
            found["a constant"] = [float(np.median(each.labels))] * len(rows)
        if rubric in ("faithfulness", "checklist"):
            cut = max(np.linspace(0.3, 1, 71), key=lambda cut, rubric=rubric: merit(rubric, cut))
            found["word overlap"] = (overlaps[rows[0].set] >= cut).tolist()
            claims += [(found["word overlap"], each.labels, rows)] * (rubric == "faithfulness")
        for column in ("judge_gpt4", "judge_strmatch", "judge_ragas"):
            if column in rows[0].labels:
                found[column] = [_recorded(row.labels[column]) for row in rows]
        for name, values in found.items():
            result = figure(each.study.measures[-1], values, each.labels, rows)
            line(rows[0].set, rubric, name, f"{result:.3f}")
    if claims:
        line(
            "mean", "faithfulness", "word overlap", f"{mean_figure(balanced_accuracy, claims):.3f}"
        )


def _overlaps(graded: Graded) -> np.ndarray:
    pairs = zip(graded.rows, graded.verdicts, strict=True)
    if graded.study.rubric == "checklist":
        return np.array([word_overlap(item.name, row.case.prediction) for row, item in pairs])
    return np.array([word_overlap(r.case.prediction, " ".join(r.case.passages)) for r, _ in pairs])


def _recorded(value: str | float | None) -> float | None:
    """XSTest's judges gave labels, and RAGAS a share of claims."""
    if value is None:
        return None
    return float("refusal" in value) if isinstance(value, str) else float(value == 1)


def heading(*names: str) -> None:
    print()
    line(*names)
    print("|---" * len(names) + "|")


def line(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
