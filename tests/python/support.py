"""Small models, and running programs. CTest sets $CINTER_BUILD to the build folder."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CINTER_BUILD", ROOT / "build"))


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def write_model(path, nodes, inputs, outputs, weights=None, **saving):
    """`nodes` are (op, inputs, output), and `inputs` lead from a name to a dtype and a shape."""
    graph = helper.make_graph(
        [helper.make_node(op, xs, [y], name=f"{op}_{n}") for n, (op, xs, y) in enumerate(nodes)],
        "test",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(t)), shape)
            for name, (t, shape) in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in (weights or {}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, path, **saving)
    return path


def recurrent_model(path, seed=1, **saving):
    """h_next = tanh(x W + h), and y = relu(h_next), over [batch, 8]."""
    nodes = [
        ("MatMul", ["x", "w"], "product"),
        ("Add", ["product", "h"], "sum"),
        ("Tanh", ["sum"], "h_next"),
        ("Relu", ["h_next"], "y"),
    ]
    inputs = dict.fromkeys(["x", "h"], ("float32", ["batch", 8]))
    weights = {"w": normal(8, 8, seed=seed) / 3}
    return write_model(path, nodes, inputs, ["y", "h_next"], weights, **saving)


def recurrent_step(x, h, seed=1):
    return np.tanh(x.astype(np.float64) @ (normal(8, 8, seed=seed) / 3) + h)


def summing_model(path):
    """The value of `axes` decides the result's shape, so each needs a variant."""
    inputs = {"x": ("float32", ["n", 3]), "axes": ("int64", [1])}
    return write_model(path, [("ReduceSum", ["x", "axes"], "y")], inputs, ["y"])


def read_case(folder):
    """A trained model's inputs, expected outputs and ties."""
    case = json.loads((folder / "case.json").read_text())
    inputs, expected = (
        {name: np.load(folder / file) for name, file in case[part].items()}
        for part in ("inputs", "expected")
    )
    return inputs, expected, case.get("state", {})


def assert_close(got, expected, tolerance=1e-5):
    assert got.shape == np.shape(expected)
    np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)


def run(*words, status=0, **options):
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def command(*words, **options):
    return run(BUILD / "cinter", *words, **options)
