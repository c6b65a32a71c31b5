#!/usr/bin/env python3
"""Compares the operators whose floats choose an index or a size with ONNX Runtime, over sweeps.

Needs the cinter package, onnx and onnxruntime.
"""

import itertools
import sys

import cinter
import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

f32 = np.float32
SCALES = 1.2, 0.8, 1 / 3, 0.6, 1.4, 0.7, 1.1, 3, 2.5
GRIDS = "asymmetric", "half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "align_corners"
ROUNDINGS = "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(f32)


def differences(x, cases, opset=20):
    """Each case is an op, its constant operands after `x`, and its attributes. All in one model."""
    nodes, weights = [], []
    for n, (op, operands, attributes) in enumerate(cases):
        names = ["" if value is None else f"c{n}_{k}" for k, value in enumerate(operands)]
        given = zip(operands, names, strict=True)
        weights += [numpy_helper.from_array(np.asarray(v), name) for v, name in given if name]
        nodes.append(helper.make_node(op, ["x", *names], [f"y{n}"], **attributes))
    graph = helper.make_graph(
        nodes,
        "sweep",
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [helper.make_empty_tensor_value_info(node.output[0]) for node in nodes],
        weights,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)
    data = model.SerializeToString()
    wanted = onnxruntime.InferenceSession(data).run(None, {"x": x})
    got = cinter.load(data, cache=False, progress=False).run({"x": x}).values()
    for case, a, b in zip(cases, got, wanted, strict=True):
        if a.shape != b.shape or not np.allclose(a, b, 1e-4, 1e-4):
            yield f"{case} on {x.shape}"


def resizes():
    for size in 1, 5, 14, 30, 35, 44:
        targets = [[None, f32([1, 1, 1, scale])] for scale in SCALES if size * scale >= 1]
        targets += [[None, None, [1, 1, 1, count]] for count in (1, 13, 26, 47, 66)]
        filters = [{"nearest_mode": mode} for mode in ROUNDINGS]
        filters += [{"mode": "linear"}, {"mode": "cubic"}]
        cases = [
            ("Resize", target, {"coordinate_transformation_mode": grid, **how})
            for target, grid, how in itertools.product(targets, GRIDS, filters)
        ]
        yield from differences(normal(1, 1, 1, size), cases)


def older_resizes():
    cases = [
        ("Resize", [f32([1, 1, a, b])], {"mode": mode})
        for a, b, mode in itertools.product(SCALES, (1.1, 0.6), ("nearest", "linear"))
    ]
    yield from differences(normal(1, 1, 35, 5), cases, 10)


def crops_and_aspect_ratios():
    cropping = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    cases = [
        ("Resize", [f32([0, 0, 0, a, 1, 1, 1, b]), None, [1, 1, 15, size]], cropping | {"mode": m})
        for a, b, size, m in itertools.product(
            (0, 0.1, -0.2, 0.3), (1, 0.7, 1.2), (1, 7, 13), ("nearest", "linear")
        )
    ]
    cases += [
        ("Resize", [None, None, [a, b]], {"axes": [2, 3], "keep_aspect_ratio_policy": policy})
        for a, b, policy in itertools.product((7, 18, 25), (9, 35), ("not_larger", "not_smaller"))
    ]
    yield from differences(normal(1, 1, 15, 21), cases)


def grid_samples():
    # Many of these lie halfway between two pixels, inside the image and out.
    points = f32(np.linspace(-3.5, 3.5, 421))
    grid = np.stack([points, points[::-1]], -1)[None, None]
    cases = [
        ("GridSample", [grid], {"mode": mode, "padding_mode": padding, "align_corners": aligns})
        for mode, padding, aligns in itertools.product(
            ("nearest", "linear", "cubic"), ("zeros", "border", "reflection"), (0, 1)
        )
    ]
    for shape in (5, 6), (10, 7):
        yield from differences(normal(1, 1, *shape), cases)


def ranges():
    for start in 0, 0.1, -1.3:
        steps = itertools.product((0.1, 0.2, 0.3, 0.7), range(1, 12))
        cases = [("Range", [f32(round(start + by * n, 1)), f32(by)], {}) for by, n in steps]
        yield from differences(np.array(start, f32), cases)


def windows():
    pools = [
        (op, [], {"auto_pad": "VALID", "ceil_mode": 1, "kernel_shape": [taps], "strides": [stride]})
        for op, taps, stride in itertools.product(
            ("MaxPool", "AveragePool", "LpPool"), (1, 2, 3), (2, 3, 4)
        )
    ]
    transposed = [
        ("ConvTranspose", [normal(1, 1, taps)], {"auto_pad": side, "strides": [stride]})
        for side, taps, stride in itertools.product(("SAME_UPPER", "SAME_LOWER"), (1, 2, 5), (2, 4))
    ]
    for size in 7, 8, 9:
        yield from differences(normal(1, 1, size), pools + transposed)


def clipped_cells():
    cells = ("RNN", 1, {}), ("GRU", 3, {}), ("GRU", 3, {"linear_before_reset": 1}), ("LSTM", 4, {})
    cases = [
        (
            op,
            [normal(1, 4 * gates, 3), normal(1, 4 * gates, 4), normal(1, 8 * gates)],
            {"hidden_size": 4, "clip": 0.4, **more},
        )
        for op, gates, more in cells
    ]
    yield from differences(normal(20, 2, 3), cases)


def main():
    onnxruntime.set_default_logger_severity(3)
    failed = False
    for sweep in (
        resizes,
        older_resizes,
        crops_and_aspect_ratios,
        grid_samples,
        ranges,
        windows,
        clipped_cells,
    ):
        found = [" ".join(text.split())[-240:] for text in sweep()]
        print(f"{sweep.__name__}: {len(found)} differ", *found[:12], sep="\n  ", flush=True)
        failed |= bool(found)
    sys.exit(failed)


if __name__ == "__main__":
    main()
