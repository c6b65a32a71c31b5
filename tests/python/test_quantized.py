"""Files that ONNX Runtime's tools quantise, against ONNX Runtime, and the tiny types."""

import logging

import cinter
import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnxruntime import quantization
from support import command, normal

RANDOM = np.random.default_rng(0)
MICROSOFT = "com.microsoft"


def integers(*shape, dtype=np.uint8):
    """Signed ones have seven bits, since ONNX Runtime's sums saturate without VNNI."""
    low, high = (-64, 64) if dtype == np.int8 else (0, 256)
    return RANDOM.integers(low, high, shape).astype(dtype)


def scales(*shape):
    return RANDOM.uniform(0.01, 0.03, shape).astype(np.float32)


def save(path, nodes, inputs, weights, outputs=("y",)):
    graph = helper.make_graph(
        nodes,
        "test",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(x), name) for name, x in weights.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    onnx.save(onnx.shape_inference.infer_shapes(model), path)
    return path


def both_results(path, inputs):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    got = cinter.load(path).run(inputs)
    pairs = list(zip(got.values(), session.run(None, inputs), strict=True))
    assert all(a.shape == b.shape and a.dtype == b.dtype for a, b in pairs)
    return [(a.astype(np.float64), b.astype(np.float64)) for a, b in pairs]


def one_node(folder, op, operands, outputs=("y",), **attributes):
    """The first operand is the input, and None is one that is absent."""
    names = ["" if x is None else f"x{n}" for n, x in enumerate(operands)]
    weights = {name: x for name, x in zip(names[1:], operands[1:], strict=True) if name}
    node = helper.make_node(op, names, outputs, domain=MICROSOFT, **attributes)
    inputs = {"x0": operands[0]}
    return save(folder / "model.onnx", [node], inputs, weights, outputs), inputs


def distance(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def multiplies_integers(path):
    plans = command("explain", path, "--stage", "plan").stdout
    chosen = [line for line in plans.splitlines() if "plan:" in line]
    in_integers = [line for line in chosen if "pmadd" in line or "vpdpbusd" in line]
    return len(in_integers), sum("multiply-add" in line for line in chosen)


def q(*shape, dtype=np.uint8):
    return [integers(*shape, dtype=dtype), scales(), integers(dtype=dtype)]


RESULT = [np.float32(0.05), np.uint8(120)]
WEIGHTS = [integers(24, 10, dtype=np.int8), scales(10), np.zeros(10, np.int8)]
BIAS = RANDOM.integers(-999, 999, 10).astype(np.int32)

OPERATORS = [
    ("QLinearAdd", [*q(3, 9), *q(9), *RESULT], {}),
    ("QLinearMul", [*q(3, 9, dtype=np.int8), *q(3, 1, dtype=np.int8), RESULT[0], np.int8(3)], {}),
    ("QLinearSigmoid", [*q(40), np.float32(1 / 256), np.uint8(0)], {}),
    ("QLinearLeakyRelu", [*q(40), *RESULT], {"alpha": 0.2}),
    ("QLinearSoftmax", [*q(2, 3, 5), np.float32(1 / 256), np.uint8(0)], {"axis": 1, "opset": 13}),
    ("QLinearSoftmax", [*q(2, 3, 5), np.float32(1 / 256), np.uint8(0)], {"axis": 1, "opset": 11}),
    ("QLinearGlobalAveragePool", [*q(2, 4, 5, 3), *RESULT], {"channels_last": 1}),
    ("QLinearAveragePool", [*q(1, 3, 6, 6), *RESULT], {"kernel_shape": [3, 3], "pads": [1] * 4}),
    ("QLinearWhere", [RANDOM.random(20) < 0.5, *q(20), *q(20), *RESULT], {}),
    ("QLinearConcat", [np.array(0.05, np.float32), RESULT[1], *q(2, 3), *q(2, 5)], {"axis": 1}),
    ("QLinearConv", [*q(1, 5, 5, 8), *q(10, 8, 3, 3), *RESULT, BIAS], {"channels_last": 1}),
    ("QGemm", [*q(24, 5), *WEIGHTS, BIAS, *RESULT], {"transA": 1, "alpha": 0.5}),
    ("QGemm", [*q(5, 24), WEIGHTS[0].T.copy(), *WEIGHTS[1:], BIAS], {"transB": 1}),
    ("DynamicQuantizeMatMul", [normal(2, 5, 24), *WEIGHTS, normal(10)], {}),
    ("DynamicQuantizeMatMul", [normal(24), *q(24, 10)], {}),
    (
        "MatMulIntegerToFloat",
        [integers(5, 24), WEIGHTS[0], scales(), WEIGHTS[1], integers(), None, normal(10)],
        {},
    ),
]


@pytest.mark.parametrize(("op", "operands", "attributes"), OPERATORS)
def test_an_operator_gives_onnx_runtimes_result(tmp_path, op, operands, attributes):
    path, inputs = one_node(tmp_path, op, operands, **attributes)
    ((got, expected),) = both_results(path, inputs)
    # An integer that lies halfway may round either way.
    is_whole = np.all(expected == np.round(expected))
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1 if is_whole else 1e-5)
    assert not is_whole or np.mean(got != expected) < 0.2
    if any(word in op for word in ("Gemm", "MatMul", "Conv")):
        assert multiplies_integers(path) == (1, 0)


