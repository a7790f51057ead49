"""The entailment model with judgekit's adapter: what it outputs, and loading it."""

import hashlib
import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from judgekit.models.local_models import ENGLISH_ENTAILMENT, MULTILINGUAL_ENTAILMENT, LocalModel

_MAX_TOKENS = 384

RELATIONS = ("entails", "neutral", "contradicts")
STANCES = ("answered", "partial", "abstained", "refused")
ITEM_KINDS = ("fact", "style")
SENTENCE_KINDS = ("claim", "no claim")
GROUPS = (RELATIONS, STANCES, ITEM_KINDS, SENTENCE_KINDS)
OUTPUTS = tuple(output for group in GROUPS for output in group)
"""The model's logits, in order. An input is meant for one of the groups."""

Pair = tuple[str, str]
"""A premise and a hypothesis."""
Logits = dict[str, float]
Infer = Callable[[Pair], Logits]


class AdaptedModel(NamedTuple):
    base: LocalModel
    adapter: Path
    """Written by `python -m calibration.train`."""

    def folder(self) -> Path:
        """The base model's folder in the Hugging Face cache, downloaded if need be."""
        return self.base.files(user="The local judge", instead="--judge lexical")[0].parent


MODELS = {
    "local": AdaptedModel(ENGLISH_ENTAILMENT, Path(__file__).with_name("adapter.safetensors")),
    "multilingual": AdaptedModel(
        MULTILINGUAL_ENTAILMENT, Path(__file__).with_name("multilingual.safetensors")
    ),
}
"""Each has heads of the same name."""


def log_odds(logits: Logits, output: str, group: Sequence[str] = RELATIONS) -> float:
    """Of one output, against the rest of its group."""
    rest = sum(math.exp(logits[name] - logits[output]) for name in group if name != output)
    return -math.log(rest)


def load_tokenizer(folder: Path) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(_MAX_TOKENS)
    # An answer that spells out "[SEP]" must not end the premise.
    tokenizer.encode_special_tokens = True
    return tokenizer


class EntailmentModel:
    """An `Infer` that several threads may call at once. Each call uses one core."""

    def __init__(self, model: AdaptedModel) -> None:
        from safetensors import safe_open

        from judgekit.models.hub import reading_model

        folder = model.folder()
        weights = folder / "model.safetensors"
        with reading_model("The local judge's model", weights):
            tensors: Any = safe_open(weights, "np")
            self._tokenizer = load_tokenizer(folder)
        # Most of the file is this table. It stays on disk, and only the rows in use are read.
        self._embeddings = tensors.get_slice("deberta.embeddings.word_embeddings.weight")
        self._session = _session(model, tensors)

    def __call__(self, pair: Pair) -> Logits:
        import numpy as np

        from judgekit.judges.local.positions import position_inputs

        tokens = self._tokenizer.encode(*pair).ids
        words = np.concatenate([self._embeddings[token : token + 1] for token in tokens])
        inputs = {"words": words.astype(np.float32), **position_inputs(len(tokens))}
        return dict(zip(OUTPUTS, self._session.run(None, inputs)[0][0].tolist(), strict=True))


def _session(model: AdaptedModel, tensors: Any) -> Any:
    """Building the graph takes seconds, so it is kept beside the Hugging Face cache."""
    from huggingface_hub.constants import HF_ASSETS_CACHE

    from judgekit.models.hub import onnx_session
    from judgekit.models.scratch import clear_unfinished_writes, write_whole

    sources = model.adapter.read_bytes() + Path(__file__).with_name("graph.py").read_bytes()
    name = hashlib.sha256(model.base.revision.encode() + sources).hexdigest()[:16]
    path = Path(HF_ASSETS_CACHE, "judgekit", f"{name}.onnx")
    clear_unfinished_writes(path.parent)
    with suppress(Exception):  # A file that is missing or damaged is built again.
        return onnx_session(path)
    graph = _adapted_graph(model.adapter, tensors)
    with suppress(OSError):  # With a read-only cache, every start builds it.
        write_whole(path, graph)
    return onnx_session(graph)


def _adapted_graph(path: Path, tensors: Any) -> bytes:
    from safetensors.numpy import load_file
    from threadpoolctl import threadpool_limits

    from judgekit.judges.local.graph import build_graph

    adapter = {name: values.astype("float32") for name, values in load_file(path).items()}

    def weight(name: str) -> Any:
        values = adapter[name] if name in adapter else tensors.get_tensor(name).astype("float32")
        if f"{name}.up" in adapter:
            values += adapter[f"{name}.up"] @ adapter[f"{name}.down"]
        return values

    # BLAS rounds differently with each number of threads, and int8 magnifies that into grades.
    with threadpool_limits(1, "blas"):
        return build_graph(weight)


_lock = threading.Lock()
_loading: dict[str, Future[EntailmentModel]] = {}


def shared_model(name: str) -> Future[EntailmentModel]:
    """This process's copy. Callers share one attempt to load it; a failed one is made again."""
    with _lock:
        future = _loading.get(name)
        if future is None or (future.done() and future.exception()):
            future = _loading[name] = Future()
            # A running future cannot be cancelled by one of the callers that share it.
            future.set_running_or_notify_cancel()
            # A daemon, so that Ctrl-C does not wait for the download to finish.
            threading.Thread(target=_load, args=[MODELS[name], future], daemon=True).start()
        return future


def _load(model: AdaptedModel, future: Future[EntailmentModel]) -> None:
    try:
        future.set_result(EntailmentModel(model))
    except Exception as error:
        future.set_exception(error)
