"""Label Studio's full JSON export: tasks, each with its data and its annotations."""

from judgekit.core.types import Json
from judgekit.datasets.formats.samples import Sample, converted, present
from judgekit.datasets.table import Dataset, Row, field_of, first_rows


def read(table: Dataset) -> Dataset | None:
    if table.flat or not {"data", "annotations"} <= {*table.columns}:
        return None
    if not any(row.get("annotations.0.result.0.from_name") for row in first_rows(table)):
        return None
    return converted(table, "a Label Studio export", _task, {})


def _task(row: Row) -> Sample:
    """The task's data as columns, and for each control a column of labels by annotator."""
    fields = dict(row.get("data"))
    if "id" not in map(field_of, fields):
        fields["id"] = row.get("id")
    labels: dict[str, Json] = {}
    for number, annotation in enumerate(row.get("annotations") or (), 1):
        if annotation.get("was_cancelled"):  # The annotator skipped the task.
            continue
        who = annotation.get("completed_by", f"#{number}")
        if isinstance(who, dict):
            who = who.get("email") or who.get("id")
        for result in annotation.get("result") or ():
            if "from_name" in result:
                labels.setdefault(str(result["from_name"]), {})[str(who)] = result.get("value")
    return Sample(fields, present(row.values) | labels)
