"""Reads MMRC's conversations and questions, under our keys or those that the user names."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from string import ascii_uppercase
from typing import Any, NamedTuple

from judgekit.benchmarks.mmrc.fields import FieldMapping, keys_of
from judgekit.core.errors import DataError, errors_at, excerpt
from judgekit.core.types import Image, Message, digest
from judgekit.datasets import Row, as_text, read_json, read_table

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "bot", "ai"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
}

FILE = "conversations.jsonl"
FORMAT = 1
_SUFFIXES = (".jsonl", ".ndjson", ".json")


class Picture(NamedTuple):
    id: str
    source: str | None
    """A path from the data's folder, or a data URL."""
    caption: str | None


class Utterance(NamedTuple):
    role: str
    text: str
    pictures: tuple[Picture, ...] = ()


class Question(NamedTuple):
    id: str
    """`CONVERSATION/QUESTION`."""
    ability: str
    text: str
    reference: str
    items: tuple[str, ...]
    image_ids: tuple[str, ...]
    update_count: int | None


@dataclass(frozen=True)
class Conversation:
    id: str
    group: str
    """Its id in the data. Questions that follow different parts of it are clustered as one."""
    category: str | None
    history: tuple[Utterance, ...]
    questions: list[Question]

    @property
    def pictures(self) -> list[Picture]:
        return [picture for utterance in self.history for picture in utterance.pictures]

    @property
    def turns(self) -> int:
        return sum(utterance.role == "user" for utterance in self.history)


def as_message(utterance: Utterance, images: Mapping[str, Image]) -> Message:
    """Each picture follows its id, so that an answer can name it. Captions stand in for pixels."""
    parts: list[str | Image] = []
    for picture in utterance.pictures:
        if picture.id in images:
            parts += [f"[Image {picture.id}]", images[picture.id]]
        else:
            caption = f": {picture.caption}" if picture.caption else ""
            parts.append(f"[Image {picture.id}{caption}]")
    if utterance.text or not parts:
        parts.append(utterance.text)
    return Message(utterance.role, tuple(parts))


def text_or_none(value: object) -> str | None:
    # JSON can spell half a surrogate pair, which a run could not store in an id.
    return (as_text(value) or "").strip().encode(errors="replace").decode() or None


def _as_list(value: object) -> list[Any]:
    if value in (None, ""):
        return []
    return value if isinstance(value, list) else [value]


def _read_history(turns: object, mapping: FieldMapping) -> tuple[Utterance, ...]:
    if not isinstance(turns, list):
        raise DataError(f"its turns should be a list, not {excerpt(turns)}.")
    history: list[Utterance] = []
    numbers = count(1)
    for number, turn in enumerate(turns, 1):
        with errors_at(f"turn {number}"):
            for utterance in _messages(turn, mapping, numbers):
                _append_utterance(history, utterance)
    if not any(utterance.role == "user" for utterance in history):
        raise DataError("its turns hold no message from the user.")
    pictures = dict.fromkeys((p.id, p.source) for each in history for p in each.pictures)
    for name, sources in Counter(name for name, _ in pictures).items():
        if sources > 1:
            raise DataError(f"two different pictures have the id {excerpt(name)}.")
    return tuple(history)


def _append_utterance(history: list[Utterance], utterance: Utterance) -> None:
    if utterance.pictures and utterance.role != "user":
        # Providers take pictures from the user alone, so they join that turn's user message.
        if not history or history[-1].role != "user":
            history.append(Utterance("user", ""))
        history[-1] = history[-1]._replace(pictures=history[-1].pictures + utterance.pictures)
        utterance = utterance._replace(pictures=())
    if utterance.text or utterance.pictures:
        history.append(utterance)


def _messages(turn: Any, mapping: FieldMapping, numbers: Iterator[int]) -> list[Utterance]:
    role = mapping.get(turn, "role")
    pictures = _as_list(mapping.get(turn, "images"))
    if role is None:
        contents = {side: mapping.get(turn, side) for side in ("user", "assistant")}
        if contents["user"] is None and "user" not in turn:
            raise DataError(
                f"it has neither a user message nor a role, only the keys {keys_of(turn)}. Name "
                "the keys with --column user=KEY --column assistant=KEY, or with --column "
                "role=KEY --column content=KEY. --preview shows the file's layout."
            )
    elif side := _ROLES.get(str(role).strip().lower()):
        contents = {side: mapping.get(turn, "content", required=not pictures)}
    else:
        raise DataError(f"{excerpt(role)} is not a role. Use user, assistant or system.")
    messages = []
    for side, content in contents.items():
        text, inline = _content(content)
        found = tuple(_picture(each, mapping, next(numbers)) for each in [*pictures, *inline])
        messages.append(Utterance(side, text, found))
        pictures = []
    return messages


def _content(content: object) -> tuple[str, list[Any]]:
    """The text and the pictures of a string, or of a list of OpenAI-style parts."""
    texts, pictures = [], []
    for part in _as_list(content):
        if not isinstance(part, dict):
            texts.append(as_text(part) or "")
        elif picture := part.get("image_url") or part.get("image"):
            pictures.append(picture.get("url", picture) if isinstance(picture, dict) else picture)
        elif isinstance(part.get("text"), str):
            texts.append(part["text"])
        else:
            raise DataError(f"{excerpt(part)} is neither a text part nor an image_url part.")
    return "\n".join(texts).strip(), pictures


def _picture(value: Any, mapping: FieldMapping, number: int) -> Picture:
    if isinstance(value, str):
        return Picture(str(number), text_or_none(value), None)
    caption = text_or_none(mapping.get(value, "caption"))
    source = text_or_none(mapping.get(value, "path", required=not caption))
    return Picture(text_or_none(mapping.get(value, "image_id")) or str(number), source, caption)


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


