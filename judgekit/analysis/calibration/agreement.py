"""Computes every figure of a calibration: for each judge, between judges, and for each slice."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from judgekit.analysis.calibration.cautions import cautions
from judgekit.analysis.calibration.disagreements import disagreeing_rows, disagreements
from judgekit.analysis.calibration.escalation import escalation_curves
from judgekit.analysis.calibration.findings import (
    Analysis,
    Constant,
    Figures,
    Gap,
    JudgeFindings,
    SliceFigures,
    Standing,
    lowered_by,
)
from judgekit.analysis.calibration.measures import CORRELATIONS, MEASURES, Estimator, Means, Pairing
from judgekit.analysis.calibration.study import Study
from judgekit.core.types import Figure
from judgekit.results.labels import MAX_NAMED, Judged
from judgekit.stats.agreement import best_threshold
from judgekit.stats.intervals import Floats
from judgekit.stats.panel import Panel
from judgekit.stats.resampling import Mask

_DISAGREEMENTS = 50
_MAX_SLICES = 30
_LENGTH_BANDS = 4
_LABELS_PER_BAND = 10
_NEGLIGIBLE_LUCK = 0.005  # Figures are shown to two places.


def analyse(study: Study) -> Analysis:
    """Measures the raters and each judge, and ranks the judges."""
    estimator = Estimator(study)
    same_scale = all(judge.same_scale for judge in study.judges.values())
    measure = study.coding.measure if same_scale else "spearman"
    judges = {
        name: _judge_findings(estimator, judge, measure) for name, judge in study.judges.items()
    }
    ranking = _rank(estimator, measure)
    # The raters' figures and the constant's are read beside the best judge's, so they share rows.
    gradable = np.ones(study.rows.size, bool)
    worst_rows = []
    if ranking:
        best = ranking[0]
        judge = study.judges[best.judge]
        worst_rows = disagreements(study, judge, disagreeing_rows(study, judge)[:_DISAGREEMENTS])
        gradable = judge.gradable
        if best.luck:
            judges[best.judge] = judges[best.judge].without_luck(
                measure, best.luck, best.agreement.n
            )
    constant = _constant_judge(estimator, gradable)
    brief = dict.fromkeys(["accuracy", "kappa", "alpha", measure, "mae", "leniency"])
    return Analysis(
        measure=measure,
        humans=_rater_figures(estimator, gradable, [m for m in MEASURES if m != "leniency"]),
        constant=constant,
        judges=judges,
        ranking=ranking,
        best_value=None if study.why_not_random else _best_value(ranking),
        escalation=escalation_curves(estimator, ranking, measure),
        by={
            column: {
                name: _slice_figures(estimator, rows, gradable, brief)
                for name, rows in _slices_by_name(names)
            }
            for column, names in study.rows.slices.items()
        },
        by_length={
            name: _slice_figures(estimator, rows, gradable, brief, full=False)
            for name, rows in _slices_by_length(study)
        },
        disagreements=worst_rows,
        warnings=[*study.warnings, *cautions(estimator, judges, constant)],
    )


def _figures(estimator: Estimator, pairing: Pairing, measures: Iterable[str]) -> dict[str, Figure]:
    return {measure: estimator.figure(pairing, measure) for measure in measures}


def _rater_figures(estimator: Estimator, rows: Mask, measures: Iterable[str]) -> Figures:
    pairwise = (measure for measure in measures if measure not in ("alpha", "leniency"))
    return {
        "alpha": estimator.raters_alpha(rows),
        **_figures(estimator, estimator.raters(rows), pairwise),
        "mean": Means(estimator.study, rows).by_labels(),
    }


def _means(means: Means, judge: Judged) -> dict[str, Figure]:
    return {"mean": means.by_judge(judge), "estimate": means.corrected(judge)}


def _consensus(estimator: Estimator, judge: Judged, rows: Mask) -> Figures:
    return _figures(estimator, estimator.consensus(judge, rows), (*CORRELATIONS, "mae", "rmse"))


def _judge_findings(estimator: Estimator, judge: Judged, measure: str) -> JudgeFindings:
    study = estimator.study
    everywhere = np.ones(study.rows.size, bool)
    pairing = estimator.judge(judge)
    shared = (study.compared.counts > 1) & judge.scored
    beside, raters = estimator.judge(judge, shared), estimator.raters(shared)
    has_classes = judge.same_scale and 0 < len(study.coding.names) <= MAX_NAMED
    auc, threshold, kappa_at_threshold = _auc_and_threshold(estimator, pairing, judge)
    figures = _figures(estimator, pairing, MEASURES)
    return JudgeFindings(
        figures={
            **figures,
            f"plain_{measure}": figures[measure],
            "auc": auc,
            **_means(Means(study, everywhere), judge),
        },
        threshold=threshold,
        kappa_at_threshold=kappa_at_threshold,
        consensus=_consensus(estimator, judge, everywhere),
        classes=_class_figures(estimator, pairing, judge) if has_classes else {},
        confusion=_confusion(study, judge) if has_classes and pairing.parts else None,
        human_gap=Gap(
            estimator.figure(beside if beside.parts else raters, measure),
            estimator.figure(raters, measure),
            estimator.difference(beside, raters, measure),
        ),
        alt_test=estimator.alt_test(judge),
        scored=int(judge.scored.sum()),
        **judge.unscored.to_dict(),
        cost_per_1000=judge.cost,
    )


def _auc_and_threshold(
    estimator: Estimator, pairing: Pairing, judge: Judged
) -> tuple[Figure, float | None, float | None]:
    """For graded scores against pass or fail: the AUC, the best threshold, and the kappa there."""
    study = estimator.study
    panel = study.compared.within(judge.scored)
    # Labels of 0 and 1 on a longer scale are grades, and half a win is a tie.
    two_classes = study.coding.bounds == (0, 1) and np.isin(study.panel.values, (0, 1)).all()
    graded = not np.isin(judge.values[judge.scored], (0, 1)).all()
    if not (two_classes and graded) or study.coding.pairwise:
        why = "it needs graded scores, and labels that are pass or fail"
        return Figure(None, n=len(pairing.rows), why=why), None, None
    if judge.all_or_nothing:  # The AUC ranks its shares, and the pairing has only its passes.
        pairing = estimator.judge(replace(judge, all_or_nothing=False))
    auc = estimator.figure(pairing, "auc")
    weights = _label_weights(estimator, panel)
    threshold = best_threshold(judge.values[panel.rows], panel.values, weights)
    if threshold is None:
        return auc, None, None
    passed = np.where(judge.scored, judge.values >= threshold, np.nan)
    return auc, threshold, estimator.figure(estimator.judge(Judged(passed, passed)), "kappa").value


def _label_weights(estimator: Estimator, panel: Panel) -> Floats:
    """A weight for each label, so that its rater counts as much as in every judge's figure."""
    weights = estimator.study.weights[panel.rows]
    if estimator.crowd:
        return weights
    shares = weights / np.bincount(panel.raters, weights)[panel.raters]
    for rater, labels in panel.by_rater.items():
        shares[labels] *= estimator.study.rater_weights[rater]
    return np.asarray(shares)


