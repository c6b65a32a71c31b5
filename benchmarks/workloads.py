#!/usr/bin/env python3
"""The speed workloads, as ONNX models with seeded weights and one input case each.

    workloads.py DIR [NAME ...]

writes DIR/NAME/{model.onnx, case.json, input_*.npy}.
Needs numpy and onnx.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

Dims = Sequence[int | str]


class Net:
    """An ONNX graph under construction, with the inputs to run it on."""

    def __init__(self, seed: int = 0, opset: int = 20) -> None:
        self.rng = np.random.default_rng(seed)
        self.opset = opset
        self.feeds: dict[str, np.ndarray] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, value: np.ndarray, dims: Dims | None = None) -> str:
        """Declares an input; a string in `dims` is a dimension known only at run time."""
        self.feeds[name] = value
        dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
        self._inputs.append(helper.make_tensor_value_info(name, dtype, dims or value.shape))
        return name

    def output(self, value: str, name: str = "y", dtype: int = TensorProto.FLOAT) -> Net:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, dtype, None))
        return self

    def normal(self, *shape: int) -> np.ndarray:
        return self.rng.standard_normal(shape).astype(np.float32)

    def constant(self, value: Any, dtype: Any = None) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def weight(self, *shape: int, fan_in: int) -> str:
        return self.constant(self.normal(*shape) / np.sqrt(fan_in), np.float32)

    def ops(self, kind: str, count: int, *inputs: str, **attrs: Any) -> list[str]:
        names = [f"v{len(self._nodes)}_{i}" for i in range(count)]
        self._nodes.append(helper.make_node(kind, inputs, names, **attrs))
        return names

    def op(self, kind: str, *inputs: str, **attrs: Any) -> str:
        return self.ops(kind, 1, *inputs, **attrs)[0]

    def fc(self, x: str, k: int, n: int) -> str:
        product = self.op("MatMul", x, self.weight(k, n, fan_in=k))
        return self.op("Add", product, self.weight(n, fan_in=k))

    def embedding(self, ids: str, rows: int, width: int) -> str:
        return self.op("Gather", self.weight(rows, width, fan_in=1), ids)

    def recurrent(
        self,
        kind: str,
        x: str,
        width: int,
        hidden: int,
        direction: str,
        lengths: str = "",
        **attrs: Any,
    ) -> str:
        """A GRU or LSTM from [time, batch, width] to [time, batch, directions * hidden]."""
        d = 2 if direction == "bidirectional" else 1
        rows = {"GRU": 3, "LSTM": 4}[kind] * hidden
        w = self.weight(d, rows, width, fan_in=width)
        r = self.weight(d, rows, hidden, fan_in=hidden)
        b = self.weight(d, 2 * rows, fan_in=hidden)
        y = self.op(kind, x, w, r, b, lengths, hidden_size=hidden, direction=direction, **attrs)
        y = self.op("Transpose", y, perm=[0, 2, 1, 3])
        return self.op("Reshape", y, self.constant([0, 0, d * hidden], np.int64))

    def layer_norm(self, x: str, width: int) -> str:
        scale, shift = self.weight(width, fan_in=1), self.weight(width, fan_in=1)
        return self.op("LayerNormalization", x, scale, shift, axis=-1)

    def save(self, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        graph = helper.make_graph(
            self._nodes, folder.name, self._inputs, self._outputs, self._constants
        )
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=9
        )
        onnx.save(onnx.shape_inference.infer_shapes(model), folder / "model.onnx")
        for name, value in self.feeds.items():
            np.save(folder / f"input_{name}.npy", value)
        case = {"model": "model.onnx", "inputs": {name: f"input_{name}.npy" for name in self.feeds}}
        (folder / "case.json").write_text(json.dumps(case, indent=1))
        return folder


def gru(
    kind: str, steps: int, batch: int, width: int, hidden: int, direction: str, **attrs: Any
) -> Net:
    n = Net()
    x = n.input("x", n.normal(steps, batch, width), ["time", "batch", width])
    return n.output(n.recurrent(kind, x, width, hidden, direction, **attrs))


def embedding_gru(steps: int, vocabulary: int, width: int, hidden: int) -> Net:
    n = Net()
    ids = n.input("ids", n.rng.integers(0, vocabulary, (steps, 1)), ["time", "batch"])
    return n.output(
        n.recurrent("GRU", n.embedding(ids, vocabulary, width), width, hidden, "reverse")
    )


def tagger(batch: int, shortest: int, longest: int, hidden: int = 128, tags: int = 57) -> Net:
    """Embedding, two bidirectional GRU layers and an FC, over sentences of mixed length."""
    n = Net()
    lengths = n.rng.integers(shortest, longest + 1, batch).astype(np.int32)
    ids = n.input("ids", n.rng.integers(0, 20000, (lengths.max(), batch)), ["time", "batch"])
    lens = n.input("lengths", lengths, ["batch"])
    x = n.embedding(ids, 20000, hidden)
    for width in (hidden, 2 * hidden):
        x = n.recurrent("GRU", x, width, hidden, "bidirectional", lens)
    return n.output(n.fc(x, 2 * hidden, tags))


def mlp(rows: int, widths: Sequence[int], activation: str) -> Net:
    n = Net()
    x = n.input("x", n.normal(rows, widths[0]), ["rows", widths[0]])
    for k, width in zip(widths, widths[1:], strict=False):
        x = n.op(activation, n.fc(x, k, width))
    return n.output(x)


def gated_chain(rows: int, width: int) -> Net:
    n = Net()
    a, b = (n.input(name, n.normal(rows, width), ["rows", width]) for name in "ab")
    gate = n.op("Sigmoid", n.op("Add", a, n.weight(width, fan_in=1)))
    keep = n.op("Sub", n.constant(1, np.float32), gate)
    return n.output(n.op("Add", n.op("Mul", gate, n.op("Tanh", b)), n.op("Mul", keep, a)))


def residual_norm(rows: int, width: int) -> Net:
    n = Net()
    a, b = (n.input(name, n.normal(rows, width), ["rows", width]) for name in "ab")
    return n.output(n.op("Gelu", n.layer_norm(n.op("Add", a, b), width)))


def masked_softmax(heads: int, length: int) -> Net:
    n = Net()
    x, mask = n.input("x", n.normal(heads, length, length)), n.input("mask", n.normal(length))
    return n.output(
        n.op("Softmax", n.op("Add", n.op("Mul", x, n.constant(0.125, np.float32)), mask), axis=-1)
    )


def encoder(length: int, width: int, heads: int) -> Net:
    """Self-attention as exporters write it, with a padding mask, and a residual norm."""
    n = Net()
    x = n.input("x", n.normal(1, length, width), ["batch", "time", width])
    mask = n.input(
        "mask", np.where(np.arange(length) < length - 5, 0, -1e4).astype(np.float32), ["time"]
    )
    split = n.constant([0, 0, heads, width // heads], np.int64)
    q, k, v = (
        n.op("Transpose", n.op("Reshape", n.fc(x, width, width), split), perm=perm)
        for perm in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )
    scores = n.op("Mul", n.op("MatMul", q, k), n.constant((width // heads) ** -0.5, np.float32))
    mixed = n.op("MatMul", n.op("Softmax", n.op("Add", scores, mask), axis=-1), v)
    merged = n.op(
        "Reshape", n.op("Transpose", mixed, perm=[0, 2, 1, 3]), n.constant([0, 0, width], np.int64)
    )
    return n.output(n.layer_norm(n.op("Add", x, n.fc(merged, width, width)), width))


def residual_convs(size: int, channels: int) -> Net:
    n = Net()
    y = x = n.input("x", n.normal(1, channels, size, size), ["batch", channels, "height", "width"])
    for _ in range(4):
        w = n.weight(channels, channels, 3, 3, fan_in=9 * channels)
        y = n.op("Relu", n.op("Conv", y, w, n.weight(channels, fan_in=channels), pads=[1] * 4))
    return n.output(n.op("Add", x, y))


def inverted_residuals(size: int, channels: int) -> Net:
    """MobileNet's block, three times: widen, depthwise 5x5, narrow."""
    n, wide = Net(), 4 * channels
    x = n.input("x", n.normal(1, channels, size, size), ["batch", channels, "height", "width"])
    for _ in range(3):
        y = n.op("HardSwish", n.op("Conv", x, n.weight(wide, channels, 1, 1, fan_in=channels)))
        y = n.op(
            "HardSwish",
            n.op("Conv", y, n.weight(wide, 1, 5, 5, fan_in=25), group=wide, pads=[2] * 4),
        )
        x = n.op("Add", x, n.op("Conv", y, n.weight(channels, wide, 1, 1, fan_in=wide)))
    return n.output(x)