def read_file_rows(file: Path, mapping: FieldMapping) -> Iterable[Row]:
    """A JSON document may also be one conversation, or an object of conversations by id."""
    document = None
    if file.suffix.lower() == ".json":
        with suppress(DataError):  # It may be JSON Lines. Any other fault comes up again below.
            document = read_json(file)
    if isinstance(document, dict) and document:
        if all(isinstance(value, dict) for value in document.values()):
            return [Row(f"{file}, {excerpt(key)}", {"id": key} | v) for key, v in document.items()]
        lists = sum(isinstance(value, list) for value in document.values())
        if lists > 1 or mapping.get(document, "turns") is not None:
            return [Row(str(file), document)]
    del document  # A large file should not be in memory twice.
    return read_table(file)


def read_conversations(file: Path, mapping: FieldMapping) -> list[Conversation]:
    """Every conversation, checked. Rows that share an id and a history are one conversation."""
    found: dict[tuple[str | None, str], Conversation] = {}
    parts: Counter[str] = Counter()
    places: dict[str, str] = {}
    for number, row in enumerate(read_file_rows(file, mapping), 1):
        with errors_at(row.where):
            name, questions, flat = _split_row(row.values, mapping)
            history = _read_history(mapping.get(row.values, "turns", required=True), mapping)
            # A row of one question may have no id for its conversation, but repeats the history.
            key = (name if name or flat else str(number), digest(history))
            if key not in found:
                group = name or str(number)
                parts[group] += 1
                unit = group if parts[group] == 1 else f"{group}#{parts[group]}"
                category = text_or_none(mapping.get(row.values, "category"))
                found[key] = Conversation(unit, group, category, history, [])
            for question in _questions(questions, found[key], mapping, number if flat else 1):
                if question.id in places:
                    raise DataError(
                        f"the question {excerpt(question.id)} is also in {places[question.id]}. "
                        "Give each conversation, and each of its questions, its own id."
                    )
                places[question.id] = row.where
                found[key].questions.append(question)
    mapping.check_used(file)
    return list(found.values())


def _split_row(values: dict[str, Any], mapping: FieldMapping) -> tuple[str | None, list[Any], bool]:
    """A row's conversation id, its questions, and whether it is itself its only question."""
    if isinstance(values.get("format"), int) and values["format"] != FORMAT:
        raise DataError(f"it is in format {values['format']}, not {FORMAT}. Upgrade judgekit.")
    if mapping.get(values, "questions") is None and mapping.get(values, "question") is not None:
        own = {key: value for key, value in values.items() if key.lower() != "id"}
        name = text_or_none(mapping.get(values if "id" in mapping.chosen else own, "id"))
        return name, [values], True
    name = text_or_none(mapping.get(values, "id"))
    return name, _as_list(mapping.get(values, "questions", required=True)), False


def _questions(
    objects: list[Any], conversation: Conversation, mapping: FieldMapping, first: int
) -> Iterator[Question]:
    for number, values in enumerate(objects, first):
        with errors_at(f"question {number - first + 1}"):
            name = text_or_none(mapping.get(values, "question_id")) or str(number)
            yield _question(f"{conversation.group}/{name}", values, conversation, mapping)


def _question(
    name: str, values: Any, conversation: Conversation, mapping: FieldMapping
) -> Question:
    text = text_or_none(mapping.get(values, "question", required=True))
    answer = mapping.get(values, "answer", required=True)
    reference = ", ".join(_texts(answer)) if isinstance(answer, list) else text_or_none(answer)
    if not text or not reference:
        raise DataError(f"its {'answer' if text else 'question'} is blank.")
    image_ids = _texts(mapping.get(values, "image_ids"))
    known = [picture.id for picture in conversation.pictures]
    if unknown := [image for image in image_ids if image not in known]:
        raise DataError(
            f"its image_ids name {excerpt(unknown[0])}, and the conversation's pictures are "
            f"{excerpt(known, 120)}. If their key is another, name it with --column images=KEY."
        )
    if choices := _choices(mapping.get(values, "choices")):
        text += "".join(f"\n{label}. {choice}" for label, choice in choices.items())
        if reference in choices:  # The judge should know the answer by its letter and its text.
            reference = f"{reference}. {choices[reference]}"
    return Question(
        name,
        mapping.ability(text_or_none(mapping.get(values, "ability", required=True)) or ""),
        text,
        reference,
        _texts(mapping.get(values, "items")),
        image_ids,
        _update_count(mapping.get(values, "update_count")),
    )


def _texts(value: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text for item in _as_list(value) if (text := text_or_none(item))))


def _choices(value: object) -> dict[str, str]:
    if isinstance(value, dict):
        return {label: text_or_none(choice) or "" for label, choice in value.items()}
    choices = [text_or_none(choice) or "" for choice in _as_list(value)]
    if len(choices) > len(ascii_uppercase):
        raise DataError(f"it has {len(choices)} choices. Give so many as an object, by label.")
    labelled = dict(zip(ascii_uppercase, choices, strict=False))
    if all(text[:3] in (f"{k}. ", f"{k}) ", f"{k}: ") for k, text in labelled.items()):
        return {label: text[3:] for label, text in labelled.items()}
    return labelled


def _update_count(value: object) -> int | None:
    text = text_or_none(value)
    if text is not None and not (text.isdecimal() and len(text) < 7):
        raise DataError(f"its update_count is {excerpt(value)}. It should be 0, 1, 2 and so on.")
    return None if text is None else int(text)
