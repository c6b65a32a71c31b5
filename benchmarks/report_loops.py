"""The table of ONNX loops, all timed from Python on one thread."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import numpy_helper, parser
from runtimes import Call, race

HEADER = ["Case", "Time, us", "Over ONNX Runtime", "Over our GRU op"]
RANDOM = np.random.default_rng(0)

# As tf2onnx writes a Keras GRU, with the reset gate after the product.
GRU_LOOP = """shape = Shape(x)  steps = Gather(shape, zero)  go = Less(zero, steps)
    count, h, y = Loop(, go, zero, start) <body = b (int64 t, bool c, int64 i, float[] p) => (
        bool d, int64 j, float[] q, float[] o) {
      j = Add(i, one)  d = Less(j, steps)  row = Gather(x, i)
      xw = MatMul(row, w)  hr = MatMul(p, r)
      xz, xr, xh = Split<axis = 1, num_outputs = 3>(xw)
      hz, hs, hh = Split<axis = 1, num_outputs = 3>(hr)
      sz = Add(xz, hz)  z = Sigmoid(sz)  sr = Add(xr, hs)  reset = Sigmoid(sr)
      gated = Mul(reset, hh)  sh = Add(xh, gated)  new = Tanh(sh)
      gap = Sub(p, new)  kept = Mul(z, gap)  q = Add(new, kept)  o = Identity(q) }>"""
GRU_OP = (
    "all = GRU<hidden_size = UNITS, linear_before_reset = 1>(x, wt, rt)  y = Squeeze(all, ones)"
)
# A greedy decoder, which stops at a token or after 100.
DECODER = """first = Gather(x, zero)
    h, last, y = Loop(hundred, yes, first, zeros) <body = b (
        int64 t, bool c, float[] p, int64[] token) => (bool d, float[] q, int64[] next, int64[] o) {
      row = Gather(table, token)  hr = MatMul(p, square)  sum = Add(row, hr)  q = Tanh(sum)
      scores = MatMul(q, w)  next = ArgMax<axis = 1, keepdims = 0>(scores)  o = Identity(next)
      top = ReduceMin<keepdims = 0>(next)  d = Less(top, tokens) }>"""


def normal(*shape: int) -> Any:
    return (RANDOM.standard_normal(shape) / np.sqrt(shape[0])).astype(np.float32)


def models(units: int, batch: int, *graphs: str) -> Iterator[bytes]:
    w, r = normal(units, 3 * units), normal(units, 3 * units)
    weights = {"w": w, "r": r, "wt": w.T[None], "rt": r.T[None], "table": w.T, "zero": 0, "one": 1}
    weights |= {"square": normal(units, units), "start": np.zeros((batch, units), np.float32)}
    weights |= {"zeros": [0], "ones": [1], "hundred": 100, "tokens": 3 * units, "yes": True}
    for nodes in graphs:
        result = "int64" if nodes is DECODER else "float"
        model = parser.parse_model(f"""<ir_version: 9, opset_import: ["": 18]>
            g (float[time, {batch}, {units}] x) => ({result}[] y) {{
            {nodes.replace("UNITS", str(units))} }}""")
        for name, value in weights.items():
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        yield model.SerializeToString()


def row(
    name: str, units: int, batch: int, graphs: list[str], rounds: int, seconds: float
) -> list[str]:
    import cinter
    import onnxruntime as ort

    inputs = {"x": 10 * normal(100, batch, units)}

    def own(data: bytes) -> Call:
        model = cinter.load(data, threads=1)
        return lambda: model.run(inputs)["y"]

    loop, *as_op = models(units, batch, *graphs)
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    peer = ort.InferenceSession(loop, options)
    calls = [own(loop), lambda: peer.run(None, inputs)[0], *map(own, as_op)]
    results: list[Any] = [call() for call in calls]
    for result in results[1:]:
        np.testing.assert_allclose(results[0], result, atol=1e-4)
    us, ratios = race(calls, rounds, seconds)
    return [name, f"{us:,.0f}", *(f"{ratio:.2f}" for ratio in ratios), "-"][: len(HEADER)]


def rows(rounds: int, seconds: float) -> Iterator[list[str]]:
    for units, batch in (32, 1), (128, 1), (400, 1), (128, 16):
        name = f"GRU as a Loop, {units} units, batch {batch}"
        yield row(name, units, batch, [GRU_LOOP, GRU_OP], rounds, seconds)
    for units in 32, 256:
        yield row(f"Greedy decoder, {units} units", units, 1, [DECODER], rounds, seconds)
