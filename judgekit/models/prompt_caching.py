"""Marking the shared start of a prompt, which Anthropic then keeps and charges less for."""

from collections import deque
from collections.abc import Sequence
from itertools import groupby

from judgekit.models.listing import listing
from judgekit.models.spec import ModelSpec
from judgekit.types import Json

_MARK = {"cache_control": {"type": "ephemeral"}}
_RECENT = 8
# Rather too few than too many: a mark on a prompt that is too short is ignored, and costs nothing.
_BYTES_PER_TOKEN, _BYTES_PER_PICTURE = 3.5, 2500

Piece = str | Json
"""A line of text, or a picture."""


class PromptCaching:
    """Keeping a prompt costs a quarter more, so only what will be sent again is marked."""

    def __init__(self, spec: ModelSpec) -> None:
        self._least = listing(spec.model).least_cached_tokens * _BYTES_PER_TOKEN
        self._recent: deque[tuple[Sequence[Json], list[Piece]]] = deque(maxlen=_RECENT)

    def marked(self, messages: list[Json], like: str | None) -> list[Json]:
        """`like` is another prompt of the same rubric, which shows where the case begins."""
        *earlier, last = messages
        pieces, shared = _pieces(last), 0
        if like is not None:
            shared = _common(pieces, _pieces({"content": like}))
        elif all(message["role"] != "assistant" for message in earlier):
            # One long message, such as a whole memory, is shared only if it has been sent before.
            seen = (own for start, own in self._recent if start == earlier)
            shared = max((_common(pieces, own) for own in seen), default=0)
            self._recent.append((earlier, pieces))
        start = [*(piece for message in earlier for piece in _pieces(message)), *pieces[:shared]]
        size = sum(
            len(p.encode(errors="replace")) if isinstance(p, str) else _BYTES_PER_PICTURE
            for p in start
        )
        if size < self._least:
            return messages
        if shared:
            return [*earlier, _with_mark(last, pieces, shared)]
        own = _pieces(earlier[-1])
        return [*earlier[:-1], _with_mark(earlier[-1], own, len(own)), last]


def _pieces(message: Json) -> list[Piece]:
    content = message["content"]
    blocks = [{"text": content}] if isinstance(content, str) else content
    pieces: list[Piece] = []
    for place, block in enumerate(blocks, 1):
        # Two texts in a row become one, and must not run together.
        ending = "\n" * (place < len(blocks) and "text" in blocks[place])
        pieces += (block["text"] + ending).splitlines(True) if "text" in block else [block]
    return pieces


def _common(first: Sequence[Piece], second: Sequence[Piece]) -> int:
    """How many pieces they start with alike. The last is never shared, nor a blank line."""
    pairs = enumerate(zip(first[:-1], second, strict=False))
    count = next((n for n, (a, b) in pairs if a != b), min(len(first) - 1, len(second)))
    while count > 0 and not str(first[count - 1]).strip():
        count -= 1
    return max(count, 0)


def _with_mark(message: Json, pieces: Sequence[Piece], count: int) -> Json:
    head, tail = _blocks(pieces[:count]), _blocks(pieces[count:])
    return message | {"content": [*head[:-1], head[-1] | _MARK, *tail]} if head else message


def _blocks(pieces: Sequence[Piece]) -> list[Json]:
    blocks: list[Json] = []
    for is_text, run in groupby(pieces, lambda piece: isinstance(piece, str)):
        if not is_text:
            blocks += run  # type: ignore[arg-type]
        elif (text := "".join(map(str, run))).strip():
            blocks.append({"type": "text", "text": text})
    return blocks
