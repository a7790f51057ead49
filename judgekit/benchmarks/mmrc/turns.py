"""Reading a conversation's history: paired turns, or messages with roles."""

from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import Any

from judgekit.benchmarks.mmrc.conversation import Picture, Said
from judgekit.benchmarks.mmrc.layout import Layout, keys_of
from judgekit.datasets import as_text
from judgekit.errors import DataError, excerpt

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "bot", "ai"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
}


def filled(value: object) -> str | None:
    # JSON can spell half a surrogate pair, which a run could not store in an id.
    return (as_text(value) or "").strip().encode(errors="replace").decode() or None


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def read_history(turns: object, layout: Layout) -> tuple[Said, ...]:
    if not isinstance(turns, list):
        raise DataError(f"its turns should be a list, not {excerpt(turns)}.")
    history: list[Said] = []
    numbers = count(1)
    for number, turn in enumerate(turns, 1):
        try:
            for said in _messages(turn, layout, numbers):
                _add(history, said)
        except DataError as error:
            raise DataError(f"turn {number}: {error}") from error
    if not any(said.role == "user" for said in history):
        raise DataError("its turns hold no message from the user.")
    ids = Counter(picture.id for said in history for picture in said.pictures)
    for picture in (picture for said in history for picture in said.pictures):
        if ids[picture.id] > 1 and any(
            other.id == picture.id and other.source != picture.source
            for said in history
            for other in said.pictures
        ):
            raise DataError(f"two different pictures have the id {excerpt(picture.id)}.")
    return tuple(history)


def _add(history: list[Said], said: Said) -> None:
    if said.pictures and said.role != "user":
        # Providers take pictures from the user alone, so they join that turn's user message.
        if not history or history[-1].role != "user":
            history.append(Said("user", ""))
        history[-1] = history[-1]._replace(pictures=history[-1].pictures + said.pictures)
        said = said._replace(pictures=())
    if said.text or said.pictures:
        history.append(said)


def _messages(turn: Any, layout: Layout, numbers: Iterator[int]) -> list[Said]:
    role, pictures = layout.get(turn, "role"), listed(layout.get(turn, "images"))
    if role is None:
        contents = {side: layout.get(turn, side) for side in ("user", "assistant")}
        if contents["user"] is None and "user" not in turn:
            raise DataError(
                f"it has neither a user message nor a role, only the keys {keys_of(turn)}. Name "
                "the keys with --column user=KEY --column assistant=KEY, or with --column "
                "role=KEY --column content=KEY. --preview shows the file's layout."
            )
    elif side := _ROLES.get(str(role).strip().lower()):
        contents = {side: (layout.get if pictures else layout.need)(turn, "content")}
    else:
        raise DataError(f"{excerpt(role)} is not a role. Use user, assistant or system.")
    messages = []
    for side, content in contents.items():
        text, inline = _content(content)
        found = tuple(_picture(each, layout, next(numbers)) for each in [*pictures, *inline])
        messages.append(Said(side, text, found))
        pictures = []
    return messages


def _content(content: object) -> tuple[str, list[Any]]:
    """The text and the pictures of a string, or of a list of OpenAI-style parts."""
    texts, pictures = [], []
    for part in listed(content):
        if not isinstance(part, dict):
            texts.append(as_text(part) or "")
        elif picture := part.get("image_url") or part.get("image"):
            pictures.append(picture.get("url", picture) if isinstance(picture, dict) else picture)
        elif isinstance(part.get("text"), str):
            texts.append(part["text"])
        else:
            raise DataError(f"{excerpt(part)} is neither a text part nor an image_url part.")
    return "\n".join(texts).strip(), pictures


def _picture(value: Any, layout: Layout, number: int) -> Picture:
    if isinstance(value, str):
        return Picture(str(number), filled(value), None)
    caption = filled(layout.get(value, "caption"))
    source = filled((layout.get if caption else layout.need)(value, "path"))
    return Picture(filled(layout.get(value, "image_id")) or str(number), source, caption)
