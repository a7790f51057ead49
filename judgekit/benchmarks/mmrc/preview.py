"""Shows what a data file holds and how it is read, to help in writing a field mapping."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from judgekit.benchmarks.mmrc.data import (
    Conversation,
    as_message,
    read_conversations,
    read_file_rows,
)
from judgekit.benchmarks.mmrc.fields import FieldMapping
from judgekit.core.errors import DataError, excerpt
from judgekit.reports import Block, Cell, Heading, Note, Report, Table, counted
from judgekit.rubrics import ABILITIES

_ROWS_READ = 200
_KEYS_SHOWN = 60
_ENTRIES_SHOWN = 8


def preview(file: Path, columns: Sequence[str]) -> Report:
    mapping = FieldMapping(columns)
    examples: dict[str, object] = {}
    for row in islice(read_file_rows(file, mapping), _ROWS_READ):
        for key, value in _leaves(row.values, ""):
            if examples.get(key) in (None, "", []):
                examples[key] = value
    keys: list[list[Cell]] = [[key, excerpt(value)] for key, value in examples.items()]
    blocks: list[Block] = [Table(["Key", "Example"], keys[:_KEYS_SHOWN], "The file's keys")]
    if len(keys) > _KEYS_SHOWN:
        blocks.append(Note(f"… and {counted(len(keys) - _KEYS_SHOWN, 'more key')}", "muted"))
    conversations = []
    problem = None
    try:
        conversations = read_conversations(file, mapping)
    except DataError as error:
        problem = str(error).removesuffix(" --preview shows the file's layout.")
        blocks.append(Note(f"It cannot be read yet. {problem}", "bad"))
    abilities = Counter(q.ability for each in conversations for q in each.questions)
    pictures = sum(len(each.pictures) for each in conversations)
    if conversations:
        counts = ", ".join(f"{code} {abilities[code]:,}" for code in ABILITIES)
        summary = (
            f"It is read as {counted(len(conversations), 'conversation')}, "
            f"{counted(pictures, 'picture')} and {counted(abilities.total(), 'question')} "
            f"({counts})."
        )
        blocks += [Note(summary, "good"), *_conversation_blocks(conversations[0])]
    data = {
        "keys": list(examples),
        "conversations": len(conversations),
        "pictures": pictures,
        "n": abilities.total(),
        "problem": problem,
    }
    return Report(f"Preview of {file}", blocks, data)


def _leaves(value: object, path: str) -> Iterator[tuple[str, object]]:
    """Each value with its path, as in `turns[].images[].path`."""
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for item in value:
            yield from _leaves(item, f"{path}[]")
    elif value != []:
        yield path, value


def _conversation_blocks(conversation: Conversation) -> list[Block]:
    history = [[each.role, as_message(each, {}).text] for each in conversation.history]
    questions = [[q.id, q.ability, q.text, q.reference] for q in conversation.questions]
    table = partial(Table, searchable=True, preview=_ENTRIES_SHOWN)
    return [
        Heading(f"The first conversation, {conversation.id}"),
        table(["Role", "Message"], history),
        table(["Id", "Ability", "Question", "Reference"], questions),
    ]
