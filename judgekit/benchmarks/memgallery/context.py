"""Fitting what was recalled into the prompt."""

from dataclasses import replace
from typing import NamedTuple

from judgekit.benchmarks.memgallery.memories import Recalled, shown
from judgekit.benchmarks.memgallery.memory import Round
from judgekit.rubrics.templates import tagged
from judgekit.types import Image

_BYTES_PER_TOKEN = 4
_TOKENS_PER_IMAGE = 576  # Upstream's figure for models other than Qwen.


class Context(NamedTuple):
    items: list[Round | str]
    cut: bool
    """Whether the budget left anything out."""
    captioned: bool
    """Whether any picture was past the limit, and so went as its caption."""

    @property
    def parts(self) -> list[str | Image]:
        parts: list[str | Image] = []
        for number, item in enumerate(self.items, 1):
            text, *pictures = _parts(item)
            parts += [tagged(text, f"memory_{number}"), *pictures]
        return parts


def fit(recalled: Recalled, *, keep_end: bool, tokens: int | None, images: int) -> Context:
    """Keep the first items, or with `keep_end` the last, that fit. Their order stays.

    One that is too long by itself is cut short, so that the model is never left with nothing.
    """
    room = float("inf") if tokens is None else tokens * _BYTES_PER_TOKEN
    kept: list[Round | str] = []
    cut = captioned = False
    for item in reversed(recalled) if keep_end else recalled:
        over_limit = False
        if isinstance(item, Round) and item.image is not None:
            if over_limit := images <= 0:
                item = replace(item, image=None)
            images -= 1
        text, *pictures = _parts(item)
        encoded = str(text).encode(errors="replace")
        size = len(encoded) + len(pictures) * _TOKENS_PER_IMAGE * _BYTES_PER_TOKEN
        if cut := size > room:
            if not kept:
                whole = item.text if isinstance(item, Round) else item
                kept.append(whole.encode(errors="replace")[: int(room)].decode(errors="ignore"))
            break
        room -= size
        captioned |= over_limit
        kept.append(item)
    return Context(kept[::-1] if keep_end else kept, cut, captioned)


def _parts(item: Round | str) -> tuple[str] | tuple[str, Image]:
    return (item,) if isinstance(item, str) else shown(item)
