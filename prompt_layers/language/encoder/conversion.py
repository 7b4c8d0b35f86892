"""Turning the published weights of the encoder, a BERT, into an 8-bit ONNX graph and a table of word vectors."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from prompt_layers.language.encoder.model import WIDTH

LAYERS = 12
HEADS = 12
OUTPUT_LAYERS = (2, 4, 6, 8, 10, 12)
"""The last layer holds the meaning. Person, tense and mood are clearer in the earlier ones."""

_WORDS = "embeddings.word_embeddings.weight"
_ROWS_AT_ONCE = 10_000
# Seven bits, since eight overflow in the integer products of x86 processors without VNNI.
_WEIGHT_RANGE = 63


def convert(weights: Path, folder: Path) -> None:
    """Writes graph.onnx, words.npy and scales.npy. The words stay outside the graph, so processes can share them."""
    with safe_open(weights, framework="numpy") as file:
        onnx.save(_Graph(file).model(), folder / "graph.onnx")
        count = file.get_slice(_WORDS).get_shape()[0]
    table = np.lib.format.open_memmap(folder / "words.npy", "w+", np.int8, (count, WIDTH))
    scales = np.empty(count, np.float32)
    for start in range(0, count, _ROWS_AT_ONCE):
        rows = slice(start, min(start + _ROWS_AT_ONCE, count))
        # Opened for each piece, or all 384 MB would stay in memory.
        with safe_open(weights, framework="numpy") as file:
            table[rows], scales[rows] = _quantised(file.get_slice(_WORDS)[rows], 127)
    table.flush()
    np.save(folder / "scales.npy", scales)


def _quantised(rows: NDArray[np.float32], largest: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    scales = np.maximum(np.abs(rows).max(axis=1), 1e-8) / largest
    return np.round(rows / scales[:, None]).astype(np.int8), scales.astype(np.float32)


class _Graph:
    """Takes the word vectors of one text, and gives the states of its tokens after each of `OUTPUT_LAYERS`."""

    def __init__(self, weights: Any) -> None:
        self._weights = weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def model(self) -> onnx.ModelProto:
        places = self._weights.get_tensor("embeddings.position_embeddings.weight")
        places += self._weights.get_tensor("embeddings.token_type_embeddings.weight")[0]
        states = self._node("Add", "words", self._node("Gather", self._constant(places), "positions"))
        states = self._normalised(states, "embeddings")
        kept = []
        for number in range(LAYERS):
            states = self._layer(states, f"encoder.layer.{number}")
            if number + 1 in OUTPUT_LAYERS:
                kept.append(states)
        self._nodes.append(helper.make_node("Concat", kept, ["states"], axis=1))
        inputs = [
            helper.make_tensor_value_info("words", TensorProto.FLOAT, ["tokens", WIDTH]),
            helper.make_tensor_value_info("positions", TensorProto.INT64, ["tokens"]),
        ]
        output = helper.make_tensor_value_info("states", TensorProto.FLOAT, ["tokens", WIDTH * len(kept)])
        graph = helper.make_graph(self._nodes, "encoder", inputs, [output], self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=8)

    def _layer(self, states: str, name: str) -> str:
        attended = self._linear(self._attention(states, f"{name}.attention.self"), f"{name}.attention.output.dense")
        states = self._normalised(self._node("Add", states, attended), f"{name}.attention.output")
        wide = self._node("Gelu", self._linear(states, f"{name}.intermediate.dense"), domain="com.microsoft")
        narrow = self._linear(wide, f"{name}.output.dense")
        return self._normalised(self._node("Add", states, narrow), f"{name}.output")

    def _attention(self, states: str, name: str) -> str:
        by_head = self._constant(np.array([-1, HEADS, WIDTH // HEADS]))

        def heads(part: str, order: list[int]) -> str:
            split = self._node("Reshape", self._linear(states, f"{name}.{part}"), by_head)
            return self._node("Transpose", split, perm=order)

        scores = self._node("MatMul", heads("query", [1, 0, 2]), heads("key", [1, 2, 0]))
        scaled = self._node("Mul", scores, self._constant(np.array((WIDTH // HEADS) ** -0.5, np.float32)))
        mixed = self._node("MatMul", self._node("Softmax", scaled, axis=-1), heads("value", [1, 0, 2]))
        joined = self._node("Transpose", mixed, perm=[1, 0, 2])
        return self._node("Reshape", joined, self._constant(np.array([-1, WIDTH])))

    def _linear(self, states: str, name: str) -> str:
        weights, scales = _quantised(self._weights.get_tensor(f"{name}.weight"), _WEIGHT_RANGE)
        inputs = (states, self._constant(weights.T), self._constant(scales), "", self._stored(f"{name}.bias"))
        return self._node("DynamicQuantizeMatMul", *inputs, domain="com.microsoft")

    def _normalised(self, states: str, name: str) -> str:
        scale = self._stored(f"{name}.LayerNorm.weight")
        bias = self._stored(f"{name}.LayerNorm.bias")
        return self._node("LayerNormalization", states, scale, bias, epsilon=1e-12)

    def _stored(self, name: str) -> str:
        return self._constant(self._weights.get_tensor(name))

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(value, name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"node{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name
