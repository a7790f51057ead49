"""A baseline: a results file without whatever would change from one run to the next."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from judgekit.apps.job import MEASURES
from judgekit.core.errors import DataError
from judgekit.core.types import Json, to_json
from judgekit.datasets import Dataset, FileKind, Row, atomic_write, check_replaceable
from judgekit.results import ResultsFile, read_details
from judgekit.results.identity import KeyReader, normalised
from judgekit.results.rows import DETAILS

FORMAT = 1
_ANSWER_KEY = ("reference", "checklist", "focus_points", "expected_calls")
_OF_A_ROW = ("format", "group", "cause")
_OF_THE_FILE = ("fields", "wording")
_OF_A_VERDICT = (
    *("rubric", "judge", "scale", "better", "fingerprints", "served_model"),
    *("value", "error", "cause"),
)


def open_baseline(path: Path) -> ResultsFile | None:
    """None if there is none yet."""
    if not path.exists():
        return None
    check_replaceable(path, FileKind.RESULTS)
    file = ResultsFile.open(path, {})
    for row in file.table:  # A merge conflict is found now, before anything is spent.
        version = read_details(row.values, row.where).get("baseline", FORMAT)
        if version != FORMAT:
            raise DataError(f"{path} is in baseline format {version}. Upgrade judgekit.")
    return file


def save_baseline(results: Path, path: Path, *, has_app: bool) -> None:
    """A line for each row, in the data's order. It changes only if its answer or grade does."""
    path.parent.mkdir(parents=True, exist_ok=True)
    dropped = ["label", "reason"]
    if has_app:
        dropped += [*MEASURES, "app_details"]
    with results.open("rb") as lines, atomic_write(path) as file:
        for number, line in enumerate(lines):
            row = {name: cell for name, cell in json.loads(line).items() if name not in dropped}
            row[DETAILS] = _lasting(row[DETAILS], is_first=number == 0)
            file.write(f"{to_json(row)}\n".encode())


def _lasting(details: Json, *, is_first: bool) -> Json:
    kept = {key: details[key] for key in _OF_A_ROW if key in details}
    if is_first:
        kept["baseline"] = FORMAT
        kept |= {key: details[key] for key in _OF_THE_FILE if key in details}
    kept["metrics"] = {
        name: {key: verdict[key] for key in _OF_A_VERDICT if verdict.get(key) is not None}
        for name, verdict in details["metrics"].items()
    }
    return kept


def changed_keys(old: ResultsFile, new: ResultsFile, *, has_app: bool) -> dict[int, Json]:
    """For each old row whose answer key has since been edited, the cells that it now has."""
    fields = list(_ANSWER_KEY)
    if has_app:
        fields += ["context", *new.own_inputs]
    columns = {
        old.fields[field]: new.fields[field]
        for field in fields
        if field in old.fields and field in new.fields
    }
    if not columns:
        return {}
    by_id = old.has_ids and new.has_ids
    before = _keys_by_question(old, list(columns), by_id)
    after = _keys_by_question(new, list(columns.values()), by_id)
    changed = {}
    for question in before.keys() & after.keys():
        # One question may stand in several rows, each with a key of its own.
        gone = [key for key in before[question] if key not in after[question]]
        added = [key for key in after[question] if key not in before[question]]
        for old_key, new_key in zip(gone, added, strict=False):
            cells = dict(zip(columns, after[question][new_key][0][1], strict=True))
            changed.update({index: cells for index, _ in before[question][old_key]})
    return changed


def _keys_by_question(
    file: ResultsFile, columns: Sequence[str], by_id: bool
) -> dict[object, dict[object, list[tuple[int, list[object]]]]]:
    """By question and then by the text of its key, the rows' numbers and their cells."""
    found: dict[object, dict[object, list[tuple[int, list[object]]]]] = {}
    reader = KeyReader(file)
    for index, row in enumerate(file.rows()):
        keys, cells = reader.keys_of(row), [row.source.get(column) for column in columns]
        question = keys.get("id") if by_id else None, keys.get("question")
        if any(question):
            own = found.setdefault(question, {})
            own.setdefault(tuple(map(normalised, cells)), []).append((index, cells))
    return found


def answers_in(
    baseline: ResultsFile, data: Dataset, fields: Mapping[str, str], changed: Mapping[int, Json]
) -> tuple[Dataset, dict[str, str]]:
    """A baseline's rows without their grades, and their columns, so that they can be graded again.

    `data` and `fields` are those of the new run. A new rubric may use a column that the old left.
    """
    dropped = set(baseline.added_columns)
    recorded = dict(baseline.fields)
    if not baseline.has_ids:
        dropped.add("id")
        recorded["id"] = ""

    def rows() -> Iterator[Row]:
        for index, row in enumerate(baseline.table):
            kept = {column: cell for column, cell in row.values.items() if column not in dropped}
            yield Row(row.where, kept | changed.get(index, {}))

    # Pictures are named from the data's folder, and a sheet's lists are still text.
    table = replace(Dataset.of(data.path, rows), flat=data.flat)
    chosen = {}
    for field, column in fields.items():
        column = recorded.get(field, column)
        if not column or column.partition(".")[0] in table.columns or column in table.columns:
            chosen[field] = column
    return table, chosen