@pytest.mark.parametrize(
    ("bits", "terms", "zero", "grouped"),
    [
        (4, 96, None, False),
        (4, 70, "packed", False),
        (4, 96, "float", False),
        (4, 96, None, True),
        (8, 64, "packed", False),
        (2, 64, None, False),
    ],
)
def test_matmul_nbits(tmp_path, bits, terms, zero, grouped):
    columns, block = 21, 32
    blocks = -(-terms // block)
    zeros = {
        None: None,
        "packed": integers(columns, -(-blocks * bits // 8)),
        "float": 8 + normal(columns, blocks),
    }[zero]
    groups = RANDOM.integers(0, blocks, terms).astype(np.int32) if grouped else None
    weights = integers(columns, blocks, block * bits // 8)
    operands = [
        normal(2, 3, terms),
        weights,
        scales(columns, blocks),
        zeros,
        groups,
        normal(columns),
    ]
    sizes = {"K": terms, "N": columns, "bits": bits, "block_size": block}
    ((got, expected),) = both_results(*one_node(tmp_path, "MatMulNBits", operands, **sizes))
    assert distance(got, expected) < 1e-5


@pytest.mark.parametrize(("batch", "dtype", "error"), [(1, np.int8, 1e-3), (3, np.uint8, 0.02)])
def test_a_dynamically_quantised_lstm(tmp_path, batch, dtype, error):
    width, hidden = 22, 20

    def parameters():
        if dtype == np.int8:
            return [scales(2, 4 * hidden) / 4, np.zeros((2, 4 * hidden), dtype)]
        return [scales(2) / 8, np.array([120, 131], dtype)]

    weights = [integers(2, rows, 4 * hidden, dtype=dtype) for rows in (width, hidden)]
    lengths = np.array([6, 2, 4][:batch], np.int32)
    operands = [normal(6, batch, width), *weights, normal(2, 8 * hidden), lengths]
    operands += [normal(2, batch, hidden) / 3, None, None, *parameters(), *parameters()]
    how = {"hidden_size": hidden, "direction": "bidirectional"}
    path, inputs = one_node(tmp_path, "DynamicQuantizeLSTM", operands, ("y", "h", "c"), **how)
    assert all(distance(*pair) < error for pair in both_results(path, inputs))
    assert multiplies_integers(path)[1] == 0


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.left = [inputs]

    def get_next(self):
        return self.left.pop() if self.left else None


@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator"])
def test_a_network_that_onnx_runtime_quantised_runs_in_integers(tmp_path, form):
    nodes = [
        helper.make_node("Conv", ["x", "w1", "b1"], ["c1"], pads=[1] * 4),
        helper.make_node("Relu", ["c1"], ["r1"]),
        helper.make_node("Conv", ["r1", "w2"], ["c2"]),
        helper.make_node("Add", ["c2", "r1"], ["sum"]),
        helper.make_node("MaxPool", ["sum"], ["pool"], kernel_shape=[2, 2], strides=[2, 2]),
        helper.make_node("Flatten", ["pool"], ["flat"]),
        helper.make_node("Gemm", ["flat", "w3", "b1"], ["fc"], transB=1),
        helper.make_node("MatMul", ["fc", "w4"], ["y"]),
    ]
    shapes = {
        "w1": (16, 3, 3, 3),
        "b1": (16,),
        "w2": (16, 16, 1, 1),
        "w3": (16, 256),
        "w4": (16, 9),
    }
    weights = {name: normal(*shape, seed=n) / 4 for n, (name, shape) in enumerate(shapes.items())}
    inputs = {"x": normal(4, 3, 8, 8)}
    source, path = save(tmp_path / "f32.onnx", nodes, inputs, weights), tmp_path / "int8.onnx"
    logging.disable(logging.WARNING)
    if form == "dynamic":
        quantization.quantize_dynamic(source, path, weight_type=quantization.QuantType.QUInt8)
    else:
        quantization.quantize_static(
            source,
            path,
            Calibration(inputs),
            quant_format=quantization.QuantFormat[form],
            activation_type=quantization.QuantType["QInt8" if form == "QDQ" else "QUInt8"],
            per_channel=True,
            reduce_range=True,
        )
    ((got, expected),) = both_results(path, inputs)
    assert distance(got, expected) < 0.005
    assert multiplies_integers(path) == (4, 0)


TINY_FLOATS = [
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
    "float4_e2m1fn",
]


def cast_both_ways(x, dtype, constant):
    """Generated code casts an input, and the compiler's own arithmetic a constant."""
    net = cinter.NetBuilder()
    given = net.create_input("float32", x.shape, "x")
    narrow = net.cast(net.constant(x) if constant else given, dtype)
    return net.build({"y": net.cast(narrow, "float32")}).compile().run({"x": x})["y"]


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("dtype", TINY_FLOATS)
def test_every_tiny_float_and_every_tie_rounds_as_in_ml_dtypes(dtype, constant):
    tiny = getattr(ml_dtypes, dtype)
    values = np.arange(16 if "float4" in dtype else 256, dtype=np.uint8).view(tiny)
    exact = np.unique(values.astype(np.float32))
    ties = exact[:-1] / 2 + exact[1:] / 2
    near = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    x = np.concatenate([exact, ties, *near, np.float32([0, -0.0, 1e30, -1e30, np.inf, -np.inf])])
    x = x[~(np.abs(x) < 2.0**-126) | (x == 0)]  # Libraries disagree on float32's denormals.
    np.testing.assert_array_equal(cast_both_ways(x, dtype, constant), x.astype(tiny).astype("f4"))


@pytest.mark.parametrize("dtype", ["int4", "uint4", "int2", "uint2"])
def test_tiny_integers_wrap_and_inputs_must_fit(dtype):
    x, tiny = np.arange(-20, 20, dtype=np.float32), getattr(ml_dtypes, dtype)
    wrapped = x.astype(np.int8).astype(tiny)
    for constant in (False, True):
        np.testing.assert_array_equal(cast_both_ways(x, dtype, constant), wrapped.astype("f4"))
    net = cinter.NetBuilder()
    model = net.build({"y": net.create_input(dtype, [40], "x")}).compile()
    np.testing.assert_array_equal(model.run({"x": wrapped})["y"], wrapped.astype(np.int8))
    with pytest.raises(cinter.InputError, match=f"does not fit {dtype}"):
        model.run({"x": x.astype(np.int8)})


def test_the_command_line_reads_and_writes_tiny_types(tmp_path):
    x = np.float32([0.3, -1000, np.nan]).astype(ml_dtypes.float8_e5m2)
    node = helper.make_node("Cast", ["x"], ["y"], to=onnx.TensorProto.FLOAT8E4M3FN)
    path = save(tmp_path / "model.onnx", [node], {"x": x}, {})
    np.save(tmp_path / "x.npy", x.astype(np.float32))
    command("run", path, "--input", f"x={tmp_path}/x.npy", "--output-dir", tmp_path)
    y = np.load(tmp_path / "y.npy")
    assert y.dtype == ml_dtypes.float8_e4m3fn
    np.testing.assert_array_equal(y.astype(np.float32), [0.3125, -448, np.nan])
