"""Finding JSON objects in a reply, and setting its reasoning block aside."""

import ast
import json
import re
import warnings
from typing import Any, NamedTuple

from judgekit.models import Unreadable

_OPENING = re.compile(r"""\{\s*(["'])""")
_SINGLE_QUOTED = re.compile(r"""\{(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^{}'"])*+\}""")
_THINKING = re.compile(r"<(/?)(?:think|thinking|reasoning)>", re.I)
_MAX_OPENINGS = 300


class JsonObject(NamedTuple):
    start: int
    end: int
    pairs: "JsonMembers"


class JsonMembers(list[tuple[str, Any]]):
    """An object's members. A dict would hide a key that is given twice."""


_decode = json.JSONDecoder(object_pairs_hook=JsonMembers, strict=False).raw_decode


def find_objects(text: str) -> list[JsonObject]:
    """The outermost objects, in order. Braces inside their strings are not searched."""
    found: list[JsonObject] = []
    position = 0
    for _ in range(_MAX_OPENINGS):
        if not (opening := _OPENING.search(text, position)):
            return found
        position = opening.end()
        try:
            if opening[1] == '"':
                pairs, position = _decode(text, opening.start())
            elif literal := _SINGLE_QUOTED.match(text, opening.start(), opening.start() + 20_000):
                with warnings.catch_warnings(action="ignore"):
                    members = ast.literal_eval(literal[0]).items()
                pairs, position = (
                    JsonMembers((str(key), item) for key, item in members),
                    literal.end(),
                )
            else:
                continue
        except (ValueError, SyntaxError, AttributeError, TypeError, RecursionError, MemoryError):
            continue
        found.append(JsonObject(opening.start(), position, pairs))
    raise Unreadable("it holds too many JSON objects to tell which is the verdict")


def split_reply(text: str) -> tuple[list[JsonObject], str, str]:
    """The objects outside any reasoning block, the prose around them, and both together.

    The prose keeps the reply's positions. Some servers send only a block's closing tag.
    """
    objects = find_objects(text)
    blocks: list[tuple[int, int]] = []
    opened: int | None = None
    for tag in _THINKING.finditer(text):
        if any(found.start < tag.start() < found.end for found in objects):
            continue
        if not tag[1]:
            opened = tag.start() if opened is None else opened
        else:
            blocks = [(0, tag.end())] if opened is None else [*blocks, (opened, tag.end())]
            opened = None
    if opened is not None:
        blocks.append((opened, len(text)))
    spoken = _blank_out(text, blocks)
    if opened is not None and not spoken.strip():
        raise Unreadable("its reasoning block never ends, so it gives no verdict")
    objects = [found for found in objects if spoken[found.start] == "{"]
    return objects, _blank_out(spoken, [found[:2] for found in objects]), spoken.strip()


def _blank_out(text: str, spans: list[tuple[int, int]]) -> str:
    pieces, position = [], 0
    for start, end in spans:
        pieces += [text[position:start], " " * (end - start)]
        position = end
    return "".join([*pieces, text[position:]])
