"""What makes a row the row that it is: its id, what was asked, and what it belongs to."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Self

import numpy as np
from numpy.typing import NDArray

from judgekit.core.errors import DataError
from judgekit.core.types import ANSWER_FIELDS, Image, Message
from judgekit.datasets import Row, as_messages, as_text, fold, nested_in_cell, read_chat
from judgekit.results.labels import plain_id
from judgekit.results.reader import ResultsFile
from judgekit.results.rows import GradedRow, name_in
from judgekit.stats.intervals import Codes

Keys = NDArray[np.int64]
"""A hash for each row. 0 stands for a row that does not say."""

CONVERSATION_COLUMNS = (
    "conversation_id",
    "conversation",
    "session_id",
    "session",
    "thread_id",
    "chat_id",
    "dialogue_id",
    "dialog_id",
)
TASK_COLUMNS = ("trial_of", "task_id", "task", "problem_id", "question_id", "prompt_id", "query_id")
_MATERIAL = ("context", "passages", "checklist", "focus_points")


class RowKeys:
    """Hashes of some rows, by name. A few numbers a row keep a million rows in memory.

    `question` is what the user said, in every turn. `input` adds all else that the answer was made
    from or is held to, some of which may differ between systems: the system prompt, earlier
    replies, passages and the reference. The others are `id`, `reference`, `answer`, the `group`
    that the user named, and each column that names a conversation or a task.
    """

    def __init__(self, *, independent: bool = False) -> None:
        self.size = 0
        self.independent = independent
        """Whether the user turned grouping off."""
        self._columns: dict[str, array[int]] = {}

    def add(self, keys: Mapping[str, int]) -> None:
        for name, key in keys.items():
            if name not in self._columns:
                self._columns[name] = array("q", bytes(8 * self.size))
            self._columns[name].append(key)
        self.size += 1
        if len(keys) < len(self._columns):
            for name in self._columns.keys() - keys.keys():
                self._columns[name].append(0)

    def __contains__(self, name: str) -> bool:
        return name in self._columns and any(self._columns[name])

    def __getitem__(self, name: str) -> Keys:
        if name not in self._columns:
            return np.zeros(self.size, np.int64)
        return np.array(self._columns[name], np.int64)

    @classmethod
    def gather(cls, parts: Sequence[tuple["RowKeys", Codes]]) -> Self:
        """The keys of the chosen rows of several tables, one after the other."""
        gathered = cls(independent=all(keys.independent for keys, _ in parts))
        gathered.size = sum(len(rows) for _, rows in parts)
        for name in {name for keys, _ in parts for name in keys._columns}:
            column = array("q")
            for keys, rows in parts:
                if name in keys._columns:
                    column.frombytes(np.frombuffer(keys._columns[name], np.int64)[rows].tobytes())
                else:
                    column.frombytes(bytes(8 * len(rows)))
            gathered._columns[name] = column
        return gathered


class KeyReader:
    """Reads the keys of one file's rows. With `for_groups`, only those that grouping needs."""

    def __init__(self, file: ResultsFile, *, for_groups: bool = False) -> None:
        self._file, self._for_groups = file, for_groups
        fields = file.fields
        by_folded = {fold(column): column for column in file.table.columns}
        self.links = {
            name: by_folded[fold(name)]
            for name in (*CONVERSATION_COLUMNS, *TASK_COLUMNS)
            if fold(name) in by_folded
        }
        """The columns that name a conversation or a task."""
        self.trial = by_folded.get("trial") or by_folded.get("epoch")
        """The column that numbers the trials of a task."""
        # A run's later turns depend on the agent, and a simulated user words even the first anew.
        are_runs = file.answers_in_chat and (file.holds_runs or "trial" in by_folded)
        self._task = "task_id" if are_runs else None
        self._opening_only = file.holds_runs and not for_groups
        self._material = [fields[name] for name in (*_MATERIAL, *file.own_inputs) if name in fields]
        self._answers = [fields[name] for name in ANSWER_FIELDS if name in fields]
        self._is_plain = fields.keys().isdisjoint(("history", "images"))
        self._has_input = bool(self._material or fields.keys() & {"question", "history", "images"})
        # An id makes a group only where there is no text to go by.
        self._reads_ids = file.has_ids and not (for_groups and self._has_input)

    def keys_of(self, row: GradedRow) -> dict[str, int]:
        source, keys = row.source, dict[str, int]()
        if self._reads_ids and name_in(source.get(self._file.fields["id"])):
            keys["id"] = hash(plain_id(row.id))
        if row.group is not None:
            keys["group"] = hash(row.group)
        for name, column in self.links.items():
            if cell := name_in(source.get(column)):
                keys[name] = hash(plain_id(cell))
        if self.trial and (cell := name_in(source.get(self.trial))):
            # The hashes of numbers keep their order, and are the same in every process.
            keys["trial"] = hash(int(cell[:18]) + 1 if cell.isdecimal() else cell)
        if self._for_groups and not self._has_input:
            return keys

        reference = self._text(source, "reference")
        said, background = self._conversation(source)
        background += [normalised(source.get(column)) for column in self._material]
        # A reference alone is no input: many questions have the answer "yes".
        if said or any(background):
            keys["input"] = hash((*said, reference, *filter(None, background)))
        if self._for_groups:
            return keys
        if self._task and self._task in keys:
            keys["question"] = keys[self._task]
        elif said and self._file.chosen.get("question") != "":
            keys["question"] = hash(tuple(said[:1] if self._opening_only else said))
        if reference:
            keys["reference"] = hash(reference)
        if self._file.has_answers:
            keys["answer"] = self._answer_key(source)
        return keys

    def _text(self, row: Row, field: str) -> str:
        column = self._file.fields.get(field)
        return normalised(row.get(column)) if column else ""

    def _answer_key(self, row: Row) -> int:
        if self._answers:
            return hash(tuple(normalised(row.get(column)) for column in self._answers))
        return hash((normalised(self._file.texts(row)["prediction"]),))

    def _conversation(self, row: Row) -> tuple[list[str], list[str]]:
        """What the user said and showed, and what others said before the user's last turn."""
        cell = row.get(self._file.fields.get("question", ""))
        if self._is_plain and isinstance(cell, str) and cell[:1] not in "[{":
            return list(filter(None, [normalised(cell)])), []
        said, background = list[str](), list[str]()
        asked = self._messages(row, "question")
        question = "" if asked else self._text(row, "question")
        for message in _before_the_answer([*self._messages(row, "history"), *asked], question):
            texts = [message.transcript, *(image.name for image in message.images)]
            if message.role == "user":
                said.append(normalised(texts))
            else:
                background.append(normalised(texts))
        if question and question not in said[-1:]:
            said.append(question)
        if pictures := self._text(row, "images"):
            said.append(pictures)
        return said, background

    def _messages(self, row: Row, field: str) -> Sequence[Message]:
        column = self._file.fields.get(field)
        cell = row.get(column) if column else None
        if isinstance(cell, str):
            if field == "history" and cell.strip() and not nested_in_cell(cell):
                return [Message.of("user", cell)]
            cell = nested_in_cell(cell) if cell[:1] in "[{" else None
        if cell is None:
            return ()
        with suppress(DataError):
            return read_chat(as_messages(cell) or (cell if field == "history" else ()), _by_source)
        return [Message.of("user", as_text(cell) or "")]


