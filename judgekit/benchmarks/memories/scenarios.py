"""A long chat with its questions, and the checked reading of one from JSON."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from judgekit.benchmarks.memories.interface import Round
from judgekit.core.errors import DataError, excerpt
from judgekit.core.types import Image, Json
from judgekit.datasets import as_text


@dataclass(frozen=True, kw_only=True)
class ScenarioQuestion:
    id: str
    """Made from its position. The files give questions no id, and their texts repeat."""
    subtask: str
    text: str
    reference: str
    clues: tuple[str, ...]
    """The ids of the rounds that hold the answer."""
    caption: str | None = None
    image: Image | None = None
    details: Json = field(default_factory=dict)
    """What else one benchmark keeps with it."""


@dataclass(frozen=True, kw_only=True)
class Scenario:
    name: str
    file: Path
    rounds: tuple[Round, ...]
    questions: tuple[ScenarioQuestion, ...]
    image_paths: dict[str, str] = field(default_factory=dict)
    """For each round or question with a picture, its path as the file gives it."""
    pictures: dict[str, Image] = field(default_factory=dict)
    """By round or question, those that the run keeps for its pages, even if no model sees them."""
    fingerprint: str


RoundOrQuestion = TypeVar("RoundOrQuestion", Round, ScenarioQuestion)


def json_files(folder: Path, pattern: str) -> list[Path]:
    """In one order on every system, and without the hidden copies that macOS puts in archives."""
    files = (file for file in folder.glob(pattern) if not file.name.startswith("."))
    return sorted((file for file in files if file.is_file()), key=Path.as_posix)


class CheckedFields:
    """A JSON object, with its location in the file for error messages."""

    def __init__(self, values: Any, where: str) -> None:
        if not isinstance(values, dict):
            raise DataError(f"{where} holds {excerpt(values)}. It must be a JSON object.")
        self.values: Json = values
        self.where = where

    def objects(self, key: str) -> Iterator["CheckedFields"]:
        values = self.values.get(key)
        if not isinstance(values, list):
            raise self._wrong(key, "a list of objects")
        return (CheckedFields(each, f"{self.where}, {key}[{n}]") for n, each in enumerate(values))

    def texts(self, key: str) -> tuple[str, ...]:
        value = self.values.get(key)
        if value is None:
            return ()
        values = value if isinstance(value, list) else [value]
        texts = [None if isinstance(each, dict | list) else as_text(each) for each in values]
        if None in texts:
            raise self._wrong(key, "text")
        return tuple(text for text in texts if text is not None)

    def text(self, key: str) -> str:
        """The one text under a key. The files wrap some single values in a list."""
        if len(texts := self.texts(key)) != 1:
            raise self._wrong(key, "one text")
        return texts[0]

    def optional(self, key: str) -> str | None:
        if self.values.get(key) in (None, [], [None]):
            return None
        return self.text(key).strip() or None

    def _wrong(self, key: str, needed: str) -> DataError:
        if key not in self.values:
            return DataError(f"{self.where} has no {key!r}. It needs {needed} there.")
        return DataError(f"{self.where}: {key!r} is {excerpt(self.values[key])}, not {needed}.")
