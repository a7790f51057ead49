"""A DeBERTa-v3 classifier as an int8 ONNX graph, built from its weights.

The graph reads one text at a time: nothing is padded, and no row affects another.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, helper, numpy_helper

from judgekit.judges.local.positions import HEADS, position_inputs

Floats = NDArray[np.float32]

_LAYERS = 12
_WIDTH = 768
_HEAD_WIDTH = _WIDTH // HEADS
_EPSILON = 1e-7
# Without VNNI, x86 adds pairs of 8-bit products in 16 bits, which overflows at full range.
# Seven-bit weights cannot overflow, so every CPU computes the same integers.
_WEIGHT_LIMIT = 63
_ROTATION = reduce(np.kron, [np.array([[1, 1], [1, -1]]) / np.sqrt(2)] * 7).astype(np.float32)
"""An orthogonal Hadamard matrix of order 128."""
_RUNTIME = "com.microsoft"


def build_graph(weight: Callable[[str], Floats]) -> bytes:
    """The serialised graph, from a function that reads each tensor by name."""
    return bytes(_Builder(weight).build().SerializeToString())


class _Builder:
    def __init__(self, weight: Callable[[str], Floats]) -> None:
        self.weight = weight
        self.model = helper.make_model(
            helper.make_graph([], "entailment", [], []),
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)],
            ir_version=8,
        )
        self.graph = self.model.graph
        self.rotation = self.constant(_ROTATION)

    def build(self) -> ModelProto:
        self.graph.input.append(
            helper.make_tensor_value_info("words", TensorProto.FLOAT, ["L", _WIDTH])
        )
        for name in position_inputs(1):
            self.graph.input.append(helper.make_tensor_value_info(name, TensorProto.INT64, None))
        positions = self.weight("deberta.encoder.rel_embeddings.weight")
        positions = positions - positions.mean(axis=1, keepdims=True)
        positions /= np.sqrt(positions.var(axis=1, keepdims=True) + _EPSILON)
        positions *= self.weight("deberta.encoder.LayerNorm.weight")
        positions += self.weight("deberta.encoder.LayerNorm.bias")
        states = self.normalise("words", "deberta.embeddings.LayerNorm")
        for index in range(_LAYERS):
            states = self.layer(states, positions, index)
        pooled = self.gelu(self.exact_linear(states, "pooler.dense"))
        logits = self.exact_linear(pooled, "outputs")
        self.graph.output.append(helper.make_tensor_value_info(logits, TensorProto.FLOAT, None))
        return self.model

    def layer(self, states: str, positions: Floats, index: int) -> str:
        name = f"deberta.encoder.layer.{index}"
        mixed = self.attention(states, positions, f"{name}.attention.self")
        if index == _LAYERS - 1:
            # The classifier reads the first token alone.
            states, mixed = (self.op("Gather", x, np.array([0])) for x in (states, mixed))
        [update] = self.linear(mixed, f"{name}.attention.output.dense")
        states = self.normalise(
            self.op("Add", states, update), f"{name}.attention.output.LayerNorm"
        )
        [inner] = self.linear(states, f"{name}.intermediate.dense")
        [update] = self.linear(self.gelu(inner), f"{name}.output.dense")
        return self.normalise(self.op("Add", states, update), f"{name}.output.LayerNorm")

    def attention(self, states: str, positions: Floats, name: str) -> str:
        """Content attends to content and to position, and position to content."""
        parts = self.linear(states, *(f"{name}.{part}_proj" for part in ("query", "key", "value")))
        by_head = (self.op("Reshape", part, np.array([-1, HEADS, _HEAD_WIDTH])) for part in parts)
        query, key, value = (self.op("Transpose", part, perm=[1, 0, 2]) for part in by_head)
        scale = (3 * _HEAD_WIDTH) ** -0.5

        def times_transposed(left: str, right: str) -> str:
            return self.op("FusedMatMul", left, right, transB=1, alpha=scale, domain=_RUNTIME)

        def relative(content: str, part: str, rows: str) -> str:
            table = positions @ self.weight(f"{name}.{part}_proj.weight").T
            table += self.weight(f"{name}.{part}_proj.bias")
            table = table.reshape(-1, HEADS, _HEAD_WIDTH).transpose(1, 0, 2)
            by_offset = times_transposed(content, self.op("Gather", table, rows, axis=1))
            # Rows that are cut one item short shift by one each, which turns offsets into tokens.
            flat = self.op("Reshape", by_offset, np.array([HEADS, -1]))
            flat = self.op("Slice", flat, "start", np.array([-1]), np.array([1]))
            shifted = self.op("Reshape", flat, "shape")
            return self.op("Slice", shifted, np.array([0]), "length", np.array([2]))

        from_keys = self.op("Transpose", relative(key, "query", "rising"), perm=[0, 2, 1])
        scores = self.op("Add", times_transposed(query, key), relative(query, "key", "falling"))
        mixed = self.op("MatMul", self.op("Softmax", self.op("Add", scores, from_keys)), value)
        return self.op(
            "Reshape", self.op("Transpose", mixed, perm=[1, 0, 2]), np.array([-1, _WIDTH])
        )

    def linear(self, states: str, *names: str) -> list[str]:
        """The int8 product of `states` with each named layer.

        A few activations are hundreds of times the rest and would use up the eight bits. Rotating
        both sides of the product leaves it unchanged but spreads those spikes over many channels,
        and each token then gets a scale of its own.
        """
        blocks = self.op("Reshape", states, np.array([0, -1, len(_ROTATION)]))
        rotated = self.op("Reshape", self.op("MatMul", blocks, self.rotation), np.array([0, -1]))
        peak = self.op("ReduceMax", self.op("Abs", rotated), axes=[1])
        levelled = self.op("Div", rotated, peak)
        outputs = []
        for name in names:
            matrix, bias = self.parameters(name)
            matrix = (matrix.reshape(-1, len(_ROTATION)) @ _ROTATION).reshape(matrix.shape)
            steps = np.abs(matrix).max(axis=1) / _WEIGHT_LIMIT
            integers = np.rint(matrix / steps[:, None]).astype(np.int8).T
            product = self.op("DynamicQuantizeMatMul", levelled, integers, steps, domain=_RUNTIME)
            outputs.append(self.op("Add", self.op("Mul", product, peak), bias))
        return outputs

    def exact_linear(self, states: str, name: str) -> str:
        return self.op("Gemm", states, *self.parameters(name), transB=1)

    def normalise(self, states: str, name: str) -> str:
        return self.op("LayerNormalization", states, *self.parameters(name), epsilon=_EPSILON)

    def gelu(self, states: str) -> str:
        return self.op("Gelu", states, domain=_RUNTIME)

    def parameters(self, name: str) -> tuple[Floats, Floats]:
        return self.weight(f"{name}.weight"), self.weight(f"{name}.bias")

    def op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Add a node, with arrays as its constants, and return the name of its output."""
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        output = f"{kind}_{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def constant(self, array: NDArray[Any]) -> str:
        name = f"constant_{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name
