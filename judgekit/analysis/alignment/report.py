"""The report of an alignment."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from judgekit.analysis.alignment.outcome import ERRORS, AlignmentOutcome
from judgekit.analysis.alignment.training_data import FOLDS
from judgekit.analysis.calibration.disagreements import table_of_rows
from judgekit.core.types import Figure, Json
from judgekit.judges.aligned.recalibration import CONSTANT, Linear, Steps
from judgekit.reports import (
    PAGE_ROWS,
    Block,
    Heading,
    Note,
    Plot,
    Report,
    Table,
    Tile,
    Tiles,
    counted,
    first_of,
)
from judgekit.reports.glossary import AGREEMENT
from judgekit.stats.intervals import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEASURES = {"mae": "mean absolute error", "rmse": "root mean squared error"}
_METHODS = {
    "threshold": "a threshold",
    "map": "a map of the scale",
    "fit": "a small fit",
    "examples": "examples in the prompt",
    "guidelines": "guidelines in the prompt",
}
_WEIGHTS_SHOWN = 8


def alignment_report(
    outcome: AlignmentOutcome, warnings: Sequence[str], *, page: bool, with_curve: bool
) -> Report:
    """Builds the report. A `page` also plots the learning curve, and lists the changed rows."""
    measure = _MEASURES.get(outcome.measure, outcome.measure.replace("_", " "))
    changes = _changes(outcome)
    tiles = {"Before": outcome.before, "After": outcome.after, "Gain": outcome.gain}
    blocks: list[Block] = [
        Note(" ".join(_verdict(outcome, measure)), "good" if outcome.adopted else "warning"),
        Tiles([Tile.of(name, figure) for name, figure in tiles.items()]),
        Note(
            f"The figures are {measure}. Each row was graded by a method that was chosen and "
            f"learnt without it, in {FOLDS} folds. That fixed "
            f"{counted(len(changes['fixed']), 'row')} and broke {len(changes['broken']):,}.",
            "muted",
        ),
        *_left_out(outcome),
        *(Note(warning, "warning") for warning in warnings),
        Table(
            ["Method", measure.capitalize(), "Gain"],
            [
                [f"{outcome.judge}, as it is", outcome.before, None],
                ["A judge that reads nothing", outcome.baseline, None],
                *((_METHODS[m].capitalize(), *found) for m, found in outcome.by_method.items()),
                ["Choosing among these", outcome.after, outcome.gain],
            ],
            "What was tried",
            main=True,
        ),
        *_what_was_learnt(outcome),
    ]
    if page:
        if len(outcome.curve) > 1:
            blocks.append(_learning_curve(outcome.curve, measure))
        for kind in ("broken", "fixed"):
            if changes[kind]:
                blocks.append(_changed_rows(outcome, kind, changes[kind]))
    json = _as_json(outcome, changes, warnings)
    if with_curve:
        json["curve"] = curve_as_json(outcome)
    terms = {**AGREEMENT, "gain": "How much nearer to people's labels the judge comes."}
    return Report(f"Aligning {outcome.judge}", blocks, json, terms=terms)


def _left_out(outcome: AlignmentOutcome) -> Iterator[Note]:
    unscored = outcome.data.unscored
    if count := sum(unscored):
        text = f"Left out: {counted(count, 'labelled row')} with no grade, as {unscored}."
        yield Note(text, "warning" if unscored.failed else "muted")


def _verdict(outcome: AlignmentOutcome, measure: str) -> Iterator[str]:
    gain = outcome.gain
    way = "lowers" if outcome.measure in ERRORS else "raises"
    if outcome.adopted:
        yield (
            f"Adopted: {_METHODS[outcome.method or '']} {way} {measure} from "
            f"{outcome.before.value:.2f} to {outcome.after.value:.2f}, on rows that it did not "
            "learn from."
        )
        return
    yield "Not adopted, so keep the judge as it is:"
    if gain.ci is None:
        yield f"the gain has no interval, as {gain.why}."
    elif gain.ci[0] > 0 and not outcome.beats_baseline:
        yield (
            f"the gain is real, but the result is not shown to beat a judge that reads nothing "
            f"(a lead of {outcome.lead:.2f}). Try a stronger judge."
        )
    elif outcome.method is None or (gain.value or 0) <= 0:
        yield "no method did better than the judge does already."
    else:
        yield f"the gain of {gain:.2f} may be chance."
    if more := outcome.more_labels:
        seen = outcome.lead if gain.ci and gain.ci[0] > 0 else gain
        sought = max(seen.value or 0, outcome.worthwhile)
        yield f"About {more:,} more labels would tell whether there is {sought:.2f} to be gained."
    elif more == 0:
        yield "More labels are unlikely to change that."


def _what_was_learnt(outcome: AlignmentOutcome) -> Iterator[Block]:
    """What the saved judge does. Guidelines are worth reading even when they are not adopted."""
    saved = outcome.saved
    name = outcome.data.coding.name
    learnt = saved and saved.recalibration
    if isinstance(learnt, Steps):
        starts = [f"under {learnt.cuts[0]:g}" if learnt.cuts else "anything"]
        starts += [f"{cut:g} or more" for cut in learnt.cuts]
        rows = [[start, name(value)] for start, value in zip(starts, learnt.values, strict=True)]
        yield Table([f"If {learnt.of} gives", "The grade is"], rows, "What was learnt")
    elif isinstance(learnt, Linear):
        weights = learnt.weights[-1]
        features = outcome.data.features
        names = sorted(
            weights.keys() - {CONSTANT}, key=lambda n: (-abs(weights[n]) * features[n].std(), n)
        )
        heading = f"Weight towards {name(learnt.values[-1])}" if learnt.head_starts else "Weight"
        yield Table(
            ["Feature", heading],
            [[each, weights[each]] for each in names[:_WEIGHTS_SHOWN]],
            first_of("What weighs most", _WEIGHTS_SHOWN, len(names)),
        )
    if saved and saved.guidance and saved.guidance.examples:
        records = []
        for each in saved.guidance.examples:
            texts = {key.replace("_", " ").capitalize(): text for key, text in each.texts.items()}
            records.append({**texts, "Label": each.label, "Note": each.note})
        yield Table.of_records(records, "The examples")
    if rules := _guidelines(outcome):
        used = saved and saved.method == "guidelines"
        yield Heading("The guidelines" if used else "The guidelines, which were not adopted")
        yield from (Note(f"{number}. {rule}") for number, rule in enumerate(rules, 1))


def _guidelines(outcome: AlignmentOutcome) -> list[str]:
    return [rule for each in outcome.prompted for rule in each.guidance.guidelines]


def _changes(outcome: AlignmentOutcome) -> dict[str, list[int]]:
    """The places of the usable rows that came nearer to their labels, or left them. Most first."""
    data = outcome.data
    places, labels, weights = data.labels

    def errors(grades: Floats) -> Floats:
        by_class = data.rounded(grades)[places] != labels
        each = by_class if data.has_classes else abs(grades[places] - labels)
        return np.asarray(np.bincount(places, each * weights) / np.bincount(places, weights))

    nearer = np.where(np.isnan(outcome.new), 0, errors(outcome.old) - errors(outcome.new))
    order = np.argsort(-abs(nearer), kind="stable")
    return {
        "fixed": order[nearer[order] > 1e-9].tolist(),
        "broken": order[nearer[order] < -1e-9].tolist(),
    }


def _changed_rows(outcome: AlignmentOutcome, kind: str, places: list[int]) -> Table:
    data = outcome.data
    name = data.coding.name
    shown = places[:PAGE_ROWS]
    owners, labels, _ = data.labels
    rows = [data.rows[place] for place in shown]
    described = data.study.rows.describe(rows)
    texts = [{**described[row], **data.slices(row)} for row in rows]
    grades = [
        {
            "Before": name(outcome.old[place]),
            "After": name(outcome.new[place]),
            "Raters": ", ".join(map(name, labels[owners == place].tolist())),
        }
        for place in shown
    ]
    title = first_of(f"Rows that were {kind}", len(shown), len(places))
    return table_of_rows(title, data.study.rows, rows, texts, grades)


def _learning_curve(curve: Mapping[int, Figure], measure: str) -> Plot:
    known = {size: figure for size, figure in curve.items() if figure.value is not None}

    def draw(axes: "Axes") -> None:
        axes.axhline(0, color="#888888", linewidth=0.8)
        axes.plot(list(known), [figure.value or 0 for figure in known.values()], "o-", color="C0")
        for size, figure in known.items():
            if figure.ci:
                axes.plot([size] * 2, figure.ci, color="C0", alpha=0.45)
        axes.set(xlabel="Labelled rows learnt from", ylabel=f"Gain in {measure}", xlim=(0, None))

    said = ", ".join(f"{figure.value:.2f} from {size:,}" for size, figure in known.items())
    summary = f"The best recalibration gains {said}. If it still rises, more labels should help."
    return Plot("The gain against the number of labels", summary, draw)


def _as_json(
    outcome: AlignmentOutcome, changes: Mapping[str, list[int]], warnings: Sequence[str]
) -> Json:
    figures = ("before", "after", "gain", "baseline", "lead")
    return {
        "adopted": outcome.adopted,
        "method": outcome.method,
        "measure": outcome.measure,
        "judge": outcome.judge,
        **outcome.data.unscored.to_dict(),
        **{name: getattr(outcome, name).to_dict() for name in figures},
        "methods": {
            method: {"after": after.to_dict(), "gain": gain.to_dict()}
            for method, (after, gain) in outcome.by_method.items()
        },
        **{name: len(rows) for name, rows in changes.items()},
        "curve": None,  # It is slow to find, so whoever needs it fills it in.
        "more_labels": outcome.more_labels,
        "guidelines": _guidelines(outcome),
        "warnings": list(warnings),
        "groups": outcome.data.study.rows.group_count,
    }


def curve_as_json(outcome: AlignmentOutcome) -> list[Json]:
    return [{"labels": size, "gain": gain.to_dict()} for size, gain in outcome.curve.items()]
