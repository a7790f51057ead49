"""What people said of a file's rows, and how far the judge agrees with them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress

from judgekit.analysis.calibration.advice import advise, what_would_settle
from judgekit.analysis.calibration.agreement import analyse
from judgekit.analysis.calibration.study import Study
from judgekit.core.errors import DataError, UsageError
from judgekit.core.options import CalibrationOptions
from judgekit.core.types import Json
from judgekit.datasets import as_text
from judgekit.grading.parts_to_label import part_words
from judgekit.reports import listed
from judgekit.results import Grades, GradeTable, ResultsFile, find_sheets, load_table
from judgekit.results.by_parts import holds_lists, split_into_parts
from judgekit.results.labels import NOTES, Labels, SheetKey, encode, find_raters, read_label
from judgekit.results.labels.parts import (
    PART_COLUMN,
    PartLabel,
    labelled_parts,
    part_labels,
    part_scale,
    parts_by_name,
    put_label,
)
from judgekit.results.labels.vocabulary import from_scale
from judgekit.results.reviewed import NOT_BLIND, sheets_in_place
from judgekit.results.stored_labels import StoredLabels
from judgekit.review_page.listing import Column

_GRAVEST_FIRST = ("disagree", "agree", "labelled, with no grade", "not labelled")


def people_columns(
    table: GradeTable, labelled: str, in_columns: Mapping[str, Labels], stored: StoredLabels | None
) -> dict[str, Column]:
    """The raters' labels and notes, and whether the judge agrees with them. Empty with none.

    `in_columns` are the labels in the file itself, by rater. They are for the metric `labelled`.
    """
    given: dict[str, dict[str, Labels]] = defaultdict(lambda: defaultdict(dict))
    given[labelled].update({name: dict(labels) for name, labels in in_columns.items()})
    notes: dict[int, dict[str, None]] = defaultdict(dict)
    if stored:
        for metric in table.grades:
            _add_page_labels(stored, metric, given[metric], notes)
        for metric in table.grades:
            with suppress(UsageError):  # The Agreement tab says what is wrong with a sheet.
                _add_sheets(stored, metric, given[metric], notes)
    if not (notes or any(given.values())):
        return {}

    labels: dict[int, list[str]] = defaultdict(list)
    agreement = ["not labelled" for _ in range(table.size)]
    for metric, raters in given.items():
        which = f", {metric}" if len(table.grades) > 1 else ""
        for rater, own in raters.items():
            for row, label in own.items():
                labels[row].append(f"{rater}{which}: {_as_words(label)}")
        for row, word in (*_agreement(table, metric, raters), *_on_parts(table, metric, raters)):
            agreement[row] = min(word, agreement[row], key=_GRAVEST_FIRST.index)
    rows = range(table.size)
    return {
        "people": Column("People", agreement, charted=True),
        "labels": Column("Labels", ["\n".join(labels.get(row, ())) for row in rows], shown=True),
        "notes": Column("Notes", ["\n".join(notes.get(r, ())) for r in rows], shown=bool(notes)),
    }


def _add_page_labels(
    stored: StoredLabels, metric: str, given: dict[str, Labels], notes: dict[int, dict[str, None]]
) -> None:
    is_pair = "answer_a" in stored.file.fields
    for row, _, _, each in stored.of(metric):
        if row is None:
            continue
        if each.label is not None:
            rater = each.rater if each.counts else each.rater + NOT_BLIND
            given[rater][row] = each.label
        if each.note:
            notes[row][f"{each.rater}: {each.told_note(is_pair)}"] = None


def _add_sheets(
    stored: StoredLabels, metric: str, given: dict[str, Labels], notes: dict[int, dict[str, None]]
) -> None:
    of_parts = from_scale(part_scale(part_words(stored.file.metrics[metric])), ())
    for path, record, sheet in sheets_in_place(stored, metric):
        if sheet is None:
            continue
        raters = find_raters([stored.file, sheet], (), with_columns=False)
        for line in sheet.table:
            name = SheetKey.of(line).row
            if (row := stored.names.place(name)) is None:
                continue
            if note := as_text(line.values.get(NOTES)):
                notes[row][f"{path.name}: {note}"] = None
            for pick in raters:
                rater, label = pick.name, line.values.get(pick.column)
                if name in record.seen.get(rater, ()):
                    rater += NOT_BLIND
                if (token := read_label(label)) is None:
                    continue
                # A part's label is typed as text, such as "0" or "wrong", and compared as a number.
                if line.values.get(PART_COLUMN) and (value := of_parts.value(token)) is not None:
                    label = value
                put_label(given[rater], row, label, line)


def _agreement(
    table: GradeTable, metric: str, raters: Mapping[str, Labels]
) -> Iterator[tuple[int, str]]:
    """For each label, how it stands to the judge's grade by the rules of `calibrate`."""
    raters = {
        name: {row: label for row, label in labels.items() if part_labels(label) is None}
        for name, labels in raters.items()
    }
    rows = sorted({row for labels in raters.values() for row in labels})
    places, values = {row: place for place, row in enumerate(rows)}, table.column(metric).values
    cells: list[object] = [None if math.isnan(values[row]) else float(values[row]) for row in rows]
    own = table.grades[metric]
    grades = Grades(own.metric, cells, is_share=own.is_share)
    for name, labels in raters.items():
        given = {name: {places[row]: label for row, label in labels.items()}}
        # A column that is on another scale is shown, and compared with nothing.
        with suppress(DataError):
            _, panel, judges, _ = encode(len(rows), given, {"": grades}, CalibrationOptions())
            for place, label in zip(panel.rows.tolist(), panel.values.tolist(), strict=True):
                if not judges[""].scored[place]:
                    yield rows[place], "labelled, with no grade"
                elif abs(label - judges[""].rounded[place]) < 1e-9:
                    yield rows[place], "agree"
                else:
                    yield rows[place], "disagree"


def _on_parts(
    table: GradeTable, metric: str, raters: Mapping[str, Labels]
) -> Iterator[tuple[int, str]]:
    """The same for the labels of a row's parts. One part in dispute is a disagreement."""
    given: dict[int, list[PartLabel]] = defaultdict(list)
    for labels in raters.values():
        for row, label in labels.items():
            given[row] += part_labels(label) or []
    for index, graded in table.read([row for row, labels in given.items() if labels]):
        grades = parts_by_name(labelled_parts(graded.verdicts[metric]))
        for name, label in given[index]:
            grade = grades[name].value if name in grades else None
            if grade is None:
                yield index, "labelled, with no grade"
            else:
                yield index, "agree" if round(grade) == label else "disagree"


def _as_words(label: object) -> str:
    if (parts := part_labels(label)) is None:
        return as_text(label) or ""
    failing = [each.part or "" for each in parts if not each.label]
    return f"fails {listed(failing)}" if failing else "every part holds"


def agreement_so_far(file: ResultsFile) -> list[Json]:
    """For each metric that has stored labels, the opening of `calibrate`'s report."""
    found = []
    for metric in file.metrics:
        if sheets := find_sheets(file, metric, at_terminal=False):
            files = [file, *sheets]
            raters = find_raters(files, ())
            in_parts = bool(file.metrics[metric].wording.parts) and any(map(holds_lists, raters))
            table = load_table(files, (), raters, by_judge=True, metric=metric, keep_lists=in_parts)
            if in_parts:
                table = split_into_parts(table).table
            study = Study.of(table, CalibrationOptions())
            findings = analyse(study)
            advice = advise(study, findings)
            lines = [*advice.summary, what_would_settle(study, findings, advice)]
            found.append({"metric": metric, "status": advice.status, "summary": lines})
    return found
