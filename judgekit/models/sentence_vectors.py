"""Sentence embeddings from a small English model, on ONNX Runtime."""

import threading
from functools import cache
from typing import Any

import numpy as np

from judgekit.models.local_models import TEXT_EMBEDDER

_MAX_TOKENS = 256  # As sentence-transformers runs it.
_loading = threading.Lock()


class SentenceVectors:
    """Downloads the model when it is made. If that fails, the error names `user` and `instead`."""

    def __init__(self, *, user: str, instead: str) -> None:
        with _loading:
            self._tokenizer, self._session = _load(user, instead)

    def of(self, text: str) -> list[float]:
        # Each text alone: padding costs a CPU more than batching saves, and shifts the last digits.
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {"input_ids": ids, **inputs})[0]
        return list(states[0].mean(axis=0).tolist())


@cache
def _load(user: str, instead: str) -> tuple[Any, Any]:
    from tokenizers import Tokenizer

    from judgekit.models.hub import onnx_session, reading_model

    vocabulary, graph = TEXT_EMBEDDER.files(user=user, instead=instead)
    with reading_model(f"The model {TEXT_EMBEDDER.name}", vocabulary):
        tokenizer = Tokenizer.from_file(str(vocabulary))
        session = onnx_session(graph)
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MAX_TOKENS)
    return tokenizer, session
