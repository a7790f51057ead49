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


class Found(NamedTuple):
    start: int
    end: int
    pairs: "Pairs"


class Pairs(list[tuple[str, Any]]):
    """An object's members. A dict would hide a key that is given twice."""


_decode = json.JSONDecoder(object_pairs_hook=Pairs, strict=False).raw_decode


def find_objects(text: str) -> list[Found]:
    """The outermost objects, in order. Braces inside their strings are not searched."""
    found: list[Found] = []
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
                pairs, position = Pairs((str(key), item) for key, item in members), literal.end()
            else:
                continue
        except (ValueError, SyntaxError, AttributeError, TypeError, RecursionError, MemoryError):
            continue
        found.append(Found(opening.start(), position, pairs))
    raise Unreadable("it holds too many JSON objects to tell which is the verdict")


def after_thinking(text: str) -> tuple[int, list[Found]]:
    """Where the answer starts, past any reasoning block, and the objects from there on."""
    objects, start, is_open = find_objects(text), 0, False
    for tag in _THINKING.finditer(text):
        if not any(found.start < tag.start() < found.end for found in objects):
            is_open = not tag[1]
            start = start if is_open else tag.end()
    if is_open:
        raise Unreadable("its reasoning block never ends, so it gives no verdict")
    return start, [found for found in objects if found.start >= start]
