"""Pictures and texts in one space, from SigLIP, run with NumPy alone."""

import asyncio
import io
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judgekit.core.types import Image, Usage, digest
from judgekit.core.types.image import portable
from judgekit.models import Runtime
from judgekit.models.local_models import PICTURE_EMBEDDER

_LAYERS = 12
_HEADS = 12
_SIDE = 224
_PATCH = 16
_TOKENS = 64
_PADDING = 1
_LARGEST_READ = 2048
_running = threading.Lock()  # One input at a time: each product already uses every core.

States = NDArray[np.float32]


class SigLIP:
    """Embeds texts and pictures. A vector takes a good part of a second, so each is cached."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        if not runtime.dry_run:
            _load()  # A download that fails should do so before anything is spent.

    async def embed(self, inputs: Sequence[str | Image]) -> tuple[list[list[float]], Usage]:
        if self._runtime.dry_run:
            return [[1.0] for _ in inputs], Usage()
        return [await self._cached(each) for each in inputs], Usage()

    async def _cached(self, content: str | Image) -> list[float]:
        name = content if isinstance(content, str) else ["picture", content.digest]
        key = digest(PICTURE_EMBEDDER.name, PICTURE_EMBEDDER.revision, name)
        async with self._runtime.cache_entry(key, PICTURE_EMBEDDER.name) as entry:
            stored = entry.stored
            if not (stored and "vector" in stored):
                stored = {"vector": await asyncio.to_thread(_embed, content)}
                entry.store(stored)
            return list(stored["vector"])


def _embed(content: str | Image) -> list[float]:
    with _running:
        network = _load()
        vector = network.text(content) if isinstance(content, str) else network.picture(content)
    return [round(number, 5) for number in vector.tolist()]


class _Network:
    """Two transformers of one shape: one over a text's tokens, and one over a picture's patches."""

    def __init__(self, tokenizer: Any, weights: dict[str, States]) -> None:
        self._tokenizer = tokenizer
        self._weights = weights
        tokenizer.enable_truncation(_TOKENS)
        tokenizer.enable_padding(length=_TOKENS, pad_id=_PADDING)

    def text(self, text: str) -> States:
        tokens = self._weights["text_model.embeddings.token_embedding.weight"]
        states = self._encode("text_model", tokens[self._tokenizer.encode(text).ids])
        return self._linear(
            "text_model.head", self._norm("text_model.final_layer_norm", states[-1])
        )

    def picture(self, image: Image) -> States:
        from PIL import Image as Pillow

        with Pillow.open(io.BytesIO(portable(image, _LARGEST_READ)[1])) as opened:
            square = opened.convert("RGB").resize((_SIDE, _SIDE), Pillow.Resampling.BICUBIC)
        pixels = np.asarray(square, dtype=np.float32) / 127.5 - 1
        across = _SIDE // _PATCH
        patches = pixels.reshape(across, _PATCH, across, _PATCH, 3).transpose(0, 2, 4, 1, 3)
        inputs = self._linear(
            "vision_model.embeddings.patch_embedding", patches.reshape(across**2, -1)
        )
        states = self._norm("vision_model.post_layernorm", self._encode("vision_model", inputs))
        # One learnt query attends to all the patches.
        head = "vision_model.head"
        weights = self._weights
        sources = (weights[f"{head}.probe"][0], states, states)
        matrices = np.split(weights[f"{head}.attention.in_proj_weight"], 3)
        biases = np.split(weights[f"{head}.attention.in_proj_bias"], 3)
        projected = (x @ w.T + b for x, w, b in zip(sources, matrices, biases, strict=True))
        pooled = self._linear(f"{head}.attention.out_proj", _attend(*projected)).ravel()
        return pooled + self._mlp(f"{head}.mlp", self._norm(f"{head}.layernorm", pooled))

    def _encode(self, tower: str, inputs: States) -> States:
        states = inputs + self._weights[f"{tower}.embeddings.position_embedding.weight"]
        for number in range(_LAYERS):
            layer = f"{tower}.encoder.layers.{number}"
            normed = self._norm(f"{layer}.layer_norm1", states)
            projected = (self._linear(f"{layer}.self_attn.{each}_proj", normed) for each in "qkv")
            states += self._linear(f"{layer}.self_attn.out_proj", _attend(*projected))
            states += self._mlp(f"{layer}.mlp", self._norm(f"{layer}.layer_norm2", states))
        return states

    def _mlp(self, name: str, states: States) -> States:
        wide = self._linear(f"{name}.fc1", states)
        gelu = 0.5 * wide * (1 + np.tanh(0.7978845608 * wide * (1 + 0.044715 * wide * wide)))
        return self._linear(f"{name}.fc2", gelu)

    def _linear(self, name: str, states: States) -> States:
        matrix = self._weights[f"{name}.weight"]
        return states @ matrix.reshape(len(matrix), -1).T + self._weights[f"{name}.bias"]

    def _norm(self, name: str, states: States) -> States:
        centred = states - states.mean(axis=-1, keepdims=True)
        scaled: States = centred / np.sqrt(centred.var(axis=-1, keepdims=True) + 1e-6)
        return scaled * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]


def _attend(*projected: States) -> States:
    queries, keys, values = (x.reshape(len(x), _HEADS, -1).transpose(1, 0, 2) for x in projected)
    scores = queries @ keys.transpose(0, 2, 1) / keys.shape[-1] ** 0.5
    shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
    mixed: States = shares / shares.sum(axis=-1, keepdims=True) @ values
    return mixed.transpose(1, 0, 2).reshape(queries.shape[1], -1)


@cache
def _load() -> _Network:
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    from judgekit.models.hub import reading_model

    vocabulary, weights = PICTURE_EMBEDDER.files(user="Searching by pixels", instead="--embedder")
    with reading_model(f"The model {PICTURE_EMBEDDER.name}", vocabulary):
        return _Network(Tokenizer.from_file(str(vocabulary)), load_file(weights))
