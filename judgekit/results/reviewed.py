"""Finding a results file's labels with no flag: the review page's, and those in filled sheets."""

import logging
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from judgekit.core.errors import DataError, UsageError, excerpt
from judgekit.core.types import Json
from judgekit.datasets import Dataset, Row
from judgekit.reports import counted, listed
from judgekit.results.labels import FROM_REVIEW, KEY_COLUMN, SheetKey, find_raters, read_label
from judgekit.results.labels.questions import LabelQuestion
from judgekit.results.labels.store import SheetRecord
from judgekit.results.reader import ResultsFile
from judgekit.results.row_names import RowNames
from judgekit.results.stored_labels import FoundLabel, StoredLabels

NOT_BLIND = " (not blind)"
"""After a rater's name, it stands for the labels that they gave with the verdict in view."""
_log = logging.getLogger("judgekit")


def find_sheets(
    file: ResultsFile,
    metric: str | None,
    raters: Sequence[str] = (),
    *,
    sheets: Sequence[ResultsFile] = (),
    stores: Sequence[Path] = (),
    same_question: bool | None = None,
    at_terminal: bool = True,
) -> list[ResultsFile]:
    """The further sheets that hold labels of these rows, with one that stands for the page's.

    `sheets` and `stores` are those that the user named. With `raters`, only theirs are wanted.
    Unless `at_terminal` is False, a question that only a person can answer is asked there.
    """
    for store in stores:
        if not store.exists():
            raise DataError(f"{store} does not exist. Check the name of the file of labels.")
    if not (file.is_results and file.table.path):
        return []
    stored = StoredLabels(file, RowNames(file), stores)
    if not (stored.store.contents.labels or stored.store.contents.sheets):
        return []
    for row in file.rows():
        stored.names.add(row)
    _match_named_sheets(stored, sheets, raters)
    metric = metric or next(filter(None, (sheet.labelled_metric for sheet in sheets)), None)
    wanted = [_metric_name(file, metric)] if metric else list(file.metrics)
    for name in wanted:
        _settle_questions(stored, name, same_question, at_terminal)
    found = {name: _filled_sheets(stored, name, raters, sheets) for name in file.metrics}
    labelled = [name for name in file.metrics if found[name] or _given(stored.of(name))]
    if not labelled:
        _report_other_labels(stored)
        return []
    chosen = labelled[0] if metric is None and len(labelled) == 1 else _metric_name(file, metric)
    if chosen not in labelled:
        _log.warning("The stored labels are for %s, and are not used.", listed(labelled))
    return [*found[chosen], *filter(None, [_page_sheet(stored, chosen, raters)])]


def _metric_name(file: ResultsFile, name: str | None) -> str:
    metric = file.metric(name)
    assert metric is not None
    return metric.name


def _given(entries: Sequence[FoundLabel]) -> list[FoundLabel]:
    return [each for each in entries if each.row is not None and each.given.label is not None]


def _page_sheet(stored: StoredLabels, metric: str, raters: Sequence[str]) -> ResultsFile | None:
    """The page's labels that figures may rest on, as the sheet that would hold them."""
    wanted = {name.casefold() for name in raters}
    entries = [each for each in stored.of(metric) if each.row is not None]
    used = [each for each in entries if each.given.counts]
    if wanted:
        used = [each for each in used if each.given.rater.casefold() in wanted]
        used += [
            each._replace(given=each.given._replace(rater=each.given.rater + NOT_BLIND))
            for each in entries
            if not each.given.counts and f"{each.given.rater}{NOT_BLIND}".casefold() in wanted
        ]
    _report(stored, metric, used)
    if not (labels := _given(used)):
        return None

    rows: dict[int | None, Json] = {}
    for each in labels:
        key = SheetKey(stored.names.names[each.row or 0], "0000", 1, ".", "", metric)
        rows.setdefault(each.row, {KEY_COLUMN: str(key)})[each.given.rater] = each.given.label
    columns = (*dict.fromkeys(each.given.rater for each in labels), KEY_COLUMN)
    made = [Row(str(labels[0].path), values) for values in rows.values()]
    table = Dataset(labels[0].path, columns, lambda: iter(made), format=FROM_REVIEW)
    sheet = ResultsFile(table, {})
    sheet.samples = list(stored.samples([each for each in used if each.given.is_answer]))
    return sheet


