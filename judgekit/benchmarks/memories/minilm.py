"""The local sentence model, as a memory's embedder."""

import asyncio
from collections.abc import Sequence
from typing import Any

from judgekit.core.types import Usage
from judgekit.models import Runtime
from judgekit.models.sentence_vectors import SentenceVectors


class MiniLM:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        if not runtime.dry_run:
            _model()  # A download that fails should do so before anything is spent.

    async def embed(self, texts: Sequence[Any]) -> tuple[list[list[float]], Usage]:
        if self._runtime.dry_run:
            return [[1.0] for _ in texts], Usage()
        return [await asyncio.to_thread(_embed, text) for text in texts], Usage()


def _embed(text: str) -> list[float]:
    return _model().of(text)


def _model() -> SentenceVectors:
    return SentenceVectors(user="This memory", instead="--memory bm25")