def _class_figures(estimator: Estimator, pairing: Pairing, judge: Judged) -> dict[str, Figures]:
    study = estimator.study
    classes = dict[str, Figures]()
    for value, name in study.coding.names.items():
        given = [part.precision(value) for part in pairing.parts]
        deserved = [part.recall(value) for part in pairing.parts]
        figures = {
            "precision": estimator.share(pairing, given, "the judge never gave it"),
            "recall": estimator.share(pairing, deserved, "no rater gave it"),
        }
        if not study.coding.bounds:
            figures |= _means(Means(study, np.ones(study.rows.size, bool), value), judge)
        classes[name] = figures
    return classes


def _confusion(study: Study, judge: Judged) -> Floats:
    panel = study.compared.within(judge.scored)
    classes = np.array(list(study.coding.names))
    sides = panel.values, judge.rounded[panel.rows]
    lines, columns = (np.abs(side[:, None] - classes).argmin(axis=1) for side in sides)
    table = np.zeros((len(classes), len(classes)))
    np.add.at(table, (lines, columns), study.weights[panel.rows])
    return np.asarray(table / table.sum())


def _constant_judge(estimator: Estimator, rows: Mask) -> Constant | None:
    """The label that raters give most often, or on a graded scale their median."""
    study = estimator.study
    panel = study.compared.within(rows)
    if not len(panel.values):
        return None
    weights = _label_weights(estimator, panel)
    values, index = np.unique(panel.values, return_inverse=True)
    shares = np.bincount(index, weights) / weights.sum()
    commonest = values[shares.argmax()]
    median = values[(shares.cumsum() >= 0.5).argmax()]
    label = commonest if study.coding.level == "nominal" else median
    grades = np.where(rows, label, np.nan)
    judge = Judged(grades, grades)
    pairing = estimator.judge(judge)
    accuracy, mae, rmse = (estimator.figure(pairing, m) for m in ("accuracy", "mae", "rmse"))
    return Constant(study.coding.name(label), accuracy, mae, rmse, estimator.alt_test(judge))


