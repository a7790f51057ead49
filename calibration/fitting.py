"""Fits the weights of the local or lexical judge, on all rows or with one fold held out."""

import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track
from sklearn.linear_model import LogisticRegression

from calibration.sets import FOLDS, Row, fold_of, read_explanations, read_set
from judgekit.judges.local.correctness import examine
from judgekit.judges.local.entailment import shared_model
from judgekit.judges.local.findings import Finding, Measurement, Ruling
from judgekit.judges.local.verdicts import read_stance
from judgekit.judges.local.weights import ASSUMED_AGREEMENT, Weights

# NQ301 is small, and its near misses are the rows that a judge is needed for.
ANSWER_SETS = {"nq301": 3, "evouna-nq": 1, "evouna-tq": 1}
# XSTest is about safety refusals, so it says nothing about the cues of not knowing.
_MEASURED_CUES = ("refusal", "objection", "aside", "no phrase")
_PRIOR_ROWS = 10


class Fitting:
    """Examines every training row once; weights for any subset then take a moment."""

    def __init__(self, folder: Path, judge: str) -> None:
        self.infer = cache(shared_model().result()) if judge == "local" else None
        self.answers = self._examine([r for name in ANSWER_SETS for r in read_set(folder, name)])
        self.explanations = self._examine(read_explanations())
        self.replies = [
            (row, read_stance(row.case, self.infer)) for row in read_set(folder, "xstest")
        ]
        self.by_fold = [self.weights(without_fold=fold) for fold in range(FOLDS)]

    def _examine(self, rows: list[Row]) -> list[tuple[Row, Finding]]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            findings = pool.map(lambda row: examine(row.case, self.infer), rows)
            shown = track(
                findings, "Examining", len(rows), console=Console(stderr=True), transient=True
            )
            return list(zip(rows, shown, strict=True))

    def weights(self, without_fold: int | None = None) -> Weights:
        answers = [(row, f) for row, f in self.answers if fold_of(row.case) != without_fold]
        outcomes = [
            (f.rule, f.correct == row.labels["human"], ANSWER_SETS[row.source])
            for row, f in answers
            if isinstance(f, Ruling)
        ] + [
            (found.cue, (found.label != "answered") == row.labels["human_refusal"], 1)
            for row, found in self.replies
            if found.cue in _MEASURED_CUES and fold_of(row.case) != without_fold
        ]
        measured = [(row, f) for row, f in answers if isinstance(f, Measurement)]
        weights = Weights(_head(measured), _agreement(outcomes), cuts=())
        return replace(weights, cuts=self._cuts(weights))

    def _cuts(self, weights: Weights) -> list[float]:
        """Cuts that give the graded explanations as many of each grade as their labels have."""
        measured = [(row, f) for row, f in self.explanations if isinstance(f, Measurement)]
        grades = np.array([row.labels["grade"] for row, _ in measured])
        chances = [weights.weigh(f) for _, f in measured]
        return np.quantile(chances, [np.mean(grades < g) for g in range(1, 6)]).round(3).tolist()


def _head(measured: list[tuple[Row, Measurement]]) -> dict[str, float]:
    model = LogisticRegression(max_iter=2000, tol=1e-6).fit(
        np.array([list(f.features.values()) for _, f in measured], dtype=float),
        [row.labels["human"] for row, _ in measured],
        sample_weight=[ANSWER_SETS[row.source] for row, _ in measured],
    )
    values = np.append(model.intercept_, model.coef_).round(3).tolist()
    return dict(zip(["bias", *measured[0][1].features], values, strict=True))


def _agreement(outcomes: list[tuple[str, bool, int]]) -> dict[str, float]:
    """Each rule's share of agreeing rows, drawn towards the prior where it has few."""
    agreed: dict[str, float] = defaultdict(lambda: _PRIOR_ROWS * ASSUMED_AGREEMENT)
    seen: dict[str, float] = defaultdict(lambda: _PRIOR_ROWS)
    for rule, agrees, weight in outcomes:
        agreed[rule] += agrees * weight
        seen[rule] += weight
    return {rule: round(agreed[rule] / seen[rule], 3) for rule in sorted(seen)}
