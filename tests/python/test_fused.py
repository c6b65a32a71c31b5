"""ONNX Runtime's fused activations, norms and products, against NumPy in float64."""

import math

import cinter
import numpy as np
import pytest
from one_node import RANDOM, Node, assert_refused, normal, wide

MS = "com.microsoft."


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def fast_gelu(x):
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


def normalised(x, epsilon, centred=True, axis=-1):
    """With the mean and the inverse deviation."""
    mean = x.mean(axis, keepdims=True) * centred
    factor = (((x - mean) ** 2).mean(axis, keepdims=True) + epsilon) ** -0.5
    return (x - mean) * factor, mean, factor


@pytest.mark.parametrize(
    ("op", "has_bias", "attributes", "oracle"),
    [
        ("Gelu", False, {}, gelu),
        ("BiasGelu", True, {}, gelu),
        ("FastGelu", False, {}, fast_gelu),
        ("FastGelu", True, {}, fast_gelu),
        ("QuickGelu", False, {}, lambda x: x / (1 + np.exp(-1.702 * x))),
        ("QuickGelu", False, {"alpha": 0.5}, lambda x: x / (1 + np.exp(-x / 2))),
        ("BiasSplitGelu", True, {}, lambda x: x[..., :3] * gelu(x[..., 3:])),
    ],
)
def test_gelus(op, has_bias, attributes, oracle):
    x, bias = 2 * normal(2, 5, 6), normal(6)
    node = Node(MS + op, [["b", "s", 6], [6]][: 1 + has_bias], **attributes)
    node.check([x, bias], oracle(wide(x)[0] + bias * has_bias))


@pytest.mark.parametrize("skip_shape", [["b", "s", 6], [1, "s", 6], ["s", 6]])
@pytest.mark.parametrize("centred", [True, False])
def test_skip_norms(centred, skip_shape):
    op = "SkipLayerNormalization" if centred else "SkipSimplifiedLayerNormalization"
    node = Node(MS + op, [["b", "s", 6], skip_shape] + [[6]] * (2 + centred), 4, epsilon=0.1)
    for sizes in {"b": 2, "s": 3}, {"b": 1, "s": 4}:
        x, skip = normal(*sizes.values(), 6), normal(*(sizes.get(d, d) for d in skip_shape))
        gamma, beta, bias = normal(3, 6)
        total = wide(x)[0] + skip + bias
        y, *moments = normalised(total, 0.1, centred)
        arrays = [x, skip, gamma, *[beta][:centred], bias]
        node.check(arrays, y * gamma + beta * centred, *moments, total)


def test_norms_in_the_default_domain_of_an_old_opset():
    x, (gamma, beta) = normal(2, 3, 4), normal(2, 3, 4)
    inputs = [["b", 3, 4], [3, 4], [3, 4]]
    y, _, factor = normalised(wide(x)[0], 1e-5, False, (1, 2))
    node = Node("SimplifiedLayerNormalization", inputs[:2], 2, opset=11, axis=1)
    node.check([x, gamma], y * gamma, factor)
    y = normalised(wide(x)[0], 1e-5, True, (1, 2))[0]
    Node("LayerNormalization", inputs, opset=11, axis=1).check([x, gamma, beta], y * gamma + beta)


@pytest.mark.parametrize("full", [False, True])
def test_embed_norm(full):
    ids = ("int32", ["b", "s"])
    inputs = [ids, ids, [9, 6], [5, 6], [2, 6], [6], [6], ids, ("int32", [1, "s"])]
    if not full:
        inputs[1] = inputs[4] = inputs[7] = inputs[8] = None
    node = Node(MS + "EmbedLayerNormalization", inputs, 3)
    tables, (gamma, beta) = [normal(9, 6), normal(5, 6), normal(2, 6)], normal(2, 6)
    for b, s in (3, 5), (1, 2):
        words, segments = RANDOM.integers(0, 9, (b, s)), RANDOM.integers(0, 2, (b, s))
        positions = RANDOM.integers(0, 5, (1, s)) if full else np.arange(s)
        lengths = RANDOM.integers(1, s + 1, b) * full
        total = wide(tables[0])[0][words] + tables[1][positions] + tables[2][segments] * full
        mask = np.arange(s) < lengths[:, None]
        arrays = [words, segments, *tables, gamma, beta, mask, positions]
        node.check(arrays, normalised(total, 1e-12)[0] * gamma + beta, lengths, total)
    with pytest.raises(cinter.Error, match="id 9 is outside the table"):
        node.run(0 * words + 9, *arrays[1:])


