"""Reading the file of conversations."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from judgekit.benchmarks.mmrc.conversation import Conversation, Question
from judgekit.benchmarks.mmrc.layout import Layout
from judgekit.benchmarks.mmrc.turns import filled, listed, read_history
from judgekit.datasets import Row, read_json, read_table
from judgekit.errors import DataError, excerpt
from judgekit.types import digest

FILE = "conversations.jsonl"
FORMAT = 1
_SUFFIXES = (".jsonl", ".ndjson", ".json")


def find_file(data: Path) -> Path:
    if not data.is_dir():
        if data.suffix.lower() not in _SUFFIXES:
            raise DataError(f"{data} is not JSON Lines or JSON. MMRC's data is one of the two.")
        return data
    files = sorted(
        file
        for file in data.iterdir()
        if file.suffix.lower() in _SUFFIXES and not file.name.startswith(".")
    )
    if data / FILE in files:
        return data / FILE
    if len(files) != 1:
        found = ", ".join(file.name for file in files[:10]) or "no JSON file"
        raise DataError(f"{data} has no {FILE}. It holds {found}. Give --data the file itself.")
    return files[0]


def read_rows(file: Path, layout: Layout) -> Iterable[Row]:
    """A JSON document may also be one conversation, or an object of conversations by id."""
    document = None
    if file.suffix.lower() == ".json":
        with suppress(DataError):  # It may be JSON Lines. Any other fault comes up again below.
            document = read_json(file)
    if isinstance(document, dict) and document:
        if all(isinstance(value, dict) for value in document.values()):
            return [Row(f"{file}, {excerpt(key)}", {"id": key} | v) for key, v in document.items()]
        lists = sum(isinstance(value, list) for value in document.values())
        if lists > 1 or layout.get(document, "turns") is not None:
            return [Row(str(file), document)]
    del document  # A large file should not be in memory twice.
    return read_table(file)


def read_conversations(file: Path, layout: Layout) -> list[Conversation]:
    """Every conversation, checked. Rows that share an id and a history are one conversation."""
    found: dict[tuple[str | None, str], Conversation] = {}
    parts: Counter[str] = Counter()
    places: dict[str, str] = {}
    for number, row in enumerate(read_rows(file, layout), 1):
        try:
            name, questions, flat = _outline(row.values, layout)
            history = read_history(layout.need(row.values, "turns"), layout)
            # A row of one question may have no id for its conversation, but repeats the history.
            key = (name if name or flat else str(number), digest(history))
            if key not in found:
                group = name or str(number)
                parts[group] += 1
                unit = group if parts[group] == 1 else f"{group}#{parts[group]}"
                category = filled(layout.get(row.values, "category"))
                found[key] = Conversation(unit, group, category, history)
            for question in _questions(questions, found[key], layout, number if flat else 1):
                if question.id in places:
                    raise DataError(
                        f"the question {excerpt(question.id)} is also in {places[question.id]}. "
                        "Give each conversation, and each of its questions, its own id."
                    )
                places[question.id] = row.where
                found[key].questions.append(question)
        except DataError as error:
            raise DataError(f"{row.where}: {error}") from error
    layout.check_used(file)
    return list(found.values())


def _outline(values: dict[str, Any], layout: Layout) -> tuple[str | None, list[Any], bool]:
    """A row's conversation id, its questions, and whether it is itself its only question."""
    if values.get("format", FORMAT) not in (FORMAT, None) and isinstance(values["format"], int):
        raise DataError(f"it is in format {values['format']}, not {FORMAT}. Upgrade judgekit.")
    if layout.get(values, "questions") is None and layout.get(values, "question") is not None:
        own = {key: value for key, value in values.items() if key.lower() != "id"}
        return filled(layout.get(values if "id" in layout.chosen else own, "id")), [values], True
    return filled(layout.get(values, "id")), listed(layout.need(values, "questions")), False


def _questions(
    objects: list[Any], conversation: Conversation, layout: Layout, first: int
) -> Iterator[Question]:
    for number, values in enumerate(objects, first):
        try:
            name = filled(layout.get(values, "question_id")) or str(number)
            yield _question(f"{conversation.group}/{name}", values, conversation, layout)
        except DataError as error:
            raise DataError(f"question {number - first + 1}: {error}") from error


def _question(name: str, values: Any, conversation: Conversation, layout: Layout) -> Question:
    text, answer = filled(layout.need(values, "question")), layout.need(values, "answer")
    reference = ", ".join(_texts(answer)) if isinstance(answer, list) else filled(answer)
    if not text or not reference:
        raise DataError(f"its {'answer' if text else 'question'} is blank.")
    image_ids = _texts(layout.get(values, "image_ids"))
    known = [picture.id for picture in conversation.pictures]
    if unknown := [image for image in image_ids if image not in known]:
        raise DataError(
            f"its image_ids name {excerpt(unknown[0])}, and the conversation's pictures are "
            f"{excerpt(known, 120)}. If their key is another, name it with --column images=KEY."
        )
    if choices := _choices(layout.get(values, "choices")):
        text += "".join(f"\n{label}. {choice}" for label, choice in choices.items())
        if reference in choices:  # The judge should know the answer by its letter and its text.
            reference = f"{reference}. {choices[reference]}"
    return Question(
        name,
        layout.ability(filled(layout.need(values, "ability")) or ""),
        text,
        reference,
        _texts(layout.get(values, "items")),
        image_ids,
        _count(layout.get(values, "update_count")),
    )


def _texts(value: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text for item in listed(value) if (text := filled(item))))


def _choices(value: object) -> dict[str, str]:
    if isinstance(value, dict):
        return {label: filled(choice) or "" for label, choice in value.items()}
    choices = [filled(choice) or "" for choice in listed(value)]
    if len(choices) > len(ascii_uppercase):
        raise DataError(f"it has {len(choices)} choices. Give so many as an object, by label.")
    labelled = dict(zip(ascii_uppercase, choices, strict=False))
    if all(text[:3] in (f"{k}. ", f"{k}) ", f"{k}: ") for k, text in labelled.items()):
        return {label: text[3:] for label, text in labelled.items()}
    return labelled


def _count(value: object) -> int | None:
    text = filled(value)
    if text is not None and not (text.isdecimal() and len(text) < 7):
        raise DataError(f"its update_count is {excerpt(value)}. It should be 0, 1, 2 and so on.")
    return None if text is None else int(text)
