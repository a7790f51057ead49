"""Finding JSON objects in a reply, and setting its reasoning block aside."""

import ast
import json
import re
import warnings
from typing import Any, NamedTuple

from judgekit.core.types.reasoning import blank_out, reasoning_spans
from judgekit.models import Unreadable

_OPENING = re.compile(r"""\{\s*(["'])""")
_SINGLE_QUOTED = re.compile(r"""\{(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^{}'"])*+\}""")
_ESCAPE = re.compile(r'\\(?:(["\\/bfnrt]|u[0-9a-fA-F]{4})|)')
_BACKSLASH = "\ufdd0"
"""A noncharacter, which holds the place of a backslash that escapes nothing."""
_MAX_OPENINGS = 300


class JsonObject(NamedTuple):
    start: int
    end: int
    pairs: "JsonMembers"


class JsonMembers(list[tuple[str, Any]]):
    """An object's members. A dict would hide a key that is given twice."""


def _restored(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace(_BACKSLASH, "\\")
    return type(value)(map(_restored, value)) if isinstance(value, list | tuple) else value


_raw_decode = json.JSONDecoder(object_pairs_hook=JsonMembers, strict=False).raw_decode


def _decode(text: str, start: int) -> tuple[JsonMembers, int]:
    """An object and its end. A stray backslash, as in Markdown or LaTeX, stands for itself."""
    try:
        return _raw_decode(text, start)
    except json.JSONDecodeError as error:
        if "escape" not in error.msg:
            raise
    mended = _ESCAPE.sub(lambda escape: escape[0] if escape[1] else _BACKSLASH, text[start:])
    members, length = _raw_decode(mended)
    return _restored(members), start + length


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
                pairs = JsonMembers((str(key), item) for key, item in members)
                position = literal.end()
            else:
                continue
        except (ValueError, SyntaxError, AttributeError, TypeError, RecursionError, MemoryError):
            continue
        found.append(JsonObject(opening.start(), position, pairs))
    raise Unreadable("it holds too many JSON objects to tell which is the verdict")


def split_reply(text: str) -> tuple[list[JsonObject], str, str]:
    """The objects outside any reasoning block, the prose around them, and both together.

    The prose keeps the reply's positions.
    """
    objects = find_objects(text)
    blocks = reasoning_spans(text, anywhere=True, quoted=[found[:2] for found in objects])
    spoken = blank_out(text, blocks)
    if blocks and not spoken.strip():
        raise Unreadable("its reasoning block never ends, or no verdict follows it")
    objects = [found for found in objects if spoken[found.start] == "{"]
    return objects, blank_out(spoken, [found[:2] for found in objects]), spoken.strip()
