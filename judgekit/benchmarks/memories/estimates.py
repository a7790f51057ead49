"""What a dry run assumes that a memory's model writes.

Its words go into later prompts, so an estimate without them would be far too low.
"""

import zlib
from dataclasses import replace

import numpy as np

from judgekit.core.types import Image, Json, Usage
from judgekit.models import Chat, Model
from judgekit.models.pricing import Pricing

_SENTENCE_WORDS = 30
_PROFILE_WORDS = 300
_KEYWORDS = 10
_VECTOR_LENGTH = 16


def assumed_reply(prompt: str, summary_words: int | None) -> Json:
    """One object that answers any step of any memory, with texts of a generous length."""
    mark = zlib.crc32(prompt.encode(errors="replace"))  # Memories drop what they know already.
    sentence = f"{mark} {_words(_SENTENCE_WORDS)}"
    keywords = [f"keyword{number}" for number in range(_KEYWORDS)]
    return {
        "summary": _words(summary_words or _SENTENCE_WORDS),
        "keywords": keywords,
        "tags": keywords,
        "context": sentence,
        "links": [1, 2, 3, 4, 5],
        "search": [sentence],
        "route": "document",
        "importance": 5,
        "continues": True,
        "topics": [{"summary": sentence, "keywords": keywords}],
        "profile": _words(_PROFILE_WORDS),
        "facts": [sentence],
    }


def assumed_vector(content: str | Image) -> list[float]:
    """A vector that is fairly near every other, so that a search finds as much as it may."""
    name = content if isinstance(content, str) else content.digest
    rng = np.random.default_rng(zlib.crc32(name.encode(errors="replace")))
    return list(rng.random(_VECTOR_LENGTH))


def with_longer_reply(estimate: Usage, model: Chat, tokens: int) -> Usage:
    """The estimate, with this many more tokens written by the model."""
    if not isinstance(model, Model):
        return estimate
    longer = replace(estimate, output_tokens=estimate.output_tokens + tokens)
    price = Pricing(model.spec, model.runtime.options).price
    if price is None:
        return longer
    return replace(longer, cost=estimate.known_cost + price.of(0, tokens))


def _words(count: int) -> str:
    return " ".join(["words"] * count)