def _before_the_answer(messages: Sequence[Message], question: str) -> Sequence[Message]:
    """A logged chat goes on past the question, with steps and an answer that are the system's."""
    by_user = [place for place, message in enumerate(messages) if message.role == "user"]
    if not by_user:
        return [each for each in messages if not (each.tool_calls or each.role == "tool")]
    if not question:
        return messages[: by_user[-1] + 1]
    for place in reversed(by_user):
        if normalised(messages[place].text) == question:
            return messages[: place + 1]
    return messages


def _by_source(source: object) -> Image:
    """Stands for a picture without opening it."""
    return Image(b"", str(hash(as_text(source))))


def normalised(cell: object) -> str:
    """A cell's text without what saving it in another format changes."""
    if isinstance(cell, str) and cell.startswith("["):
        listed = nested_in_cell(cell)
        cell = cell if listed is None else listed
    if isinstance(cell, str):
        # The only white space that is printable is the space, so most texts need no splitting.
        is_tidy = cell.isprintable() and "  " not in cell
        return (cell.strip() if is_tidy else " ".join(cell.split())).lstrip("'")
    if isinstance(cell, list | tuple):
        return "\n".join(filter(None, map(normalised, cell)))
    return " ".join((as_text(cell) or "").split())


def numbered(keys: Keys | Codes) -> Codes:
    """Numbers the keys from 0 in order of appearance. Each row with no key gets its own number.

    >>> numbered(np.array([7, 0, 3, 7, 0])).tolist()
    [0, 1, 2, 0, 3]
    """
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    first_row = np.where(keys == 0, np.arange(len(keys)), firsts[inverse])
    is_first = first_row == np.arange(len(keys))
    return np.asarray(np.cumsum(is_first)[first_row] - 1, np.intp)


def distinct(keys: Iterable[Keys]) -> int:
    """The number of different keys, less the one for rows that do not say."""
    # np.unique would build a hash table, which for a million keys takes 70 MB more than sorting.
    ordered = np.sort(np.concatenate(list(keys)))
    ordered = ordered[ordered != 0]
    if not len(ordered):
        return 0
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
