"""DeBERTa's relative positions. They stand apart from the graph, as onnx is slow to import."""

import numpy as np
from numpy.typing import NDArray

HEADS = 12
_EXACT_DISTANCES = 128
_TRAINED_LENGTH = 512


def position_rows(length: int) -> NDArray[np.int64]:
    """The row of the position table for each offset between two tokens, from the lowest up."""
    offsets = np.arange(1 - length, length)
    distance = np.abs(offsets)
    growth = np.log(np.maximum(distance / _EXACT_DISTANCES, 1))
    growth /= np.log((_TRAINED_LENGTH - 1) / _EXACT_DISTANCES)
    far = _EXACT_DISTANCES + np.ceil(growth * (_EXACT_DISTANCES - 1))
    rows = np.sign(offsets) * np.minimum(distance, far) + 2 * _EXACT_DISTANCES
    return np.asarray(rows, dtype=np.int64)


def position_inputs(length: int) -> dict[str, NDArray[np.int64]]:
    """What the graph needs to know about a text's length."""
    rows = position_rows(length)
    return {
        "rising": rows,
        "falling": rows[::-1].copy(),
        "start": np.array([length - 1]),
        "shape": np.array([HEADS, length, -1]),
        "length": np.array([length]),
    }
