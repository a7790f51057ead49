"""DeBERTa's relative positions. They stand apart from the graph, as onnx is slow to import."""

import numpy as np
from numpy.typing import NDArray

HEADS = 12
_EXACT_DISTANCES = 128
_TRAINED_LENGTH = 512


def position_inputs(length: int) -> dict[str, NDArray[np.int64]]:
    """Which relative-position embeddings a text uses, and the one for each pair of tokens."""
    offsets = np.subtract.outer(np.arange(length), np.arange(length))
    distance = np.abs(offsets)
    growth = np.log(np.maximum(distance / _EXACT_DISTANCES, 1))
    growth /= np.log((_TRAINED_LENGTH - 1) / _EXACT_DISTANCES)
    far = _EXACT_DISTANCES + np.ceil(growth * (_EXACT_DISTANCES - 1))
    buckets = (np.sign(offsets) * np.minimum(distance, far)).astype(np.int64)
    reach, centre = int(buckets.max()), 2 * _EXACT_DISTANCES
    return {
        "first": np.array([centre - reach]),
        "last": np.array([centre + reach + 1]),
        "by_query": np.tile(buckets + reach, (HEADS, 1, 1)),
        "by_key": np.tile(buckets.T + reach, (HEADS, 1, 1)),
    }
