"""An encoder as an ONNX graph with 8-bit products, for the CPU."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from gadfly.models.encoders.checkpoint import LINEARS, Affine, Array, Checkpoint, Row

# With larger weights, the sums of an AVX2 processor overflow.
_LARGEST_WEIGHT = 64
# A few of a layer's neurons have weights so large that rounding would lose all others. They stay as they are.
_EXACT_NEURONS = 64


class CompiledEncoder:
    """Each row is run alone on one thread, so that it needs no padding and its neighbours cannot change it."""

    def __init__(self, checkpoint: Checkpoint, adapters: Mapping[str, Array]) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Without this, the import starts reporting to its maker.
        import onnxruntime

        self._checkpoint = checkpoint
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            _Graph(checkpoint, adapters).build(), options, providers=["CPUExecutionProvider"]
        )

    def states(self, rows: Sequence[Row]) -> list[Array]:
        with ThreadPoolExecutor(int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)) as pool:
            return list(pool.map(self._run, rows))

    def _run(self, row: Row) -> Array:
        inputs: dict[str, NDArray[Any]] = {
            "embedded": self._checkpoint.embed(row),
            "own": np.array([row.own]),
        }
        if self._checkpoint.relative:
            apart = self._checkpoint.distances(len(row.ids))
            low, high = apart[0, -1:], apart[-1, :1] + 1
            inputs |= {
                "apart": np.tile(apart - low, (self._checkpoint.heads, 1, 1)),
                "low": low,
                "high": high,
            }
        states: Array = self._session.run(None, inputs)[0]
        return states


class _Graph:
    """The arithmetic of `AdaptedEncoder`, with the adapters folded into the weights."""

    def __init__(self, checkpoint: Checkpoint, adapters: Mapping[str, Array]) -> None:
        self._checkpoint, self._adapters = checkpoint, adapters
        self._model = helper.make_model(
            helper.make_graph([], "encoder", [], []),
            ir_version=10,
            opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)],
        )

    def build(self) -> bytes:
        checkpoint, graph = self._checkpoint, self._model.graph
        states = self._norm("embedded", checkpoint.first_norm)  # (tokens, width)
        for layer in range(checkpoint.depth):
            attended = self._attend(states, layer)
            if layer == checkpoint.depth - 1:
                states, attended = (
                    self._op("Slice", one, np.array([0]), "own") for one in (states, attended)
                )
            states = self._op("Add", states, self._rounded(attended, *self._part(layer, "attended")))
            states = self._norm(states, checkpoint.part(layer, "attention_norm"))
            states = self._norm(self._feed_forward(states, layer), checkpoint.part(layer, "last_norm"))
        graph.input.append(helper.make_tensor_value_info("embedded", TensorProto.FLOAT, None))
        for name in ("own", "apart", "low", "high") if checkpoint.relative else ("own",):
            graph.input.append(helper.make_tensor_value_info(name, TensorProto.INT64, None))
        graph.output.append(helper.make_tensor_value_info(states, TensorProto.FLOAT, None))
        return bytes(self._model.SerializeToString())

    def _attend(self, states: str, layer: int) -> str:
        checkpoint, op = self._checkpoint, self._op
        weights, biases = zip(*(self._part(layer, name) for name in LINEARS[:3]), strict=True)
        joined = self._rounded(states, np.concatenate(weights), np.concatenate(biases))
        joined = op(
            "Transpose", op("Reshape", joined, np.array([0, 3, checkpoint.heads, -1])), perm=[1, 2, 0, 3]
        )
        query, key, value = (
            op("Gather", joined, np.array(i)) for i in range(3)
        )  # (heads, tokens, head width)
        scores = op("MatMul", query, op("Transpose", key, perm=[0, 2, 1]))
        if checkpoint.relative:
            queries, keys = (
                op("Slice", checkpoint.by_distance(layer, name), "low", "high", np.array([2]))
                for name in LINEARS[:2]
            )
            to_place = op("GatherElements", op("MatMul", query, keys), "apart", axis=2)
            by_key = op("Transpose", op("MatMul", key, queries), perm=[0, 2, 1])
            scores = op("Sum", scores, to_place, op("GatherElements", by_key, "apart", axis=1))
        scale = (checkpoint.width / checkpoint.heads * (3 if checkpoint.relative else 1)) ** -0.5
        shares = op("Softmax", op("Mul", scores, np.array(scale, np.float32)))
        return op("Reshape", op("Transpose", op("MatMul", shares, value), perm=[1, 0, 2]), np.array([0, -1]))

    def _feed_forward(self, states: str, layer: int) -> str:
        op, (widen, wide_bias), (narrow, bias) = (
            self._op,
            self._part(layer, "widen"),
            self._part(layer, "narrow"),
        )
        exact, others = (
            np.sort(part) for part in np.split(np.argsort(-abs(narrow).max(0)), [_EXACT_NEURONS])
        )
        few = op("Gelu", op("Gemm", states, widen[exact].T, wide_bias[exact]))
        many = op("Gelu", self._rounded(states, widen[others], wide_bias[others]))
        return op(
            "Add",
            op("Gemm", few, narrow[:, exact].T, states),
            self._rounded(many, narrow.take(others, 1), bias),
        )

    def _rounded(self, inputs: str, weight: Array, bias: Array) -> str:
        """A linear map in 8 bits. Each token has its own scale, and so has each output."""
        op, scales = self._op, abs(weight).max(1).clip(1e-12) / _LARGEST_WEIGHT
        sizes = op("ReduceMax", op("Abs", inputs), np.array([1]))
        rounded = np.rint(weight / scales[:, None]).astype(np.int8).T
        product = op(
            "DynamicQuantizeMatMul", op("Div", inputs, sizes), rounded, scales, domain="com.microsoft"
        )
        return op("Add", op("Mul", product, sizes), bias)

    def _part(self, layer: int, name: str) -> Affine:
        weight, bias = self._checkpoint.part(layer, name)
        if f"up.{(index := layer * len(LINEARS) + LINEARS.index(name))}" in self._adapters:
            weight = weight + self._adapters[f"up.{index}"] @ self._adapters[f"down.{index}"]
        return weight, bias

    def _norm(self, states: str, affine: Sequence[Array]) -> str:
        return self._op("LayerNormalization", states, *affine, epsilon=self._checkpoint.epsilon)

    def _op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Add a node, and return its output's name. An array among the inputs becomes a constant."""
        graph, names = self._model.graph, []
        for one in inputs:
            if not isinstance(one, str):
                graph.initializer.append(numpy_helper.from_array(one, f"constant{len(graph.initializer)}"))
            names.append(one if isinstance(one, str) else graph.initializer[-1].name)
        graph.node.append(helper.make_node(kind, names, [output := f"node{len(graph.node)}"], **attributes))
        return output
