"""Finding the rows of a table that another file's labels or grades belong to."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from judgekit.core.errors import DataError, excerpt
from judgekit.core.types import ANSWER_FIELDS
from judgekit.reports import counted
from judgekit.results.identity import normalised
from judgekit.results.labels import KEY_COLUMN, SheetKey, plain_id
from judgekit.results.labels.parts import PART_COLUMN
from judgekit.results.pairing import match_rows
from judgekit.results.reader import ResultsFile
from judgekit.results.row_names import RowNames
from judgekit.results.rows import GradedRow
from judgekit.results.table import GradeTable, load_rows

_log = logging.getLogger("judgekit")


def rows_of_sheet(
    names: RowNames, sheet: ResultsFile, *, is_cut: bool
) -> Iterator[tuple[int, GradedRow, SheetKey]]:
    """Each row of a label sheet with its place in the table. One that `is_cut` lacks some rows."""
    seen, strangers = set[object](), []
    for row in sheet.rows():
        where = row.source.where
        key = SheetKey.of(row.source)
        line = key.row, row.source.values.get(PART_COLUMN)
        if line in seen:
            raise DataError(
                f"{where} repeats an earlier row. Give each rater a column of their own, or a "
                "copy of the sheet."
            )
        seen.add(line)
        if (place := names.place_by_any_name(key.row)) is None:
            strangers.append(where)
        else:
            yield place, row, key
    if is_cut or not strangers:
        return
    if len(strangers) == len(seen):
        raise DataError(
            f"{strangers[0]} is not among the answers in {names.file.path}, and nor is any other "
            "row. Name the results file that the sheet was made from: judgekit calibrate RESULTS "
            f"{sheet.path}"
        )
    _log.warning(
        "Left out of %s: %s that have since changed, or are not in %s.",
        *(sheet.name, counted(len(strangers), "row"), names.file.name),
    )


def refuse_sorted_apart(table: GradeTable, rows: Sequence[tuple[int, GradedRow]]) -> None:
    """A sheet that was sorted without its keys would give each label to another row.

    `rows` are the sheet's, each with the place in the table that its key names.
    """
    shown = [plain_id(row.id) for _, row in rows]
    keyed = [plain_id(table.ids[place]) for place, _ in rows]
    if shown == keyed or set(shown) != set(keyed):
        return
    # The ids may also be those of results in another order, and then the texts still agree.
    moved = {place: row for (place, row), a, b in zip(rows, shown, keyed, strict=True) if a != b}
    for place, own in enumerate(table.file.rows(table.own_size)):
        if place in moved and not _shows(moved[place], table.file.texts(own.source)):
            line = moved[place]
            raise DataError(
                f"{line.source.where} shows the row {excerpt(line.id)}, but has the {KEY_COLUMN} "
                f"of {excerpt(own.id)}. The sheet seems to have been sorted without that column. "
                "Undo the sorting, or take each id's key from an unsorted copy."
            )


def _shows(line: GradedRow, texts: Mapping[str, str]) -> bool:
    cells = normalised(list(line.source.values.values()))
    return all(normalised(texts[field])[:200] in cells for field in ("question", *ANSWER_FIELDS))


def rows_of_file(
    table: GradeTable, file: ResultsFile, *, is_cut: bool
) -> Iterator[tuple[int, GradedRow]]:
    """Each row of another file with its place in the table. One that is new is added to it."""
    other = load_rows(file, brief=False)
    own_keys, other_keys, by_id = _keys_to_join(table, other)
    same_answers = all(set(ANSWER_FIELDS) & each.fields.keys() for each in (file, table.file))
    # Without ids, the answers tell the repeats of a question apart.
    if by_id or not same_answers:
        _refuse_repeats(table, own_keys, by_id)
        _refuse_repeats(other, other_keys, by_id)
    answers = _answer_keys(table) if same_answers else {}
    places: dict[object, list[int]] = defaultdict(list)
    for index, key in enumerate(own_keys):
        places[key].append(index)

    unmatched = []
    for key, row in zip(other_keys, file.rows(), strict=True):
        free = places[key] if key else []
        if not free:
            unmatched.append(plain_id(row.id))
            if not is_cut:
                yield table.add_unmatched_row(plain_id(row.id)), row
            continue
        answer = hash(tuple(file.answers(row.source))) if same_answers else None
        place = next((index for index in free if answers.get(index, answer) == answer), None)
        if place is None:
            raise DataError(
                f"{row.source.where} has another answer than the row with id "
                f"{excerpt(table.ids[free[0]])} in {table.name}. Judges and raters must have seen "
                "the same answers. To join them all the same, give --column prediction=."
            )
        free.remove(place)
        yield place, row
    _check_unmatched(table, other, unmatched, is_cut=is_cut, is_checked=same_answers)


def _keys_to_join(table: GradeTable, other: GradeTable) -> tuple[list[object], list[object], bool]:
    """A key for each row of both, and whether those are ids."""
    match = match_rows([table.keys, other.keys])
    if match.by == "what was asked":
        return match.keys[0].tolist(), match.keys[1].tolist(), False
    if "id" not in other.file.fields:
        raise DataError(f"{other.name} has no id to join it by. Give --column id=NAME.")
    # Labels are often written against the numbers that a results file gave its rows.
    return [*map(plain_id, table.ids)], [*map(plain_id, other.ids)], True


def _answer_keys(table: GradeTable) -> dict[int, int]:
    rows = enumerate(table.file.rows(table.own_size))
    return {index: hash(tuple(table.file.answers(row.source))) for index, row in rows}


def _refuse_repeats(table: GradeTable, keys: list[object], are_ids: bool) -> None:
    counts = Counter(filter(None, keys))
    if len(counts) == counts.total():
        return
    ((key, _),) = counts.most_common(1)
    if are_ids:
        raise DataError(
            f"{table.name} has the id {excerpt(key)} more than once, so it cannot be joined. "
            "If it has a row for each label, say whose with --column rater=NAME."
        )
    raise DataError(
        f"{table.where(keys.index(key))} asks what another row does, so nothing says which of them "
        "a label is for. Give both files the same ids, or the answers."
    )


def _check_unmatched(
    table: GradeTable, other: GradeTable, unmatched: list[str], *, is_cut: bool, is_checked: bool
) -> None:
    """`is_checked` says whether the answers have shown that the matched rows are the same."""
    shown = f"such as {', '.join(map(excerpt, unmatched[:3]))}"
    if len(unmatched) == other.size:
        raise DataError(f"No id of {other.name}, {shown}, is in {table.name}.")
    if unmatched == ["0"] and not is_checked:
        own = table.ids[: table.own_size]
        count_from_one = all(id_ == str(number) for number, id_ in enumerate(own, 1))
        if count_from_one and own[-1] not in map(plain_id, other.ids):
            raise DataError(
                f"The ids of {other.name} count from 0, but the rows of {table.name} from 1, so "
                "every label might land on its neighbour. Give both files the same ids, or delete "
                "the row with id 0 if they have them."
            )
    if unmatched and not is_cut:
        count = counted(len(unmatched), "id")
        _log.warning("%s has %s, %s, that %s lacks.", other.name, count, shown, table.name)
