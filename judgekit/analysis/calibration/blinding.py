"""Keeping people's labels from the judges that are checked against them."""

from collections.abc import Mapping, Sequence

from judgekit.core.errors import UsageError
from judgekit.results.labels import (
    NOTES,
    OWN_FIELDS,
    REASON_NAMES,
    LabelColumn,
    LabelFile,
    named_like,
)

_REMARKS = (*REASON_NAMES, NOTES, "note", "comment", "comments")
_NOT_SHOWN = ("id", "group", "system")


def hidden_columns(file: LabelFile, graders: Sequence[LabelColumn]) -> list[str]:
    """The columns that the user's own judge may not read, whatever they are called.

    Those are the ones that hold the labels or grades of `graders`, with the remarks on them. A
    column is hidden whole if a label lies inside it, and also if it only has the name of a rater
    in another file, since it may be an earlier copy.
    """
    hidden = [file.fields[field] for field in OWN_FIELDS if field in file.fields]
    remarks = [NOTES, "note"]
    for each in graders:
        hidden.append(each.column)
        if each.column not in file.table.columns:
            hidden.append(file.find(each.column.partition(".")[0]) or each.column)
        remarks += [each.column + ending for ending in _REMARKS]
    for name in remarks:
        if column := named_like(file.table.columns, [name]):
            hidden.append(column)
    return hidden


def refuse_labels_as_inputs(
    file: LabelFile, raters: Sequence[LabelColumn], fields: Mapping[str, str]
) -> None:
    """Raises UsageError if the rubric reads a rater's labels. `fields` are its columns."""
    labels = [each.path for each in raters if each.source is file]
    for field, column in fields.items():
        if field in _NOT_SHOWN:
            continue
        if any(path == column or path.startswith(f"{column}.") for path in labels):
            raise UsageError(
                f"In {file.name}, {column!r} holds the raters' labels, and the judge would read it "
                f"as the row's {field}. Choose another column with --column {field}=NAME, or "
                f"none with --column {field}=."
            )
