"""The entailment model with judgekit's adapter: what it outputs, and loading it."""

import hashlib
import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from judgekit.models.local_models import ENGLISH_ENTAILMENT

ADAPTER = Path(__file__).with_name("adapter.safetensors")
"""Written by `python -m calibration.train`."""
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

    def __init__(self, folder: Path) -> None:
        from safetensors import safe_open

        from judgekit.models.hub import reading_model

        weights = folder / "model.safetensors"
        with reading_model("The local judge's model", weights):
            tensors: Any = safe_open(weights, "np")
            self._tokenizer = load_tokenizer(folder)
        # Most of the file is this table. It stays on disk, and only the rows in use are read.
        self._embeddings = tensors.get_slice("deberta.embeddings.word_embeddings.weight")
        self._session = _session(tensors)

    def __call__(self, pair: Pair) -> Logits:
        import numpy as np

        from judgekit.judges.local.positions import position_inputs

        tokens = self._tokenizer.encode(*pair).ids
        words = np.concatenate([self._embeddings[token : token + 1] for token in tokens])
        inputs = {"words": words.astype(np.float32), **position_inputs(len(tokens))}
        return dict(zip(OUTPUTS, self._session.run(None, inputs)[0][0].tolist(), strict=True))


def _session(tensors: Any) -> Any:
    """Building the graph takes seconds, so it is kept beside the Hugging Face cache."""
    from huggingface_hub.constants import HF_ASSETS_CACHE

    from judgekit.models.hub import onnx_session
    from judgekit.models.scratch import clear_unfinished_writes, write_whole

    sources = ADAPTER.read_bytes() + Path(__file__).with_name("graph.py").read_bytes()
    name = hashlib.sha256(ENGLISH_ENTAILMENT.revision.encode() + sources).hexdigest()[:16]
    path = Path(HF_ASSETS_CACHE, "judgekit", f"{name}.onnx")
    clear_unfinished_writes(path.parent)
    with suppress(Exception):  # A file that is missing or damaged is built again.
        return onnx_session(path)
    graph = _adapted_graph(tensors)
    with suppress(OSError):  # With a read-only cache, every start builds it.
        write_whole(path, graph)
    return onnx_session(graph)


def _adapted_graph(tensors: Any) -> bytes:
    from safetensors.numpy import load_file
    from threadpoolctl import threadpool_limits

    from judgekit.judges.local.graph import build_graph

    adapter = {name: values.astype("float32") for name, values in load_file(ADAPTER).items()}

    def weight(name: str) -> Any:
        values = adapter[name] if name in adapter else tensors.get_tensor(name).astype("float32")
        if f"{name}.up" in adapter:
            values += adapter[f"{name}.up"] @ adapter[f"{name}.down"]
        return values

    # BLAS rounds differently with each number of threads, and int8 magnifies that into grades.
    with threadpool_limits(1, "blas"):
        return build_graph(weight)


def model_folder() -> Path:
    """The model's folder in the Hugging Face cache, downloaded if need be."""
    return ENGLISH_ENTAILMENT.files(user="The local judge", instead="--judge lexical")[0].parent


_lock = threading.Lock()
_loading: Future[EntailmentModel] | None = None


def shared_model() -> Future[EntailmentModel]:
    """This process's model. Callers share one attempt to load it; a failed one is made again."""
    global _loading
    with _lock:
        if _loading is None or (_loading.done() and _loading.exception()):
            _loading = Future()
            # A running future cannot be cancelled by one of the callers that share it.
            _loading.set_running_or_notify_cancel()
            # A daemon, so that Ctrl-C does not wait for the download to finish.
            threading.Thread(target=_load, args=[_loading], daemon=True).start()
        return _loading


def _load(future: Future[EntailmentModel]) -> None:
    try:
        future.set_result(EntailmentModel(model_folder()))
    except Exception as error:
        future.set_exception(error)