def _rank(estimator: Estimator, measure: str) -> list[Standing]:
    """Orders the judges on their shared rows. One that would halve those is last, unranked."""
    study = estimator.study
    judges = study.judges
    covered = {name: int((judge.scored & study.labelled).sum()) for name, judge in judges.items()}
    common = study.labelled
    ranked = []
    for name in sorted(judges, key=lambda name: -covered[name]):
        if 2 * (common & judges[name].scored).sum() > max(covered.values()):
            common = common & judges[name].scored
            ranked.append(name)
    pairings = {n: estimator.judge(j, common if n in ranked else None) for n, j in judges.items()}
    figures = {name: estimator.figure(pairing, measure) for name, pairing in pairings.items()}

    def place(name: str) -> tuple[bool, float, float]:
        value = figures[name].value
        cost = judges[name].cost
        return (
            name not in ranked,
            2 if value is None else -value,
            math.inf if cost is None else cost,
        )

    order = sorted(judges, key=place)
    standings = []
    for name in order:
        agreement = figures[name]
        gap = within = None
        if name == order[0] and agreement.value is not None:
            within = True
            contenders = [pairings[n] for n in ranked if figures[n].value is not None]
            agreement = _allowing_for_the_pick(estimator, agreement, contenders, measure)
        elif name != order[0] and name in ranked:
            gap = estimator.difference(pairings[name], pairings[order[0]], measure)
            within = _within_margin(gap, study.options.margin)
        standings.append(Standing(name, agreement, figures[name], gap, within, judges[name].cost))
    return standings


def _allowing_for_the_pick(
    estimator: Estimator, best: Figure, contenders: Sequence[Pairing], measure: str
) -> Figure:
    """The best of the contenders' figures, less what it owes to being the best on these rows."""
    if len(contenders) < 2 or best.ci is None:
        return best
    draws = [pairing.draws(measure) for pairing in contenders]
    luck = estimator.resampler.luck_of_best(draws, contenders[0].rows)
    return best if luck < _NEGLIGIBLE_LUCK else lowered_by(best, luck)


def _within_margin(gap: Figure, margin: float) -> bool | None:
    """True or False only where the whole interval says so: a gap not found is not ruled out."""
    if gap.ci is None or gap.ci[0] < -margin <= gap.ci[1]:
        return None
    return gap.ci[0] >= -margin


def _best_value(ranking: Sequence[Standing]) -> str | None:
    """The cheapest judge within the margin. One whose cost is unknown never wins."""
    priced = [s for s in ranking if s.within_margin and s.cost_per_1000 is not None]
    return min(priced, key=lambda s: s.cost_per_1000 or 0).judge if priced else None


def _slices_by_name(names: Sequence[str]) -> Iterator[tuple[str, Mask]]:
    """The largest slices in order of name, and then the rest as one."""
    largest = sorted(name for name, _ in Counter(names).most_common(_MAX_SLICES))
    places = {name: place for place, name in enumerate(largest)}
    codes = np.array([places.get(name, -1) for name in names])
    yield from ((name, codes == place) for name, place in places.items())
    if (codes < 0).any():
        yield "(all others)", codes < 0


def _slices_by_length(study: Study) -> Iterator[tuple[str, Mask]]:
    """Bands of length that hold about as many labelled rows each."""
    lengths = study.rows.lengths
    if lengths is None or not study.judges:
        return
    known = lengths[study.labelled & ~np.isnan(lengths)]
    count = min(len(known) // _LABELS_PER_BAND, _LENGTH_BANDS)
    if count < 2 or np.ptp(known) == 0:
        return
    cuts = np.quantile(known, np.arange(1, count) / count, method="lower")
    bands = np.searchsorted(np.unique(cuts[cuts < known.max()]), lengths)
    for band in np.unique(bands[~np.isnan(lengths)]):
        rows = (bands == band) & ~np.isnan(lengths)
        yield f"{lengths[rows].min():,.0f} to {lengths[rows].max():,.0f}", rows


def _slice_figures(
    estimator: Estimator, rows: Mask, gradable: Mask, measures: Iterable[str], *, full: bool = True
) -> SliceFigures:
    study = estimator.study
    judges = dict[str, dict[str, Figure | Figures]]()
    for name, judge in study.judges.items():
        judges[name] = {**_figures(estimator, estimator.judge(judge, rows), measures)}
        if full:
            judges[name] |= _means(Means(study, rows), judge)
            judges[name]["consensus"] = _consensus(estimator, judge, rows)
    humans = _rater_figures(estimator, rows & gradable, measures) if full else {}
    return SliceFigures(int(rows.sum()), int((rows & study.labelled).sum()), humans, judges)
