"""From a study to its findings."""

from collections.abc import Iterable
from operator import methodcaller

import numpy as np

from judgekit.calibration.cautions import cautions
from judgekit.calibration.choosing import best_value, escalation_curves, rank
from judgekit.calibration.findings import (
    Constant,
    Disagreement,
    Figures,
    Findings,
    Gap,
    JudgeFindings,
    Part,
)
from judgekit.calibration.meter import CORRELATIONS, MEASURES, Match, Means, Meter
from judgekit.calibration.slices import by_length, by_name
from judgekit.calibration.study import Judged, Study
from judgekit.calibration.vocabulary import MAX_NAMED
from judgekit.stats.intervals import Floats
from judgekit.stats.resampling import Mask
from judgekit.types import Figure

DISAGREEMENTS = 50


def analyse(study: Study) -> Findings:
    meter, everywhere = Meter(study), np.ones(study.rows.size, bool)
    same_scale = all(judge.same_scale for judge in study.judges.values())
    measure = study.coding.measure if same_scale else "spearman"
    judges = {name: _judge(meter, judge, measure) for name, judge in study.judges.items()}
    ranking, constant = rank(meter, measure), _constant(meter)
    brief = dict.fromkeys(["accuracy", "kappa", "alpha", measure, "mae", "leniency"])
    return Findings(
        measure=measure,
        humans=_humans(meter, everywhere, [m for m in MEASURES if m != "leniency"]),
        constant=constant,
        judges=judges,
        ranking=ranking,
        best_value=best_value(ranking),
        escalation=escalation_curves(meter, ranking, measure),
        by={
            column: {name: _part(meter, rows, brief) for name, rows in by_name(names)}
            for column, names in study.rows.slices.items()
        },
        by_length={name: _part(meter, rows, brief, full=False) for name, rows in by_length(study)},
        disagreements=_disagreements(study, study.judges[ranking[0].judge]) if ranking else [],
        warnings=[*study.warnings, *cautions(meter, judges, constant)],
    )


def _figures(meter: Meter, match: Match, measures: Iterable[str]) -> dict[str, Figure]:
    return {measure: meter.figure(match, measure) for measure in measures}


def _humans(meter: Meter, rows: Mask, measures: Iterable[str]) -> Figures:
    pairwise = (measure for measure in measures if measure not in ("alpha", "leniency"))
    return {
        "alpha": meter.raters_alpha(rows),
        **_figures(meter, meter.raters(rows), pairwise),
        "mean": Means(meter.study, rows).by_labels(),
    }


def _means(means: Means, judge: Judged) -> dict[str, Figure]:
    return {"mean": means.by_judge(judge), "estimate": means.corrected(judge)}


def _consensus(meter: Meter, judge: Judged, rows: Mask) -> Figures:
    return _figures(meter, meter.consensus(judge, rows), (*CORRELATIONS, "mae", "rmse"))


def _judge(meter: Meter, judge: Judged, measure: str) -> JudgeFindings:
    study, everywhere = meter.study, np.ones(meter.study.rows.size, bool)
    match, shared = meter.judge(judge), (study.panel.counts > 1) & judge.scored
    beside, raters = meter.judge(judge, shared), meter.raters(shared)
    has_classes = judge.same_scale and 0 < len(study.coding.names) <= MAX_NAMED
    return JudgeFindings(
        figures=_figures(meter, match, MEASURES) | _means(Means(study, everywhere), judge),
        consensus=_consensus(meter, judge, everywhere),
        classes=_classes(meter, match, judge) if has_classes else {},
        confusion=_confusion(study, judge) if has_classes and match.parts else None,
        human_gap=Gap(
            meter.figure(beside if beside.parts else raters, measure),
            meter.figure(raters, measure),
            meter.difference(beside, raters, measure),
        ),
        alt_test=meter.alt_test(judge),
        scored=int(judge.scored.sum()),
        failed=judge.failed,
        cost_per_1000=judge.cost,
    )


