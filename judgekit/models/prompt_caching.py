"""Marking the shared start of a prompt, which the provider then keeps and charges less for."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import groupby

from judgekit.core.types import Json
from judgekit.models.listing import listing
from judgekit.models.spec import ModelSpec

OPENAI_SETTING = "prompt_cache_options"
_OPENAI_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_ANTHROPIC_MARK = {"cache_control": {"type": "ephemeral"}}
_RECENT = 8
# Rather too few than too many: a mark on a prompt that is too short is ignored, and costs nothing.
_BYTES_PER_TOKEN = 3.5
_BYTES_PER_PICTURE = 2500

Piece = str | Json
"""A line of text, or a picture."""


def needs_explicit_caching(spec: ModelSpec) -> bool:
    """Whether it is one of OpenAI's models that keep every prompt, at a surcharge, unless told.

    A user who gives the setting has chosen for themselves.
    """
    listed = listing(spec.model)
    params = spec.parsed_params()
    if OPENAI_SETTING in params or OPENAI_SETTING in params.get("extra_body", {}):
        return False
    from_openai = listed.provider in ("openai", "azure", "azure_ai") and "claude" not in spec.model
    return from_openai and listed.charges_to_cache


def without_marks(messages: list[Json]) -> list[Json]:
    """The messages without OpenAI's marks, for an endpoint that turns out not to know them."""
    plain = []
    for message in messages:
        content = message.get("content")
        if isinstance(content, list):
            blocks = [{k: v for k, v in b.items() if k not in _OPENAI_MARK} for b in content]
            message = message | {"content": blocks}
        plain.append(message)
    return plain


class PromptCaching:
    """Marks only what will be sent again, since keeping a prompt costs a quarter more."""

    def __init__(self, spec: ModelSpec) -> None:
        self._mark: Json | None = None
        if spec.model.startswith(("anthropic/", "claude-")):
            self._mark = _ANTHROPIC_MARK
        elif needs_explicit_caching(spec):
            self._mark = _OPENAI_MARK
        self._least = listing(spec.model).least_cached_tokens * _BYTES_PER_TOKEN
        self._recent: deque[tuple[Sequence[Json], list[Piece]]] = deque(maxlen=_RECENT)

    def marked(self, messages: list[Json], like: Callable[[], str] | None) -> list[Json]:
        """`like` gives another prompt of the same rubric, which shows where the case begins."""
        if self._mark is None:
            return messages
        *earlier, last = messages
        pieces = _pieces(last)
        shared = 0
        if like is not None:
            shared = _shared_prefix_length(pieces, _pieces({"content": like()}))
        elif all(message["role"] != "assistant" for message in earlier):
            # One long message, such as a whole memory, is shared only if it has been sent before.
            seen = (own for start, own in self._recent if start == earlier)
            shared = max((_shared_prefix_length(pieces, own) for own in seen), default=0)
            self._recent.append((earlier, pieces))
        start = [*(piece for message in earlier for piece in _pieces(message)), *pieces[:shared]]
        size = sum(
            len(p.encode(errors="replace")) if isinstance(p, str) else _BYTES_PER_PICTURE
            for p in start
        )
        if size < self._least:
            return messages
        if shared:
            return [*earlier, _with_mark(last, pieces, shared, self._mark)]
        own = _pieces(earlier[-1])
        return [*earlier[:-1], _with_mark(earlier[-1], own, len(own), self._mark), last]


def _pieces(message: Json) -> list[Piece]:
    content = message["content"]
    blocks = [{"text": content}] if isinstance(content, str) else content
    pieces: list[Piece] = []
    for place, block in enumerate(blocks, 1):
        if "text" not in block:
            pieces.append(block)
            continue
        # Two texts in a row become one, and must not run together.
        ending = "\n" if place < len(blocks) and "text" in blocks[place] else ""
        pieces += (block["text"] + ending).splitlines(keepends=True)
    return pieces


def _shared_prefix_length(first: Sequence[Piece], second: Sequence[Piece]) -> int:
    """How many pieces they start with alike. The last is never shared, nor a blank line."""
    pairs = enumerate(zip(first[:-1], second, strict=False))
    count = next((n for n, (a, b) in pairs if a != b), min(len(first) - 1, len(second)))
    while count > 0 and not str(first[count - 1]).strip():
        count -= 1
    return max(count, 0)


def _with_mark(message: Json, pieces: Sequence[Piece], count: int, mark: Json) -> Json:
    head, tail = _blocks(pieces[:count]), _blocks(pieces[count:])
    return message | {"content": [*head[:-1], head[-1] | mark, *tail]} if head else message


def _blocks(pieces: Sequence[Piece]) -> list[Json]:
    blocks: list[Json] = []
    for is_text, run in groupby(pieces, lambda piece: isinstance(piece, str)):
        if not is_text:
            blocks += run  # type: ignore[arg-type]
        elif (text := "".join(map(str, run))).strip():
            blocks.append({"type": "text", "text": text})
    return blocks
