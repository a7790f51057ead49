"""What raters wrote about rows."""

from collections import defaultdict
from collections.abc import Sequence

from judgekit.datasets import as_text
from judgekit.results import GradeTable, Metric, ResultsFile
from judgekit.results.labels import NOTES, SheetKey
from judgekit.results.row_names import RowNames
from judgekit.results.stored_labels import StoredLabels


def raters_notes(
    table: GradeTable, metric: Metric | None, files: Sequence[ResultsFile] = ()
) -> dict[int, str]:
    """By row, the notes in the file itself, in the review page and in any sheets among `files`."""
    first = table.file
    written: dict[int | None, list[str]] = defaultdict(list)
    column = first.find(NOTES) or first.find("note") or ""
    names = RowNames(first)
    for index, row in enumerate(first.rows(table.own_size)):
        names.add(row)
        written[index].append(as_text(row.source.get(column)) or "")
    if metric and first.table.path:
        for place, _, _, given in StoredLabels(first, names).of(metric.name):
            written[place].append(given.told_note("answer_a" in first.fields))
    for sheet in files:
        if not sheet.is_sheet:
            continue
        for line in sheet.table:
            key = SheetKey.of(line)
            note = as_text(line.values.get(NOTES)) or ""
            written[names.place_by_any_name(key.row)].append(note)
    rows = range(table.own_size)
    return {row: " ".join(filter(None, dict.fromkeys(written[row]))) for row in rows}
