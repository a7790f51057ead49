"""Embeddings of texts and pictures, and the search for the nearest."""

import io
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from judgekit.benchmarks.memories.estimates import assumed_vector
from judgekit.core.types import Image, Usage
from judgekit.models import CallFailed, Runtime, gather_all

Vectors = NDArray[np.float64]
Content = tuple[str, Image | None]
_BATCH = 32
# Between a text and a picture, cosines spread far less than between two of a kind.
_ACROSS_KINDS = 2


class Embedder(Protocol):
    async def embed(self, inputs: Sequence[str | Image]) -> tuple[list[list[float]], Usage]: ...


class Embeddings:
    """Unit vectors from one embedder, for one scenario. Each input is embedded once."""

    def __init__(self, embedder: Embedder, runtime: Runtime) -> None:
        self._embedder = embedder
        self._dry_run = runtime.dry_run
        self._known: dict[str | Image, Vectors] = {}
        self._length = 0
        self.usage = Usage()

    async def of(self, inputs: Iterable[str | Image]) -> Vectors:
        """A row for each input."""
        inputs = list(inputs)
        new = [each for each in dict.fromkeys(inputs) if each not in self._known]
        texts: list[str | Image] = [each for each in new if isinstance(each, str)]
        batches = [texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH)]
        # Several providers take one picture at a time, and never with a text.
        batches += [[each] for each in new if isinstance(each, Image)]
        await gather_all(map(self._embed, batches))
        return np.array([self._known[each] for each in inputs]).reshape(len(inputs), self._length)

    async def one(self, content: str | Image) -> Vectors:
        return (await self.of([content])).ravel()

    async def reads_pictures(self) -> bool:
        """Whether the embedder sees. A text model takes a data URL too, and embeds its letters.

        To that model, two files of one type look alike. To one that sees, two of one colour do.
        """
        swatches = _swatch("red", "PNG"), _swatch("red", "JPEG"), _swatch("blue", "PNG")
        red, red_again, blue = await self.of(swatches)
        return self._dry_run or bool(red @ red_again > red @ blue)

    async def _embed(self, batch: list[str | Image]) -> None:
        sent = [encodable(each) if isinstance(each, str) else each for each in batch]
        try:
            vectors, usage = await self._embedder.embed(sent)
        except CallFailed as failure:
            self.usage += failure.usage
            raise CallFailed(f"embedding: {failure}") from failure
        self.usage += usage
        for content, vector in zip(batch, vectors, strict=True):
            if self._dry_run:
                vector = vector if len(vector) > 1 else assumed_vector(content)
            elif not (np.isfinite(vector).all() and np.any(vector)):
                raise CallFailed("embedding: a vector is empty, all zeros or not finite")
            self._length = self._length or len(vector)
            # A dry run has placeholders beside cached vectors.
            if len(vector) != self._length and not self._dry_run:
                raise CallFailed("embedding: the vectors differ in length")
            self._known[content] = _unit(np.resize(np.array(vector, dtype=float), self._length))


async def fused(
    words: Embeddings, joint: Embeddings, contents: Sequence[Content], *, query: bool = False
) -> Vectors:
    """One vector for each text with its picture. Their products measure how alike they are.

    With one model for both, it is the direction of their sum. With two, it holds both vectors end
    to end, so a product is the texts' cosine plus the pictures'. A query with no picture then
    searches the pictures with its text.
    """
    texts = await words.of(text for text, _ in contents)
    shown = [place for place, (_, image) in enumerate(contents) if image]
    if not shown and words is joint:
        return texts
    if not shown and query:
        return np.hstack([texts, _ACROSS_KINDS * await joint.of(text for text, _ in contents)])
    found = await joint.of(image for _, image in contents if image)
    pictures = np.zeros((len(contents), found.shape[1]))
    pictures[shown] = found
    return _unit(texts + pictures) if words is joint else np.hstack([texts, pictures])


def best(scores: Vectors, k: int, least: float = -np.inf) -> list[int]:
    """The places of the k highest scores that reach `least`. A tie goes to the earlier.

    >>> best(np.array([0.2, 0.9, 0.2, 0.05]), 9, least=0.1)
    [1, 0, 2]
    """
    order = np.argsort(-scores, kind="stable")[:k]
    return [int(place) for place in order if scores[place] >= least]


def encodable(text: str) -> str:
    """Replaces half of a surrogate pair, which JSON can hold and SQLite and tokenizers refuse."""
    return text.encode(errors="replace").decode()


def _unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths, lengths, 1)


def _swatch(colour: str, kind: str) -> Image:
    from PIL import Image as Pillow

    Pillow.new("RGB", (64, 64), colour).save(file := io.BytesIO(), kind)
    return Image(file.getvalue())
