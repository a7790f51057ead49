"""Fitting what was recalled into the budget, and laying it out for the model."""

from dataclasses import replace
from typing import NamedTuple

from judgekit.benchmarks.memories.backend import Recalled, round_parts
from judgekit.benchmarks.memories.interface import Round
from judgekit.core.types import Image, Json
from judgekit.rubrics.templates import tagged

_BYTES_PER_TOKEN = 4
_TEXT_KEPT = 600


class RecalledContext(NamedTuple):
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

    def to_dict(self) -> Json:
        texts = "\n".join(item for item in self.items if isinstance(item, str))
        return {
            "sent": [item.id for item in self.items if isinstance(item, Round)],
            "recalled_text": texts[:_TEXT_KEPT],
            "cut": self.cut,
            "captioned": self.captioned,
        }


def fit_context(
    recalled: Recalled, *, keep_end: bool, tokens: int | None, images: int, image_tokens: int
) -> RecalledContext:
    """Keep the first items, or with `keep_end` the last, that fit. Their order stays.

    One that is too long by itself is cut short, so that the model is never left with nothing.
    """
    left = float("inf") if tokens is None else tokens
    kept: list[Round | str] = []
    cut = captioned = False
    by_priority = recalled[::-1] if keep_end else recalled
    for item in by_priority:
        over_limit = False
        if isinstance(item, Round) and item.image is not None and images <= 0:
            over_limit = True
            item = replace(item, image=None)
        text, *pictures = _parts(item)
        size = size_in_tokens(str(text)) + len(pictures) * image_tokens
        if size > left:
            cut = True
            if not kept:
                whole = (item.text if isinstance(item, Round) else item).encode(errors="replace")
                kept.append(whole[: int(left * _BYTES_PER_TOKEN)].decode(errors="ignore"))
            elif keep_end and pictures:  # As upstream: older rounds without one may still fit.
                continue
            break
        left -= size
        images -= len(pictures)
        captioned |= over_limit
        kept.append(item)
    return RecalledContext(kept[::-1] if keep_end else kept, cut, captioned)


def size_in_tokens(text: str) -> float:
    return len(text.encode(errors="replace")) / _BYTES_PER_TOKEN


def _parts(item: Round | str) -> tuple[str] | tuple[str, Image]:
    return (item,) if isinstance(item, str) else round_parts(item)