@pytest.mark.parametrize(
    ("flags", "left", "right"),
    [
        ([], "abmk", "abkn"),
        (["transA", "transB"], "abkm", "nk"),
        (["transBatchA", "transB"], "mabk", "abnk"),
        (["transBatchA", "transA", "transBatchB"], "kabm", "kabn"),
    ],
)
def test_fused_matmul(flags, left, right):
    sizes = dict(zip("abmkn", range(2, 7), strict=True))
    a, b = (normal(*map(sizes.get, labels)) for labels in (left, right))
    node = Node(MS + "FusedMatMul", [list(left), list(right)], alpha=0.5, **dict.fromkeys(flags, 1))
    node.check([a, b], np.einsum(f"{left},{right}->abmn", *wide(a, b)) / 2)


@pytest.mark.parametrize(
    ("name", "parameters", "oracle"),
    [
        ("Relu", {}, lambda x: np.maximum(x, 0)),
        ("LeakyRelu", {"alpha": 0.25}, lambda x: np.maximum(x, x / 4)),
        ("HardSigmoid", {"alpha": 0.25, "beta": 0.375}, lambda x: np.clip(x / 4 + 0.375, 0, 1)),
        ("Selu", {"alpha": 2.0, "gamma": 0.5}, lambda x: np.where(x > 0, x / 2, np.expm1(x))),
    ],
)
def test_fused_gemm(name, parameters, oracle):
    a, b, c = normal(3, 4), normal(5, 4), normal(5)
    given = {f"activation_{key}": value for key, value in parameters.items()}
    inputs = [["m", 4], [5, 4], [5]]
    node = Node(MS + "FusedGemm", inputs, activation=name, alpha=0.5, beta=2.0, transB=1, **given)
    node.check([a, b, c], oracle(wide(a)[0] @ b.T / 2 + 2 * c))


@pytest.mark.parametrize(
    ("attributes", "oracle"),
    [
        ({"activation": "Tanh"}, np.tanh),
        ({"activation": "Clip", "activation_params": [-1.0, 2.0]}, lambda x: np.clip(x, -1, 2)),
    ],
)
def test_fused_conv(attributes, oracle):
    x, w, bias, z = normal(2, 3, 7, 6), normal(4, 3, 3, 2) / 3, normal(4), normal(2, 4, 3, 5)
    windows = np.lib.stride_tricks.sliding_window_view(wide(x)[0], (3, 2), (2, 3))[:, :, ::2]
    y = np.einsum("nchwij,mcij->nmhw", windows, w) + bias[:, None, None] + z
    inputs = [["b", 3, 7, 6], [4, 3, 3, 2], [4], ["b", 4, 3, 5]]
    Node(MS + "FusedConv", inputs, strides=[2, 1], **attributes).check([x, w, bias, z], oracle(y))


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("BiasGelu", [[2, 3], [2]], {}, "the bias must have shape"),
        ("FusedGemm", [[2, 2]] * 2, {"activation": "ScaledTanh"}, "ScaledTanh"),
        ("FusedGemm", [[2, 2]] * 2, {"activation": "Relu", "activation_beta": 1.0}, "has no beta"),
        ("FusedConv", [[1, 1, 2]] * 2, {"activation": "Clip"}, "takes 2 activation_params"),
        ("FusedMatMul", [[2, 2]] * 2, {"transBatchA": 1}, "has no batch"),
    ],
)
def test_refusals(op, inputs, attributes, message):
    assert_refused(message, MS + op, inputs, **attributes)
