"""Turns a BERT sentence encoder's safetensors into one 8-bit ONNX file, with its tokenizer in the file's metadata."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

_FUSED = "com.microsoft"
_LARGEST_WEIGHT = 63
"""Seven bits, since on a processor without VNNI the sum of two 8-bit products can overflow."""


def convert_embedding(files: Mapping[str, Path], target: Path) -> None:
    """The graph takes the token `ids` of one text, and gives the mean of its last layer as `vector`."""
    config = json.loads(files["config.json"].read_bytes())
    with safe_open(files["model.safetensors"], "np") as weights:  # type: ignore[no-untyped-call, unused-ignore]
        graph = _Graph(weights, config["layer_norm_eps"])
        state = graph.embeddings()
        for number in range(config["num_hidden_layers"]):
            state = graph.layer(state, f"encoder.layer.{number}", config["num_attention_heads"])
    graph.nodes.append(helper.make_node("ReduceMean", [state], ["vector"], axes=[0, 1], keepdims=0))
    ids = helper.make_tensor_value_info("ids", TensorProto.INT64, [1, "tokens"])
    vector = helper.make_tensor_value_info("vector", TensorProto.FLOAT, [config["hidden_size"]])
    model = helper.make_model(
        helper.make_graph(graph.nodes, "encoder", [ids], [vector], graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)],
        ir_version=8,
    )
    helper.set_model_props(model, {"tokenizer": json.dumps(json.loads(files["tokenizer.json"].read_bytes()))})
    onnx.save(model, target, format="protobuf")


class _Graph:
    """Each method adds nodes, and returns the name of their output."""

    def __init__(self, weights: Any, epsilon: float) -> None:
        self._weight = weights.get_tensor
        self._epsilon = epsilon
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def embeddings(self) -> str:
        rows, scales = _quantised(self._weight("embeddings.word_embeddings.weight"), 127)
        words = self._node("Cast", self._node("Gather", rows, "ids"), to=TensorProto.FLOAT)
        words = self._node("Mul", words, self._node("Gather", scales[:, None], "ids"))
        places = self._weight("embeddings.position_embeddings.weight")
        places = places + self._weight("embeddings.token_type_embeddings.weight")[0]
        length = self._node("Shape", "ids", start=1)
        places = self._node("Slice", places[None], np.array([0], np.int64), length, np.array([1], np.int64))
        return self._norm(words, places, "embeddings")

    def layer(self, state: str, name: str, heads: int) -> str:
        parts = [self._dense(state, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        attended = self._node("MultiHeadAttention", *parts, domain=_FUSED, num_heads=heads)
        state = self._norm(self._dense(attended, f"{name}.attention.output.dense"), state, f"{name}.attention.output")
        wide = self._node("Gelu", self._dense(state, f"{name}.intermediate.dense"), domain=_FUSED)
        return self._norm(self._dense(wide, f"{name}.output.dense"), state, f"{name}.output")

    def _dense(self, state: str, name: str) -> str:
        rows, scales = _quantised(self._weight(f"{name}.weight"), _LARGEST_WEIGHT)
        bias = self._weight(f"{name}.bias")
        return self._node("DynamicQuantizeMatMul", state, rows.T, scales, "", bias, domain=_FUSED)

    def _norm(self, state: str, skipped: str, name: str) -> str:
        scale, bias = self._weight(f"{name}.LayerNorm.weight"), self._weight(f"{name}.LayerNorm.bias")
        return self._node("SkipLayerNormalization", state, skipped, scale, bias, domain=_FUSED, epsilon=self._epsilon)

    def _node(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [output := f"n{len(self.nodes)}"], **attributes))
        return output

    def _constant(self, values: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(values, name := f"c{len(self.constants)}"))
        return name


def _quantised(matrix: NDArray[np.float32], largest: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Whole numbers, and a scale for each row. It works in place, since the vocabulary's matrix is large."""
    scales = np.maximum(np.maximum(matrix.max(axis=1), -matrix.min(axis=1)), 1e-9) / largest
    matrix /= scales[:, None]
    return np.rint(matrix, out=matrix).astype(np.int8), scales
