"""Logs in Anthropic's Messages format, where `system` is the prompt and not a system's name."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from judgekit.core.errors import DataError
from judgekit.datasets.chats import is_chat
from judgekit.datasets.table import Dataset, Row, fold
from judgekit.datasets.values import is_blank, unpacked

_SAMPLE_ROWS = 100
_MOST_WORDS_IN_A_NAME = 8
# A line break, a sentence's end, a template's tag, or a clause in a script that has no spaces.
_PROSE = re.compile(
    r"\n|\s.*[.!?][\"')]?$|</\w+>|[。！？，]|[\u0e00-\u0e7f\u3040-\u9fff]{12}|^你是"
)
_INSTRUCTION = re.compile(
    r"(you|you're|your|be|act|answer|reply|respond|speak|talk|write|translate|summari[sz]e|"
    r"explain|classify|extract|return|always|never|only|do|don't|please|keep)\s",
    re.I,
)


def with_system_prompts(table: Dataset) -> Dataset:
    """The table with each prompt in `system` as the first of its `messages`. Names stay names."""
    columns = {fold(column): column for column in table.columns}
    system, chat = columns.get("system"), columns.get("messages")
    if system is None or chat is None or not _holds_prompts(table, system, chat):
        return table

    def rows() -> Iterator[Row]:
        for row in table:
            values = dict(row.values)
            prompt, messages = values.pop(system, None), unpacked(values.get(chat))
            if is_blank(messages):
                messages = []
            if _is_given(prompt) and isinstance(messages, list):
                first = {"role": "system", "content": _as_blocks(prompt) or prompt}
                if first not in messages:
                    values[chat] = [first, *messages]
            yield replace(row, values=values)

    rest = tuple(column for column in table.columns if column != system)
    return replace(table, columns=rest, rows=rows, format="a log with system prompts")


def _holds_prompts(table: Dataset, system: str, chat: str) -> bool:
    """One prompt settles it for the whole column, since a short one can look like a name."""
    with suppress(DataError):  # A fault is left for the full reading.
        filled = (row for row in table if _is_given(row.get(system)))
        for row in islice(filled, _SAMPLE_ROWS):
            if is_prompt(row.get(system), row) and is_chat(unpacked(row.get(chat))):
                return True
    return False


def is_prompt(cell: object, row: Row) -> bool:
    if _as_blocks(cell):
        return True
    if not isinstance(cell, str):
        return False
    text = cell.strip()
    words = len(text.split())
    # The API requires both of these, so a row that has them is a request as it was sent.
    if words > 1 and {"model", "max_tokens"} <= row.values.keys():
        return True
    return words > _MOST_WORDS_IN_A_NAME or bool(_PROSE.search(text) or _INSTRUCTION.match(text))


def _as_blocks(cell: object) -> list[object] | None:
    """The cell as a list of text blocks; None if it is anything else."""
    blocks = unpacked(cell)
    if not isinstance(blocks, list):
        return None
    return blocks if any(isinstance(each, Mapping) and "text" in each for each in blocks) else None


def _is_given(cell: object) -> bool:
    return not is_blank(cell) and cell not in ([], "[]")