def _report(stored: StoredLabels, metric: str, used: Sequence[FoundLabel]) -> None:
    """Says which labels were read, and which were left out and why."""
    entries = [each for each in stored.of(metric) if each.given.label is not None]
    for path, count in Counter(each.path for each in _given(used)).items():
        _log.warning("Read %s from %s.", counted(count, "label"), path)
    taken = {
        (each.row, each.given.rater.removesuffix(NOT_BLIND), each.given.counts) for each in used
    }
    related = {stored.store.path, *(each.path for each in entries if each.row is not None)}
    left_out: Counter[tuple[Path, str]] = Counter()
    for row, path, _, given in entries:
        if path not in related or (row, given.rater, given.counts) in taken:
            continue
        why = "by raters whom --human does not name"
        if row is None:
            why = "of rows that have since changed, or are not in these results"
        elif not given.counts:
            name = given.rater + NOT_BLIND
            why = f"given with the verdict in view. To use them all the same, add --human '{name}'"
        left_out[path, why] += 1
    for (path, why), count in left_out.items():
        _log.warning("Left out of %s: %s %s.", path, counted(count, "label"), why)
    if corrected := sum(not each.given.blind and each.given.corrects for each in _given(used)):
        _log.warning("Raters corrected %s after seeing the verdict.", counted(corrected, "label"))
    skipped = {each.row for each in used if each.given.skipped} - {e.row for e in _given(used)}
    if skipped:
        _log.warning("Raters skipped %s.", counted(len(skipped), "row"))


def _report_other_labels(stored: StoredLabels) -> None:
    for metric in stored.file.metrics:
        _report(stored, metric, [])
    if others := {each.question.name for each in _given(stored.everything())}:
        _log.warning(
            "These rows have labels for another question (%s), which are not used. If you said "
            "that it is another by mistake, give --same-question yes.",
            listed(sorted(others)),
        )


def _settle_questions(
    stored: StoredLabels, metric: str, answer: bool | None, at_terminal: bool
) -> None:
    """Asks once whether an edited rubric still asks what raters were asked."""
    if answer is not None:
        for old in stored.answered(metric, same=not answer):
            stored.settle(old, metric, same=answer)
    while unclear := stored.unclear(metric):
        ((old, rows),) = unclear.most_common(1)
        facts = change_of_question(old, stored.questions[metric], rows)
        same = answer
        if same is None and at_terminal:
            same = _yes_or_no(f"{facts} Is that the same question?")
        if same is None:
            raise UsageError(
                f"{facts} If that is the same question, run calibrate once with --same-question "
                "yes, and otherwise with --same-question no. The answer is kept with the labels."
            )
        stored.settle(old, metric, same=same)


