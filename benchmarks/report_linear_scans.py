"""minGRU and Mamba's selective scan, as one ONNX Scan for cinter and ONNX Runtime, and in PyTorch.

Each is timed as the recurrence alone, and as a layer with the products that feed it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from onnx import numpy_helper, parser
from report_zoo import THREADS, pair
from runtimes import Call, race

HEADER = ["Case", "Time, us", "Over ONNX Runtime", "Over PyTorch", "Over torch.compile"]
RANDOM = np.random.default_rng(0)
STATES = 16

MIN_GRU = """last, y = Scan<num_scan_inputs = 2, body = step (float[] h, float[] k, float[] v) => (
        float[] next, float[] out) {
      z = Sigmoid(k)  gap = Sub(v, h)  move = Mul(z, gap)  next = Add(h, move)
      out = Identity(next) }>(start, gate, value)"""
MIN_GRU_PRODUCTS = "gate = MatMul(x, w_gate)  value = MatMul(x, w_value)"
SELECTIVE = """last, y = Scan<num_scan_inputs = 4, body = step (
        float[] h, float[] u, float[] dt, float[] bt, float[] ct) => (float[] next, float[] out) {
      dt3 = Unsqueeze(dt, two)  rate = Mul(dt3, a)  decay = Exp(rate)  kept = Mul(decay, h)
      push = Mul(dt, u)  push3 = Unsqueeze(push, two)  b3 = Unsqueeze(bt, one)
      added = Mul(push3, b3)  next = Add(kept, added)
      c3 = Unsqueeze(ct, two)  read = MatMul(next, c3)  out = Squeeze(read, two)
    }>(start, x, delta, b, c)"""
SELECTIVE_PRODUCTS = """low = MatMul(x, w_down)  raw = MatMul(low, w_up)  delta = Softplus(raw)
    b = MatMul(x, w_b)  c = MatMul(x, w_c)"""


def normal(*shape: int) -> Any:
    return RANDOM.standard_normal(shape).astype(np.float32)


def weight(rows: int, columns: int) -> Any:
    return normal(rows, columns) / rows**0.5


@dataclass
class Recurrence:
    nodes: str
    inputs: dict[str, Any]
    weights: dict[str, Any]
    # For PyTorch: from all tensors to those that it steps through, and one step.
    prepare: Callable[[dict[str, Any]], tuple[Any, ...]]
    step: Callable[[dict[str, Any], Any, tuple[Any, ...]], tuple[Any, Any]]

    def onnx(self) -> bytes:
        declared = (f"float[time, {x.shape[1]}, {x.shape[2]}] {n}" for n, x in self.inputs.items())
        model = parser.parse_model(f"""<ir_version: 9, opset_import: ["": 18]>
            g ({", ".join(declared)}) => (float[] y) {{ {self.nodes} }}""")
        for name, value in self.weights.items():
            model.graph.initializer.append(numpy_helper.from_array(value, name))
        return bytes(model.SerializeToString())


def min_gru(steps: int, batch: int, units: int, is_layer: bool) -> Recurrence:
    def step(_: Any, h: Any, row: tuple[Any, ...]) -> tuple[Any, Any]:
        h = h.lerp(row[1], row[0])
        return h, h

    x, weights = normal(steps, batch, units), {"start": np.zeros((batch, units), np.float32)}
    if not is_layer:
        inputs = {"gate": x, "value": normal(*x.shape)}
        return Recurrence(
            MIN_GRU, inputs, weights, lambda t: (t["gate"].sigmoid(), t["value"]), step
        )
    return Recurrence(
        f"{MIN_GRU_PRODUCTS} {MIN_GRU}",
        {"x": x},
        weights | {"w_gate": weight(units, units), "w_value": weight(units, units)},
        lambda t: ((t["x"] @ t["w_gate"]).sigmoid(), t["x"] @ t["w_value"]),
        step,
    )


def selective(steps: int, batch: int, units: int, is_layer: bool) -> Recurrence:
    from torch.nn.functional import softplus

    def step(t: dict[str, Any], h: Any, row: tuple[Any, ...]) -> tuple[Any, Any]:
        u, dt, b, c = row
        h = ((dt * u)[..., None] * b[:, None]).addcmul((dt[..., None] * t["a"]).exp(), h)
        return h, (h @ c[..., None])[..., 0]

    x, rank = normal(steps, batch, units), units // 32
    weights = {"start": np.zeros((batch, units, STATES), np.float32)}
    weights |= {"a": -np.exp(normal(units, STATES) / 2), "one": np.array([1]), "two": np.array([2])}
    if not is_layer:
        inputs = {"x": x, "delta": np.log1p(np.exp(normal(*x.shape)))}
        inputs |= {name: normal(steps, batch, STATES) for name in "bc"}
        return Recurrence(SELECTIVE, inputs, weights, lambda t: tuple(t[n] for n in inputs), step)

    def prepare(t: dict[str, Any]) -> tuple[Any, ...]:
        u = t["x"]
        return u, softplus(u @ t["w_down"] @ t["w_up"]), u @ t["w_b"], u @ t["w_c"]

    weights |= {"w_down": weight(units, rank), "w_up": weight(rank, units)}
    weights |= {"w_b": weight(units, STATES), "w_c": weight(units, STATES)}
    return Recurrence(f"{SELECTIVE_PRODUCTS} {SELECTIVE}", {"x": x}, weights, prepare, step)


def torch_calls(case: Recurrence) -> list[Call]:
    """Eager, and then compiled: a loop of compiled steps, and PyTorch's own scan."""
    import torch
    from torch._higher_order_ops.scan import scan

    tensors = {name: torch.from_numpy(x) for name, x in (case.inputs | case.weights).items()}
    step = partial(case.step, tensors)

    def loop(step: Any) -> Any:
        h, outputs = tensors["start"], []
        for row in zip(*(x.unbind() for x in case.prepare(tensors)), strict=True):
            h, y = step(h, row)
            outputs.append(y)
        return torch.stack(outputs)

    def unaliased(h: Any, row: tuple[Any, ...]) -> tuple[Any, Any]:
        h, y = step(h, row)
        return h, y.clone()

    torch.compiler.reset()
    whole = torch.compile(
        lambda: scan(unaliased, tensors["start"], case.prepare(tensors))[1], fullgraph=True
    )
    return [partial(loop, step), partial(loop, torch.compile(step)), whole]


