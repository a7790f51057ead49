"""The keys under which MMRC's data holds each field: ours, or those that the user names."""

from collections.abc import Iterable
from typing import Any

from judgekit.core.errors import DataError, UsageError, excerpt, suggest
from judgekit.datasets import fold
from judgekit.rubrics import ABILITIES, ability_code

KEYS = {
    # Of a conversation:
    "id": ("conversation_id", "id"),
    "category": ("category",),
    "turns": ("turns", "messages", "history"),
    "questions": ("questions",),
    # Of a turn:
    "user": ("user",),
    "assistant": ("assistant",),
    "role": ("role",),
    "content": ("content",),
    "images": ("images", "image"),
    # Of a picture:
    "image_id": ("image_id", "id"),
    "path": ("path",),
    "caption": ("caption",),
    # Of a question:
    "question_id": ("question_id", "id"),
    "ability": ("ability",),
    "question": ("question",),
    "choices": ("choices", "options"),
    "answer": ("answer", "reference"),
    "items": ("items",),
    "image_ids": ("image_ids",),
    "update_count": ("update_count",),
}
_KEYS_SHOWN = 30


class FieldMapping:
    """Which key holds each field: those of `KEYS`, unless the user gave `FIELD=KEY`."""

    def __init__(self, pairs: Iterable[str] = ()) -> None:
        self.chosen: dict[str, str] = {}
        self._abilities: dict[str, str] = {}
        self._found: dict[tuple[tuple[str, ...], ...], str | None] = {}
        self._unused: set[str] = set()
        for pair in pairs:
            field, equals, key = (part.strip() for part in pair.partition("="))
            if not equals:
                raise UsageError(f"--column takes FIELD=KEY, as in turns=dialog, not {pair!r}.")
            if field.upper() in ABILITIES:
                self._abilities[fold(key)] = field.upper()
            elif field in KEYS:
                self.chosen[field] = key
                if key:
                    self._unused.add(field)
            else:
                raise UsageError(
                    f"--column {field}=… names no field.{suggest(field, KEYS)} The fields are "
                    f"{', '.join(KEYS)}, and the abilities {', '.join(ABILITIES)}."
                )

    def get(self, holder: object, field: str, *, required: bool = False) -> Any:
        """The field's value in this object, or None. A chosen key may be a dotted path."""
        if not isinstance(holder, dict):
            raise DataError(f"{excerpt(holder)} should be an object with keys, such as {field!r}.")
        if field in self.chosen:
            key = self.chosen[field]
            steps = [key] if key in holder else key.split(".")
            value: Any = holder
            for step in steps:
                value = self._value(value, (step,)) if isinstance(value, dict) else None
        else:
            value = self._value(holder, KEYS[field])
        if value is not None:
            self._unused.discard(field)
        elif required:
            raise DataError(
                f"the field {field!r} is missing or null. The keys are {keys_of(holder)}. Name "
                f"the right one with --column {field}=KEY. --preview shows the file's layout."
            )
        return value

    def ability(self, name: str) -> str:
        if code := self._abilities.get(fold(name)) or ability_code(name):
            return code
        raise DataError(
            f"{excerpt(name)} is not one of the abilities {', '.join(ABILITIES)}. If it stands "
            f"for one, say which, as in --column IE={excerpt(name)}."
        )

    def check_used(self, where: object) -> None:
        """Refuse a chosen key that was never found: a typo could silently drop every picture."""
        if self._unused:
            field = min(self._unused)
            raise DataError(
                f"{where} has no key {self.chosen[field]!r} where --column {field}=… expects it. "
                "--preview shows the file's layout."
            )

    def _value(self, holder: dict[str, Any], names: tuple[str, ...]) -> Any:
        shape = (names, tuple(holder))
        if shape not in self._found:  # Most objects of a file have the same few shapes.
            keys = {fold(key): key for key in holder}
            self._found[shape] = next((keys[fold(n)] for n in names if fold(n) in keys), None)
        key = self._found[shape]
        return None if key is None else holder[key]


def keys_of(holder: dict[str, Any]) -> str:
    shown = [excerpt(key, 40) for key in list(holder)[:_KEYS_SHOWN]]
    if len(holder) > _KEYS_SHOWN:
        shown.append("…")
    return ", ".join(shown) or "(none)"
