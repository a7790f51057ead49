"""The rows on which a judge differs from the raters, and the table that shows them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from judgekit.analysis.calibration.findings import Disagreement
from judgekit.analysis.calibration.study import Study
from judgekit.core.types import Verdict
from judgekit.grading.shown import views_of
from judgekit.reports import RowView, Table, first_of
from judgekit.reports.names import ShortNames
from judgekit.results import GradeTable
from judgekit.results.labels import Judged
from judgekit.stats.intervals import Floats

DISAGREEING = "disagreeing"
"""The saved column that lists the judges whose grade of a row differs from a rater's label."""


def disagreeing_rows(study: Study, judge: Judged) -> list[int]:
    """The rows on which a judge differs from a rater: furthest first, then by most labels."""
    panel = study.panel
    wrong = panel.mean_by_row(panel.values != judge.rounded[panel.rows])
    if not judge.same_scale:
        distance = np.abs(_z_scores(judge.values) - _z_scores(panel.means))
    elif study.coding.bounds:
        distance = np.abs(judge.values - panel.means)
    else:
        distance = wrong
    rows = np.flatnonzero(judge.scored & (wrong > 0) & (distance > 1e-9))
    return list(rows[np.lexsort((-panel.counts[rows], -distance[rows]))].tolist())


def _z_scores(values: Floats) -> Floats:
    return np.asarray((values - np.nanmean(values)) / (np.nanstd(values) or 1))


def disagreements(study: Study, judge: Judged, rows: Sequence[int]) -> list[Disagreement]:
    """Each of these rows with its texts, the judge's grade and the raters' labels."""
    panel = study.panel
    coding = study.coding
    texts = study.rows.describe(rows)
    found = []
    for row in rows:
        at = slice(*np.searchsorted(panel.rows, [row, row + 1]))
        labels = zip(panel.raters[at].tolist(), panel.values[at].tolist(), strict=True)
        given = {study.raters[rater]: coding.name(value) for rater, value in labels}
        value = float(judge.values[row])
        grade = coding.name(value) if judge.same_scale else f"{value:.4g}"
        found.append(Disagreement(texts[row], grade, given, judge.given.reasons.get(row)))
    return found


def disagreement_table(
    study: Study, name: str, rows: Sequence[int], worst: Sequence[Disagreement]
) -> Table:
    """Lists the `worst` of a judge's disagreeing `rows`, which are the first of them."""
    shown = dict(zip(rows, worst, strict=False))
    grades = [
        {
            "Judge": each.grade,
            "Raters": ", ".join(f"{rater}: {label}" for rater, label in each.labels.items()),
            "Judge's reason": each.reason or "",
        }
        for each in worst
    ]
    judge = study.judges[name]
    heading = ShortNames(study.judges)(name)
    metric = judge.given.metric.name

    def with_own_verdict(row: int, view: RowView) -> RowView:
        """The row with this judge's verdict alone, whichever judge its file holds."""
        verdict = Verdict(
            float(judge.values[row]),
            shown[row].grade,
            shown[row].reason,
            confidence=judge.given.confidences.get(row),
        )
        # The file's own copy of the verdict also has its claims and its evidence.
        stored = view.verdicts.get(metric if view.fields["Judge"] == heading else heading)
        if stored and (stored.value, stored.reason) == (judge.given.cells[row], verdict.reason):
            verdict = stored
        return replace(
            view,
            verdicts={heading: verdict},
            fields={**view.fields, "Judge": "", "Judge's reason": ""},
            about_reference=[heading] if metric in view.about_reference else [],
        )

    title = first_of(f"The worst disagreements of {name}", len(worst), len(rows))
    texts = [each.texts for each in worst]
    table = table_of_rows(title, study.rows, list(shown), texts, grades, with_own_verdict)
    if len(worst) == len(rows):
        return table
    rest = (
        "For the others, add --out rows.jsonl, and open that in judgekit review. Its column "
        f"“{DISAGREEING}” names the judges that differ from a rater on each row."
    )
    return replace(table, rest=rest)


def table_of_rows(
    title: str,
    source: GradeTable,
    rows: Sequence[int],
    texts: Sequence[Mapping[str, str]],
    grades: Sequence[Mapping[str, str]],
    adjust: Callable[[int, RowView], RowView] = lambda _, view: view,
) -> Table:
    """Shows each row's id, its grades and then its other texts.

    On a page, a row that came from a file opens whole. `adjust` changes what it then shows.
    """
    records = []
    for own_texts, own_grades in zip(texts, grades, strict=True):
        identity = dict(islice(own_texts.items(), 1))
        records.append({**identity, **own_grades, **own_texts})
    table = Table.of_records(records, title, last=["Judge's reason"])
    if not source.file.table.path:
        return table

    def opened() -> Iterator[list[RowView]]:
        views = views_of(source, rows)
        for row, own_grades in zip(rows, grades, strict=True):
            if row not in views:
                return
            view = adjust(row, views[row])
            yield [replace(view, fields={**own_grades, **view.fields})]

    return replace(table, views=opened)
