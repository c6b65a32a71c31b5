"""Writes the suite's model files into the current folder, and says in NumPy what they compute.

cell.onnx    inner = relu(x W + B), h_next = tanh(inner + h), y = h_next + x, all float32[batch,8]
alien.onnx   an operator that no release will have
pool/        a Paddle 1 program over ragged rows: projected = rows W, pooled = its sum by sequence
pool.params  its parameters, kept away from the program
"""

import struct
from pathlib import Path

import numpy as np

W = ((np.arange(64) * 7 % 11 - 5) / 8).astype(np.float32).reshape(8, 8)
B = ((np.arange(8) - 3) / 4).astype(np.float32)


def cell(x, h):
    inner = np.maximum(x.astype(np.float64) @ W + B, 0)
    h_next = np.tanh(inner + h)
    return {"inner": inner, "h_next": h_next, "y": h_next + x}


def close(got, expected, tolerance=1e-5):
    assert np.shape(got) == np.shape(expected), (np.shape(got), np.shape(expected))
    np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(**fields):
    """A protocol buffer. `f3=value` is field 3, and a list repeats it."""
    data = b""
    for key, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                data += varint(int(key[1:]) << 3) + varint(value)
            else:
                raw = value.encode() if isinstance(value, str) else value
                data += varint(int(key[1:]) << 3 | 2) + varint(len(raw)) + raw
    return data


def onnx_tensor(name, array):
    return message(f1=list(array.shape), f2=1, f8=name, f9=array.tobytes())


def onnx_model(nodes, inputs, outputs, weights):
    def port(name):
        shape = message(f1=[message(f2="batch"), message(f1=8)])
        return message(f1=name, f2=message(f1=message(f1=1, f2=shape)))

    graph = message(
        f1=[message(f1=operands, f2=result, f4=op) for op, operands, result in nodes],
        f2="graph",
        f5=[onnx_tensor(name, array) for name, array in weights.items()],
        f11=[port(name) for name in inputs],
        f12=[port(name) for name in outputs],
    )
    return message(f1=8, f7=graph, f8=message(f1="", f2=17))


def paddle_program():
    def variable(name, dims, level, persistable):
        dense = message(f1=message(f1=5, f2=dims), f2=level)
        return message(f1=name, f2=message(f1=7, f3=dense), f3=persistable)

    def op(kind, inputs, result, attributes):
        slots = [message(f1=slot, f2=name) for slot, name in inputs.items()]
        return message(f1=slots, f2=message(f1="Out", f2=result), f3=kind, f4=attributes)

    def integer(name, value):
        return message(f1=name, f2=0, f3=value)

    variables = [
        message(f1=name, f2=message(f1=kind), f3=1) for name, kind in (("feed", 9), ("fetch", 10))
    ]
    variables += [variable(name, [-1, 8], 1, 0) for name in ("rows", "projected")]
    variables += [variable("pooled", [-1, 8], 0, 0), variable("w", [8, 8], 0, 1)]
    ops = [
        op("feed", {"X": "feed"}, "rows", [integer("col", 0)]),
        op(
            "mul",
            {"X": "rows", "Y": "w"},
            "projected",
            [integer("x_num_col_dims", 1), integer("y_num_col_dims", 1)],
        ),
        op("sequence_pool", {"X": "projected"}, "pooled", [message(f1="pooltype", f2=2, f5="SUM")]),
        op("fetch", {"X": "pooled"}, "fetch", [integer("col", 0)]),
    ]
    return message(f1=message(f1=0, f2=-1, f3=variables, f4=ops))


def write():
    nodes = [
        ("MatMul", ["x", "W"], "product"),
        ("Add", ["product", "B"], "biased"),
        ("Relu", ["biased"], "inner"),
        ("Add", ["inner", "h"], "mixed"),
        ("Tanh", ["mixed"], "h_next"),
        ("Add", ["h_next", "x"], "y"),
    ]
    Path("cell.onnx").write_bytes(onnx_model(nodes, ["x", "h"], ["y", "h_next"], {"W": W, "B": B}))
    Path("alien.onnx").write_bytes(onnx_model([("NoSuchOperator", ["x"], "y")], ["x"], ["y"], {}))
    Path("pool").mkdir(exist_ok=True)
    Path("pool/__model__").write_bytes(paddle_program())
    described = message(f1=5, f2=[8, 8])
    Path("pool.params").write_bytes(
        struct.pack("<IQIi", 0, 0, 0, len(described)) + described + W.tobytes()
    )


if __name__ == "__main__":
    write()