def _classes(meter: Meter, match: Match, judge: Judged) -> dict[str, Figures]:
    study, classes = meter.study, dict[str, Figures]()
    for value, name in study.coding.names.items():
        given = match.rows[judge.rounded[match.rows] == value]
        deserved = match.rows[study.panel.mean_by_row(study.panel.values == value)[match.rows] > 0]
        precision, recall = (match.draws(methodcaller(m, value)) for m in ("precision", "recall"))
        figures = {
            "precision": meter.resampler.share(precision, given, "the judge never gave it"),
            "recall": meter.resampler.share(recall, deserved, "no rater gave it"),
        }
        if not study.coding.bounds:
            figures |= _means(Means(study, np.ones(study.rows.size, bool), value), judge)
        classes[name] = figures
    return classes


def _confusion(study: Study, judge: Judged) -> Floats:
    panel, classes = study.panel.within(judge.scored), np.array(list(study.coding.names))
    sides = panel.values, judge.rounded[panel.rows]
    lines, columns = (np.abs(side[:, None] - classes).argmin(axis=1) for side in sides)
    table = np.zeros((len(classes), len(classes)))
    np.add.at(table, (lines, columns), study.weights[panel.rows])
    return np.asarray(table / table.sum())


def _constant(meter: Meter) -> Constant | None:
    """The label that raters give most often, or on a graded scale their median."""
    study, panel = meter.study, meter.study.panel
    if not len(panel.values):
        return None
    # Each rater counts equally, as in every judge's figure.
    weights = study.weights[panel.rows]
    if not meter.crowd:
        weights = weights / np.bincount(panel.raters, weights)[panel.raters]
    values, index = np.unique(panel.values, return_inverse=True)
    shares = np.bincount(index, weights) / weights.sum()
    best = shares.argmax() if study.coding.level == "nominal" else (shares.cumsum() >= 0.5).argmax()
    grades = np.full(study.rows.size, values[best])
    judge = Judged(grades, grades)
    accuracy, mae, rmse = _figures(meter, meter.judge(judge), ("accuracy", "mae", "rmse")).values()
    return Constant(study.coding.name(values[best]), accuracy, mae, rmse, meter.alt_test(judge))


def _part(meter: Meter, rows: Mask, measures: Iterable[str], *, full: bool = True) -> Part:
    study, judges = meter.study, dict[str, dict[str, Figure | Figures]]()
    for name, judge in study.judges.items():
        judges[name] = {**_figures(meter, meter.judge(judge, rows), measures)}
        if full:
            judges[name] |= _means(Means(study, rows), judge)
            judges[name]["consensus"] = _consensus(meter, judge, rows)
    humans = _humans(meter, rows, measures) if full else {}
    return Part(int(rows.sum()), int((rows & study.labelled).sum()), humans, judges)


def _disagreements(study: Study, judge: Judged) -> list[Disagreement]:
    """Rows where the judge is furthest from the raters; among equals, those with most labels."""
    panel, coding = study.panel, study.coding
    wrong = panel.mean_by_row(panel.values != judge.rounded[panel.rows])
    if not judge.same_scale:
        distance = np.abs(_standard(judge.values) - _standard(panel.means))
    else:
        distance = np.abs(judge.values - panel.means) if coding.bounds else wrong
    rows = np.flatnonzero(judge.scored & (wrong > 0) & (distance > 1e-9))
    worst = rows[np.lexsort((-panel.counts[rows], -distance[rows]))][:DISAGREEMENTS].tolist()
    texts, found = study.rows.describe(worst), []
    for row in worst:
        at = slice(*np.searchsorted(panel.rows, [row, row + 1]))
        labels = zip(panel.raters[at].tolist(), panel.values[at].tolist(), strict=True)
        given = {study.raters[rater]: coding.name(value) for rater, value in labels}
        value = float(judge.values[row])
        grade = coding.name(value) if judge.same_scale else f"{value:.4g}"
        found.append(Disagreement(texts[row], grade, given, judge.given.reasons.get(row)))
    return found


def _standard(values: Floats) -> Floats:
    return np.asarray((values - np.nanmean(values)) / (np.nanstd(values) or 1))
