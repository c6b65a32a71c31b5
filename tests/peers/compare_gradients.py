"""Compares gradients through recurrences with PyTorch's, in float64. Needs torch."""

import itertools
import sys

import cinter
import numpy as np
import torch
from torch.nn.utils import rnn

LENGTHS = [5, 1, 9, 9, 3]
WIDTH, UNITS = 7, 40
torch.manual_seed(0)
torch.set_default_dtype(torch.float64)


def largest_error(name, tensors, loss, build, more):
    """`build` makes the same loss of a builder and a value for each tensor."""
    expected = torch.autograd.grad(loss, list(tensors.values()))
    b = cinter.NetBuilder()
    values = {key: b.create_input("float64", x.shape, key) for key, x in tensors.items()}
    found = b.gradients([build(b, values)], list(values.values()))
    inputs = {key: x.detach().numpy() for key, x in tensors.items()} | more
    results = (
        b.build({f"d{key}": x for key, x in zip(values, found, strict=True)}).compile().run(inputs)
    )
    error = max(
        np.abs(np.vstack(got) - want.numpy()).max()
        if isinstance(got, list)
        else np.abs(got - want.numpy()).max()
        for got, want in zip(results.values(), expected, strict=True)
    )
    print(f"{name}: {error:.1e}")
    return error


def stacked(mode, layers, both_ways):
    kind = getattr(torch.nn, mode.removesuffix("_TANH"))
    layer = kind(WIDTH, UNITS, layers, bidirectional=both_ways)
    weights = dict(sorted(layer.named_parameters(), key=lambda each: "bias" in each[0]))
    x = torch.randn(max(LENGTHS), len(LENGTHS), WIDTH, requires_grad=True)
    shape = layers * (1 + both_ways), len(LENGTHS), UNITS
    starts = {key: torch.randn(shape, requires_grad=True) for key in "hc"[: 1 + (mode == "LSTM")]}
    packed = rnn.pack_padded_sequence(x, LENGTHS, enforce_sorted=False)
    y, last = layer(packed, tuple(starts.values()) if mode == "LSTM" else starts["h"])
    loss = sum(each.sin().sum() for each in (y.data, *(last if mode == "LSTM" else [last])))

    def build(b, v):
        lengths = b.create_input("int64", [len(LENGTHS)], "lengths")
        given = [v[key] for key in weights], [v[key] for key in starts]
        results = b.rnn(v["x"], mode, *given, lengths, layers, both_ways)
        return b.sum([b.reduce_sum(b.sin(each)) for each in results])

    name = f"{mode}, {layers} layers, {1 + both_ways} ways"
    return largest_error(name, weights | starts | {"x": x}, loss, build, {"lengths": LENGTHS})


def own_cell(reverse):
    def cell(lib, x, h, v):
        gate = lib.sigmoid(x @ v["w"] + h @ v["u"])
        return h + gate * (lib.tanh((gate * h) @ v["u"] + v["bias"]) - h)

    shapes = {
        "x": (sum(LENGTHS), WIDTH),
        "w": (WIDTH, UNITS),
        "u": (UNITS, UNITS),
        "bias": (UNITS,),
    }
    tensors = {key: (torch.randn(shape) / 3).requires_grad_() for key, shape in shapes.items()}
    loss = 0
    for sequence in tensors["x"].split(LENGTHS):
        h = torch.zeros(UNITS)
        for row in sequence.flip(0) if reverse else sequence:
            h = cell(torch, row, h, tensors)
            loss += h.sin().sum()

    def build(b, v):
        def step(rows, states):
            h = cell(b, rows[0], states[0], v)
            return [h], [h]

        _, (y,) = b.scan([v["x"]], [b.fill_constant([1, UNITS], 0.0)], step, reverse)
        return b.reduce_sum(b.sin(y))

    ragged = [each.detach().numpy() for each in tensors["x"].split(LENGTHS)]
    return largest_error(f"own cell, reverse {reverse}", tensors, loss, build, {"x": ragged})


if __name__ == "__main__":
    cases = itertools.product(["GRU", "LSTM", "RNN_TANH"], [1, 2], [False, True])
    errors = [*itertools.starmap(stacked, cases), own_cell(False), own_cell(True)]
    sys.exit(0 if all(error < 1e-10 for error in errors) else 1)
