"""Sentence embeddings from all-MiniLM-L6-v2, on ONNX Runtime."""

import asyncio
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from judgekit.core.types import Usage
from judgekit.models import Runtime
from judgekit.models.local_models import TEXT_EMBEDDER

_MAX_TOKENS = 256  # As sentence-transformers runs it.
_loading = threading.Lock()


class MiniLM:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        if not runtime.dry_run:
            _load()  # A download that fails should do so before anything is spent.

    async def embed(self, texts: Sequence[Any]) -> tuple[list[list[float]], Usage]:
        if self._runtime.dry_run:
            return [[1.0] for _ in texts], Usage()
        # Each text alone: padding costs a CPU more than batching saves, and shifts the last digits.
        return [await asyncio.to_thread(_embed, text) for text in texts], Usage()


def _embed(text: str) -> list[float]:
    with _loading:
        tokenizer, session = _load()
    ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
    inputs = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    states = session.run(None, {"input_ids": ids, **inputs})[0]
    return list(states[0].mean(axis=0).tolist())


@cache
def _load() -> tuple[Any, Any]:
    from tokenizers import Tokenizer

    from judgekit.models.hub import onnx_session, reading_model

    vocabulary, graph = TEXT_EMBEDDER.files(user="This memory", instead="--memory bm25")
    with reading_model(f"The model {TEXT_EMBEDDER.name}", vocabulary):
        tokenizer = Tokenizer.from_file(str(vocabulary))
        session = onnx_session(graph)
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MAX_TOKENS)
    return tokenizer, session