def race_on(case: Recurrence, threads: int, rounds: int, seconds: float) -> list[float]:
    import cinter
    import onnxruntime as ort
    import torch

    model = cinter.load(case.onnx(), threads=threads)
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = ort.InferenceSession(case.onnx(), options)
    torch.set_num_threads(threads)
    with torch.no_grad():
        calls: list[Call] = [
            lambda: model.run(case.inputs)["y"],
            lambda: session.run(None, case.inputs)[0],
            *torch_calls(case),
        ]
        own, *peers = (np.asarray(call()) for call in calls)
        for result in peers:
            np.testing.assert_allclose(own, result, rtol=1e-3, atol=1e-3)
        us, (runtime, eager, *compiled) = race(calls, rounds, seconds)
    return [us, runtime, eager, min(compiled)]


def rows(rounds: int, seconds: float) -> Iterator[list[str]]:
    for name, make in ("minGRU", min_gru), ("Selective scan", selective):
        for sizes in (1024, 1, 512), (256, 8, 1024):
            for is_layer in False, True:
                case = make(*sizes, is_layer)
                figures = [race_on(case, threads, rounds, seconds) for threads in THREADS]
                times, *ratios = zip(*figures, strict=True)
                label = f"{name}{' layer' if is_layer else ''}, {' x '.join(map(str, sizes))}"
                yield [label, pair(times, ",.0f"), *(pair(each, ".1f") for each in ratios)]