def _yes_or_no(question: str) -> bool | None:
    """The answer of the person at the terminal; None if there is none."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return None
    print(f"{question} [y/n] ", end="", file=sys.stderr, flush=True)
    return {"y": True, "n": False}.get(sys.stdin.readline().strip().lower()[:1])


def change_of_question(old: LabelQuestion, new: LabelQuestion, rows: int) -> str:
    def described(question: LabelQuestion) -> str:
        wording = question.summary or question.guide
        return f"{question.name}, {excerpt(wording, 200)}" if wording else question.name

    return (
        f"People labelled {counted(rows, 'of these rows', 'of these rows')} for {described(old)}. "
        f"The rubric is now {described(new)}."
    )


def _match_named_sheets(
    stored: StoredLabels, sheets: Sequence[ResultsFile], raters: Sequence[str]
) -> None:
    """Tells each sheet which rows it was drawn from, and what its metric is now called."""
    contents = stored.store.contents
    for sheet in sheets:
        for _, record in contents.sheets:
            if record.draw != sheet.first_key.draw:
                continue
            sheet.frame = record.rows.split()
            _set_aside_seen(sheet, record, raters)
            _report_deleted_rows(sheet, record)
            for metric in stored.file.metrics:
                if contents.questions.get(record.question) in stored.same_as(metric):
                    sheet.labelled_metric = metric


def _filled_sheets(
    stored: StoredLabels, metric: str, raters: Sequence[str], named: Sequence[ResultsFile]
) -> list[ResultsFile]:
    """Those that are still where `judgekit label` wrote them, unless a named copy replaces one."""
    found = []
    for path, record, sheet in sheets_in_place(stored, metric):
        copies = [each for each in named if each.first_key.draw == record.draw]
        if any(each.path.resolve() == path.resolve() for each in copies):
            continue
        if sheet is None:
            if not copies:
                _log.warning(
                    "The sheet %s is gone. If it was filled in, name it beside the results.", path
                )
            continue
        _set_aside_seen(sheet, record, raters)
        if not (filled := _filled_columns(stored, sheet, raters)):
            continue
        # A sheet for other raters may hold the same people's labels under other names.
        if any(
            each.first_key.raters != sheet.first_key.raters
            or filled & _filled_columns(stored, each, raters)
            for each in copies
        ):
            _log.warning("%s is not read, since a copy was named. To add it, name it too.", path)
            continue
        sheet.frame, sheet.labelled_metric = record.rows.split(), metric
        _log.warning("Read the labels in %s.", path)
        _report_deleted_rows(sheet, record)
        found.append(sheet)
    return found


def _report_deleted_rows(sheet: ResultsFile, record: SheetRecord) -> None:
    kept = {SheetKey.of(row).row for row in sheet.table}
    if len(kept) < record.size:
        _log.warning(
            "%s lacks %s of the %s that were drawn. If they were removed for what they say, the "
            "figures are biased, so label them or put them back.",
            *(sheet.name, f"{record.size - len(kept):,}", counted(record.size, "row")),
        )


def sheets_in_place(
    stored: StoredLabels, metric: str
) -> Iterator[tuple[Path, SheetRecord, ResultsFile | None]]:
    """Each sheet that was drawn for a metric of these rows. None stands for one that is gone."""
    contents, same = stored.store.contents, stored.same_as(metric)
    opened = set()
    for store, record in contents.sheets:
        path = store.parent / record.path
        if contents.questions.get(record.question) not in same:
            continue
        is_of_these_rows = stored.names.mask(record.rows.split()).any()
        if (path.resolve(), record.draw) in opened or not is_of_these_rows:
            continue
        opened.add((path.resolve(), record.draw))
        sheet = ResultsFile.open(path, {}) if path.is_file() else None
        if sheet is None or (sheet.is_sheet and sheet.first_key.draw == record.draw):
            yield path, record, sheet


def _set_aside_seen(sheet: ResultsFile, record: SheetRecord, raters: Sequence[str]) -> None:
    """Moves the labels that cannot be blind to a column that only `--human` can ask for."""
    table, wanted = sheet.table, {name.casefold() for name in raters}
    seen = {rater: set(names) for rater, names in record.seen.items() if rater in table.columns}
    if not seen:
        return
    asked_for = [r + NOT_BLIND for r in seen if (r + NOT_BLIND).casefold() in wanted]

    def rows() -> Iterator[Row]:
        for row in table:
            name, values = SheetKey.of(row).row, dict(row.values)
            for rater, names in seen.items():
                if name in names:
                    values[rater + NOT_BLIND] = values.get(rater)
                    values[rater] = None
            yield replace(row, values=values)

    sheet.table = replace(table, columns=(*asked_for, *table.columns), rows=rows)
    for name in (rater + NOT_BLIND for rater in seen):
        count = sum(read_label(row.values.get(name)) is not None for row in sheet.table)
        if count and name not in asked_for:
            _log.warning(
                "Left out of %s: %s of rows whose verdicts the rater had seen. To use them all the "
                "same, add --human '%s'.",
                *(sheet.name, counted(count, "label"), name),
            )


def _filled_columns(stored: StoredLabels, sheet: ResultsFile, raters: Sequence[str]) -> set[str]:
    """The raters' columns that hold a label for any of these rows."""
    columns = list(filter(None, map(sheet.find, raters)))
    if not raters:
        picks = find_raters([stored.file, sheet], (), with_columns=False)
        columns = [pick.column for pick in picks]
    filled = set[str]()
    for row in sheet.table:
        if stored.names.place(SheetKey.of(row).row) is not None:
            filled.update(c for c in columns if read_label(row.values.get(c)) is not None)
    return filled
