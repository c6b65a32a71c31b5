"""Cells that users write, and training, beside the built-in GRU and PyTorch. All from Python."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from report_zoo import THREADS, pair
from runtimes import Call, race

CELLS = ["Units, sequences", "Built-in, us", "The Python cell's time over that"]
TRAINING = ["Layer", "Time, us", "Over PyTorch"]
RANDOM = np.random.default_rng(0)


def normal(*shape: int) -> Any:
    return RANDOM.standard_normal(shape).astype(np.float32)


def sequences(count: int, width: int) -> list[Any]:
    """Of 20 to 100 rows, or one of 100."""
    return [normal(n, width) for n in (RANDOM.integers(20, 101, count) if count > 1 else [100])]


def gru_cell(b: Any, x: Any, w: Any, u: Any, bias: Any) -> Any:
    """Paddle's GRU, whose reset gate comes before the product."""
    units = u.shape[0]
    gates, candidate = b.split(u, [2 * units, units], 1)

    def step(rows: list[Any], states: list[Any]) -> tuple[list[Any], list[Any]]:
        (h,) = states
        xz, xr, xc = b.split(rows[0] @ w + bias, [3], 1)
        hz, hr = b.split(h @ gates, [2], 1)
        z, r = b.sigmoid(xz + hz), b.sigmoid(xr + hr)
        h = (1 - z) * h + z * b.tanh(xc + (r * h) @ candidate)
        return [h], [h]

    return b.scan([x], [b.fill_constant([1, units], 0, "float32")], step)[1][0]


def built_in_gru(b: Any, x: Any, w: Any, u: Any, bias: Any) -> Any:
    units = u.shape[0]
    blocks = [b.reshape(block, [-1]) for block in b.split(u, [2 * units, units], 1)]
    return b.fusion_gru(x, w, b.reshape(b.concat(blocks), u.shape), bias)


def cell_row(units: int, count: int, rounds: int, seconds: float) -> list[str]:
    import cinter

    weights = [normal(*shape, 3 * units) / units**0.5 for shape in ([units], [units], [])]
    inputs = {"x": sequences(count, units)}

    def compiled(layer: Any, threads: int) -> Call:
        b = cinter.NetBuilder()
        x = b.create_input("float32", ["rows", units], "x")
        model = b.build({"y": layer(b, x, *map(b.constant, weights))}).compile(threads=threads)
        return lambda: model.run(inputs)["y"]

    figures = []
    for threads in THREADS:
        calls = [compiled(layer, threads) for layer in (built_in_gru, gru_cell)]
        results: list[Any] = [call() for call in calls]
        np.testing.assert_allclose(np.vstack(results[0]), np.vstack(results[1]), atol=1e-5)
        figures.append(race(calls, rounds, seconds))
    times, ratios = zip(*figures, strict=True)
    return [f"{units}, {count}", pair(times, ",.0f"), pair((r[0] for r in ratios), ".2f")]


def cell_rows(rounds: int, seconds: float) -> Iterator[list[str]]:
    for units in 32, 128, 512:
        for count in 1, 32:
            yield cell_row(units, count, rounds, seconds)


def torch_gru_cell(b: Any, x: Any, weights: list[Any]) -> Any:
    w, u, input_bias, recurrent_bias = weights

    def step(rows: list[Any], states: list[Any]) -> tuple[list[Any], list[Any]]:
        (h,) = states
        xr, xz, xn = b.split(b.matmul(rows[0], w, trans_y=True) + input_bias, [3], 1)
        hr, hz, hn = b.split(b.matmul(h, u, trans_y=True) + recurrent_bias, [3], 1)
        z, n = b.sigmoid(xz + hz), b.tanh(xn + b.sigmoid(xr + hr) * hn)
        h = n + z * (h - n)
        return [h], [h]

    return b.scan([x], [b.fill_constant([1, u.shape[1]], 0, "float32")], step)[1][0]


def training_row(
    mode: str, both_ways: bool, is_cell: bool, rounds: int, seconds: float
) -> list[str]:
    """The sum of the squared outputs, and its gradients for the input and all weights."""
    import cinter
    import torch
    from torch.nn.utils import rnn

    units, rows = 128, sequences(32, 128)
    layer = getattr(torch.nn, mode)(units, units, bidirectional=both_ways)
    # In the order of `NetBuilder.rnn`.
    named = sorted(layer.named_parameters(), key=lambda each: "bias" in each[0])
    padded = rnn.pad_sequence([torch.from_numpy(each) for each in rows])
    lengths = torch.tensor([len(each) for each in rows])
    packed = rnn.pack_padded_sequence(padded, lengths, enforce_sorted=False)
    packed.data.requires_grad_()

    def peer() -> Any:
        loss = layer(packed)[0].data.square().sum()
        return torch.autograd.grad(loss, [*(weight for _, weight in named), packed.data])

    b = cinter.NetBuilder()
    inputs = {name: weight.detach().numpy() for name, weight in named}
    weights = [b.create_input("float32", array.shape, name) for name, array in inputs.items()]
    if is_cell:
        inputs["x"] = rows
        x = b.create_input("float32", ["rows", units], "x")
        y = torch_gru_cell(b, x, weights)
    else:
        inputs |= {"x": padded.numpy(), "lengths": lengths.numpy()}
        x = b.create_input("float32", ["steps", "batch", units], "x")
        counts = b.create_input("int64", ["batch"], "lengths")
        y = b.rnn(x, mode, weights, sequence_length=counts, is_bidirec=both_ways)[0]
    loss = b.reduce_sum(y * y)
    outputs = {f"d{n}": each for n, each in enumerate(b.gradients([loss], [*weights, x]))}
    program = b.build({"loss": loss, **outputs})

    def compiled(threads: int) -> Call:
        model = program.compile(threads=threads)
        return lambda: model.run(inputs)

    figures = []
    for threads in THREADS:
        torch.set_num_threads(threads)
        own = compiled(threads)
        results: Any = own()
        for n, expected in enumerate(peer()[:-1]):
            limit = 1e-4 * float(expected.abs().max())
            np.testing.assert_allclose(results[f"d{n}"], expected.numpy(), atol=limit)
        figures.append(race([own, peer], rounds, seconds))
    times, ratios = zip(*figures, strict=True)
    name = f"{mode}{' as a Python cell' if is_cell else ''}{', both ways' if both_ways else ''}"
    return [name, pair(times, ",.0f"), pair((r[0] for r in ratios), ".2f")]


def training_rows(rounds: int, seconds: float) -> Iterator[list[str]]:
    yield training_row("GRU", False, True, rounds, seconds)
    for mode in "GRU", "LSTM":
        for both_ways in False, True:
            yield training_row(mode, both_ways, False, rounds, seconds)