def dilated_convs(length: int, channels: int) -> Net:
    """A vocoder's block: long 1-D convolutions."""
    n = Net()
    x = n.input("x", n.normal(1, channels, length), ["batch", channels, "time"])
    for dilation in (1, 3, 5):
        w = n.weight(channels, channels, 7, fan_in=7 * channels)
        x = n.op(
            "Add",
            x,
            n.op("Conv", n.op("LeakyRelu", x), w, dilations=[dilation], pads=[3 * dilation] * 2),
        )
    return n.output(x)


def spectrogram(samples: int, frame: int) -> Net:
    n = Net()
    x = n.input("x", n.normal(1, samples, 1) / frame**0.5, ["batch", "samples", 1])
    window = n.constant(np.hanning(frame), np.float32)
    return n.output(
        n.op("STFT", x, n.constant(frame // 4, np.int64), window, n.constant(frame, np.int64))
    )


WORKLOADS: dict[str, Callable[[], Net]] = {
    "gru_embed_h512": lambda: embedding_gru(16, 128, 64, 512),
    "gru_bi_h32": lambda: gru("GRU", 96, 1, 32, 32, "bidirectional"),
    "gru_bi_h128": lambda: gru("GRU", 384, 1, 128, 128, "bidirectional"),
    "gru_torch_h256": lambda: gru("GRU", 100, 1, 80, 256, "forward", linear_before_reset=1),
    "gru_tagger_1": lambda: tagger(1, 32, 32),
    "gru_tagger_ragged32": lambda: tagger(32, 4, 64),
    "lstm_h128": lambda: gru("LSTM", 64, 1, 128, 128, "forward"),
    "fc_mish_1x128x128": lambda: mlp(1, [128, 128], "Mish"),
    "fc_mish_37x53x101": lambda: mlp(37, [53, 101], "Mish"),
    "fc_mish_4096x128x128": lambda: mlp(4096, [128, 128], "Mish"),
    "fc_mlp_16": lambda: mlp(16, [256, 256, 128, 64], "Relu"),
    "gemm_ffn_128x768": lambda: mlp(128, [768, 3072, 768], "Gelu"),
    "map_gated_chain": lambda: gated_chain(512, 1024),
    "map_residual_norm": lambda: residual_norm(128, 768),
    "map_masked_softmax": lambda: masked_softmax(12, 128),
    "block_attention_128": lambda: encoder(128, 384, 12),
    "block_attention_1024": lambda: encoder(1024, 384, 6),
    "block_conv3x3_56": lambda: residual_convs(56, 64),
    "block_conv3x3_14": lambda: residual_convs(14, 256),
    "block_mobile_80": lambda: inverted_residuals(80, 24),
    "block_vocoder": lambda: dilated_convs(8000, 64),
    "block_stft_2048": lambda: spectrogram(48000, 2048),
    "block_gemm_1024": lambda: mlp(1024, [4096, 1024], "Relu"),
}


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for workload in sys.argv[2:] or WORKLOADS:
        print(WORKLOADS[workload]().save(Path(sys.argv[1]) / workload))
