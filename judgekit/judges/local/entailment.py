"""The entailment model: does one text imply another, contradict it, or neither?"""

import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
_REVISION = "6f5cf0a2b59cabb106aca4c287eed12e357e90eb"
_MAX_TOKENS = 256
SURE = 0.9
"""The chance above which the model is taken at its word."""


class Inference(NamedTuple):
    """The model's three logits."""

    entails: float
    neutral: float
    contradicts: float

    @property
    def entailment(self) -> float:
        return math.exp(self.entails) / sum(map(math.exp, self))

    @property
    def contradiction(self) -> float:
        return math.exp(self.contradicts) / sum(map(math.exp, self))


Infer = Callable[[str, str], Inference]
"""Takes a premise and a hypothesis."""


class EntailmentModel:
    """An `Infer` that several threads may call at once. Each call uses one core."""

    def __init__(self, folder: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from safetensors import safe_open
        from threadpoolctl import threadpool_limits
        from tokenizers import Tokenizer

        from judgekit.judges.local.graph import build_graph
        from judgekit.models.hub import reading_model

        onnxruntime.disable_telemetry_events()
        weights = folder / "model.safetensors"
        with reading_model("The local judge's model", weights):
            tensors: Any = safe_open(weights, "np")
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        # An answer that spells out "[SEP]" must not end the premise.
        self._tokenizer.encode_special_tokens = True
        # Most of the file is this table. It stays on disk, and only the rows in use are read.
        self._embeddings = tensors.get_slice("deberta.embeddings.word_embeddings.weight")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False
        options.log_severity_level = 3
        # BLAS rounds differently with each number of threads, and int8 magnifies that into grades.
        with threadpool_limits(1, "blas"):
            graph = build_graph(lambda name: tensors.get_tensor(name).astype("float32"))
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def __call__(self, premise: str, hypothesis: str) -> Inference:
        import numpy as np

        from judgekit.judges.local.graph import position_inputs

        tokens = self._tokenizer.encode(premise, hypothesis).ids
        words = np.concatenate([self._embeddings[token : token + 1] for token in tokens])
        inputs = {"words": words.astype(np.float32), **position_inputs(len(tokens))}
        return Inference(*self._session.run(None, inputs)[0][0].tolist())


def model_folder(*more_files: str) -> Path:
    """The model's folder in the Hugging Face cache, downloaded if need be."""
    from judgekit.models.hub import hub_files

    files = ["tokenizer.json", "model.safetensors", *more_files]
    paths = hub_files(
        MODEL, _REVISION, files, user="The local judge", megabytes=380, instead="--judge lexical"
    )
    return paths[0].parent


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
