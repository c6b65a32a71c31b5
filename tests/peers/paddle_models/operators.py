"""Layers and tensor ops."""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

from .cases import IDS, IMAGE, LENGTHS, ROWS, Input, case, each

each("linear", ROWS, lambda: [nn.Linear(6, 5), nn.Linear(6, 17, bias_attr=False)])
each("embedding", IDS, lambda: [nn.Embedding(10, 5), nn.Embedding(10, 3, padding_idx=-2)])
each(
    "activations",
    ROWS,
    lambda: [
        *(nn.ReLU(), nn.ReLU6(), nn.LeakyReLU(0.1), nn.ELU(0.7), nn.CELU(0.7), nn.SELU()),
        *(nn.GELU(), nn.GELU(True), nn.Sigmoid(), nn.Hardsigmoid(), nn.Hardswish(), nn.Swish()),
        *(nn.Silu(), nn.Mish(), nn.Tanh(), nn.Hardtanh(-0.5, 0.7), nn.Softplus(2, 1)),
        *(nn.Softsign(), nn.Softshrink(0.4), nn.Hardshrink(0.4), nn.Tanhshrink(), nn.LogSigmoid()),
        *(nn.ThresholdedReLU(0.3), nn.PReLU(), nn.Softmax(), nn.Softmax(1), nn.LogSoftmax()),
        *(nn.Dropout(0.3), nn.Dropout(0.3, mode="downscale_in_infer"), nn.GLU()),
    ],
)
each(
    "convolutions",
    IMAGE,
    lambda: [
        nn.Conv2D(4, 5, 3),
        nn.Conv2D(4, 6, (3, 2), stride=(2, 1), padding=[1, 0, 2, 1], dilation=(1, 2), groups=2),
        nn.Conv2D(4, 4, 3, stride=2, padding="SAME", groups=4),
        nn.Conv2D(4, 3, 3, padding="VALID", bias_attr=False),
        nn.Conv2D(4, 3, 3, padding="SAME", dilation=2),
        nn.Conv2D(4, 3, 3, padding=1, padding_mode="reflect"),
        nn.Conv2DTranspose(4, 3, 2, stride=2),
        nn.Conv2DTranspose(4, 6, 3, stride=2, padding=1, output_padding=1, groups=2),
        nn.Conv2DTranspose(4, 4, 3, stride=2, groups=4),
    ],
)
each(
    "pooling",
    IMAGE,
    lambda: [
        nn.MaxPool2D(2),
        nn.MaxPool2D(3, 2, 1),
        nn.MaxPool2D(3, 2, ceil_mode=True),
        nn.MaxPool2D(2, 1, "SAME"),
        nn.AvgPool2D(3, 2, 1),
        nn.AvgPool2D(3, 2, 1, exclusive=False),
        nn.AvgPool2D(3, 2, 1, ceil_mode=True),
        nn.AvgPool2D(3, 2, 1, ceil_mode=True, exclusive=False),
        nn.AdaptiveAvgPool2D(1),
        nn.AdaptiveAvgPool2D((4, 2)),
        nn.AdaptiveAvgPool2D((3, 7)),
        nn.AdaptiveMaxPool2D((5, 1)),
    ],
)
each(
    "norms",
    IMAGE,
    lambda: [
        *(nn.BatchNorm2D(4), nn.BatchNorm(4, act="relu"), nn.GroupNorm(2, 4)),
        *(nn.InstanceNorm2D(4), nn.PReLU(4), nn.Maxout(2)),
    ],
)
each(
    "image_moves",
    Input(("b", 4, 6, 10)),
    lambda: [
        *(nn.Pad2D([1, 2, 0, 3], mode) for mode in ("reflect", "replicate", "circular")),
        nn.Pad2D([1, 2, 0, 3], value=1.5),
        nn.Upsample(scale_factor=2),
        nn.Upsample(size=(9, 7)),
        nn.Upsample(scale_factor=1.7, mode="bilinear"),
        nn.Upsample(size=(9, 7), mode="bilinear", align_corners=True),
        nn.Upsample(size=(9, 7), mode="bilinear", align_mode=1),
        nn.Upsample(size=(9, 7), mode="bicubic"),
        *(nn.PixelShuffle(2), nn.Flatten(), nn.LayerNorm([6, 10])),
    ],
)
each(
    "channels_last",
    Input(("b", "h", "w", 4)),
    lambda: [
        nn.Conv2D(4, 5, 3, padding=1, data_format="NHWC"),
        nn.Conv2DTranspose(4, 5, 3, stride=2, data_format="NHWC"),
        nn.MaxPool2D(2, data_format="NHWC"),
        nn.AdaptiveAvgPool2D(1, data_format="NHWC"),
        nn.BatchNorm2D(4, data_format="NHWC"),
        nn.GroupNorm(2, 4, data_format="NHWC"),
        nn.PReLU(4, data_format="NHWC"),
        nn.Pad2D([1, 2, 0, 3], data_format="NHWC"),
        nn.Upsample(scale_factor=2, data_format="NHWC"),
    ],
)
each(
    "signals",
    Input(("b", 4, "w")),
    lambda: [
        *(nn.Conv1D(4, 5, 3, padding=1), nn.Conv1DTranspose(4, 3, 3, 2), nn.BatchNorm1D(4)),
        *(nn.MaxPool1D(2), nn.AvgPool1D(3, 2, 1), nn.AdaptiveAvgPool1D(1)),
    ],
)
each(
    "volumes",
    Input(("b", 2, 4, 5, 6)),
    lambda: [
        *(nn.Conv3D(2, 3, 2, padding=1), nn.Conv3DTranspose(2, 3, 2, 2), nn.BatchNorm3D(2)),
        *(nn.MaxPool3D(2), nn.AvgPool3D(2), nn.AdaptiveAvgPool3D(2)),
    ],
)


@case(Input(("b", 4, 7, 9)), Input((4, 3, 3, 3)))
def window_edges(_, x, weight):
    return [
        F.max_pool2d(x[:, :, :1], 2),
        F.avg_pool2d(x[:, :, :2], 3, exclusive=False),
        F.avg_pool2d(x, 4, 2, "SAME", exclusive=False),
        F.avg_pool2d(x, 3, 2, [1, 0, 0, 2], exclusive=False),
        F.avg_pool2d(x, 3, 2, [1, 0, 0, 2]),
        F.conv2d_transpose(x, weight, stride=2, padding="SAME"),
        F.conv2d_transpose(x, weight, stride=2, output_size=[16, 19]),
        F.interpolate(x, paddle.shape(x)[2:] + 4, mode="bilinear"),
        F.interpolate(x, scale_factor=0.5),
        F.interpolate(x, scale_factor=[1.5, 0.7], mode="bilinear", align_mode=1),
        F.interpolate(x, [1, 4], mode="bilinear"),
        F.interpolate(x[:, :, 0], [5], mode="linear", data_format="NCW"),
        F.interpolate(x.unsqueeze(2), [2, 5, 5], mode="trilinear", data_format="NCDHW"),
        F.channel_shuffle(x, 2),
    ]


def recurrent_layers():
    return [
        nn.GRU(6, 5),
        nn.GRU(6, 17, 2, "bidirect"),
        nn.LSTM(6, 5),
        nn.LSTM(6, 4, 2, "bidirect", dropout=0.5),
        nn.SimpleRNN(6, 5, 2),
        nn.SimpleRNN(6, 5, 1, "bidirect", activation="relu"),
    ]


each("recurrent", ROWS, recurrent_layers)


@case(ROWS, LENGTHS, layers=recurrent_layers)
def recurrent_with_lengths(parts, x, lengths):
    return [part(x, sequence_length=lengths.astype("int32")) for part in parts]


@case(
    Input(("t", "b", 6)),
    Input((2, "b", 5)),
    Input((2, "b", 5)),
    layers=lambda: [nn.GRU(6, 5, 2, time_major=True), nn.LSTM(6, 5, 1, "bidirect", True)],
)
def recurrent_with_states(parts, x, h, c):
    return parts[0](x, h), parts[1](x, (h, c))


@case(Input(("b", 6)), Input(("b", 5)), layers=lambda: [nn.GRUCell(6, 5), nn.LSTMCell(6, 5)])
def cells(parts, x, h):
    return parts[0](x, h)[0], parts[1](x)[1]


@case(ROWS, Input((6, 6)), LENGTHS)
def viterbi(_, x, transitions, lengths):
    return [paddle.text.viterbi_decode(x, transitions, lengths, tags) for tags in (False, True)]


@case(ROWS, Input((6,)))
def arithmetic(_, x, y):
    positive = x.abs() + 0.5
    whole, divisor = (x * 9).astype("int64"), (y.sign() * 4).astype("int64")
    return [
        *(x + y, x - y, x * y, x / y, positive**y, x**2, positive**-0.5, 2 - x, 3 / positive, -x),
        *(paddle.maximum(x, y), paddle.minimum(x, y), x % y, whole % divisor, whole // divisor),
        *(x.exp(), x.expm1(), positive.log(), positive.log1p(), positive.sqrt(), positive.rsqrt()),
        *(x.square(), x.reciprocal(), x.floor(), x.ceil(), x.round(), x.sin(), x.cos(), x.erf()),
        *(x.clip(-0.5, 0.2), x.clip(min=0), x.clip(y.min(), y.max()), whole.clip(-3, 4)),
        *(x < y, x <= y, x > y, x >= y, whole == divisor, whole != divisor, whole * 3 + 1),
        *((x > 0) & (y > 0), (x > 0) | (y > 0), ~(x > 0), paddle.logical_xor(x > 0, y > 0)),
        *(paddle.logical_and(x > 0, y > 0), paddle.logical_or(x > 0, y > 0), (x > 0).logical_not()),
        *(paddle.where(x > 0, x, x * y), paddle.add_n([x, x, positive]), x.scale(2, 1, False)),
    ]


@case(ROWS)
def reductions(_, x):
    return [
        *(x.sum(), x.sum(1), x.mean([0, 2], True), x.mean(), x.max(-1), x.min(1, True), x.prod(2)),
        *((x > 0).sum(1), (x > 0).all(2), (x > 0).any(1), x.astype("int32").sum(1)),
        *(x.argmax(-1), x.argmin(1, True), x.argmax(), x.argmax(0, dtype="int32")),
        *(x.cumsum(1), x.cumsum(), x.topk(3), x.topk(2, 1, False), x.argsort(1, True), x.sort()),
        *(F.normalize(x, axis=-1), paddle.linalg.norm(x, 1, 1), x.logsumexp(1)),
    ]


@case(ROWS, Input(("b", 6, "t")))
def products(_, x, y):
    return [
        *(x @ y, paddle.bmm(x, y), paddle.matmul(x, x, transpose_y=True), x @ x[0, 0]),
        *(paddle.matmul(x, y, True, True), paddle.einsum("btk,bks->bts", x, y)),
    ]


@case(ROWS)
def moves(_, x):
    batch, steps = paddle.shape(x)[0], paddle.shape(x)[1]
    return [
        *(x.reshape([0, -1]), x.reshape([batch * steps, 2, 3]), x.transpose([2, 0, 1])),
        *(x.flatten(1), x.unsqueeze([0, 2]), x.unsqueeze(-1).squeeze(-1), x[:, :1].squeeze([1, 2])),
        *(x[:, 1:], x[:, -1], x[..., 1:5:2], x[:, ::-1], x[:, : steps - 1], x[0, 0, 0]),
        *(paddle.concat([x, x * 2], 1), paddle.stack([x, x * 2], -1), x.split(3, 2)),
        *(x.split([1, -1, 2], -1), x.unbind(2)[1], x.unstack(2)[2], x.tile([2, 1, 2])),
        *(x[:, :1].expand([-1, 3, -1]), x[:, :1].expand_as(x), x.flip([1]), x.roll(2, 2)),
        *(x.tril(), x.triu(1), F.pad(x, [0, 0, 1, 2, 0, 1], value=2.0), x.clone()),
    ]


@case(ROWS, Input((5,), "int64", 0, 4), Input(("b", "t", 2), "int64", 0, 6))
def indexing(_, x, few, many):
    return [
        *(x.gather(few, 1), x.index_select(few, 2), x.take_along_axis(many, 2), F.one_hot(few, 6)),
        x.transpose([2, 1, 0]).gather_nd(paddle.stack([few, few], 1)),
    ]


@case(ROWS, LENGTHS)
def writes(_, x, lengths):
    setitem = paddle.static.setitem
    return [
        setitem(x * 1, (slice(None), 0), 2.5),
        setitem(x * 1, (slice(None), -1), x[:, 0]),
        setitem(x * 1, (Ellipsis, slice(1, 6, 2)), x[0, 0, :3]),
        *(F.sequence_mask(lengths, 9), F.sequence_mask(lengths, dtype="float32"), x.numel()),
        *(x.log().isnan(), (1 / (x * 0)).isinf(), x.log().isfinite(), x.tan(), x.atan()),
        *(x.abs().log2(), x.abs().log10(), x.pow(3), x[:, -1:0:-1], x[:, -2::-2], x.roll(3)),
    ]


def old_op(kind, inputs, outputs, dtype="float32", **attributes):
    """An op of Paddle 1.x, which has no function any more. Returns the first of its outputs."""
    helper = paddle.base.layer_helper.LayerHelper(kind)
    results = {slot: helper.create_variable_for_type_inference(dtype) for slot in outputs.split()}
    helper.append_op(type=kind, inputs=inputs, outputs=results, attrs=attributes)
    return next(iter(results.values()))


@case(
    *(Input(dims) for dims in [("r", 12), (4, 12), (12, 12), (1, 12), ("b", 4), (14, 12)]),
    formats=("pdmodel",),
)
def ragged(_, x, recurrent, weight, bias, initial, crf):
    x.desc.set_lod_level(1)
    gru = {"Input": x, "Weight": recurrent * 0.5, "Bias": bias}
    fused = {"X": x, "WeightX": weight * 0.3, "WeightH": recurrent * 0.5, "Bias": bias}
    gru_outputs = "Hidden BatchGate BatchResetHiddenPrev BatchHidden"
    fused_outputs = "Hidden XX ReorderedH0 BatchedInput BatchedOut"
    pools = ("AVERAGE", "SUM", "SQRT", "MAX", "FIRST", "LAST")
    return [
        old_op("gru", gru, gru_outputs),
        old_op("gru", {**gru, "H0": initial}, gru_outputs, is_reverse=True, origin_mode=True),
        old_op("gru", gru, gru_outputs, activation="relu"),
        old_op("fusion_gru", {**fused, "H0": initial}, fused_outputs, is_reverse=True),
        old_op("fc", {"Input": x, "W": weight, "Bias": bias}, "Out", activation_type="relu"),
        old_op("crf_decoding", {"Emission": x, "Transition": crf}, "ViterbiPath", "int64"),
        *(old_op("sequence_pool", {"X": x}, "Out MaxIndex", pooltype=pool) for pool in pools),
    ]


@case(ROWS, Input((8, 6)), Input(("b", "t"), "int64", 0, 2), LENGTHS, formats=("pdmodel",))
def padded_crf(_, x, crf, labels, lengths):
    inputs = {"Emission": x, "Transition": crf, "Length": lengths}
    return [
        old_op("crf_decoding", each, "ViterbiPath", "int64")
        for each in (inputs, {**inputs, "Label": labels})
    ]


@case(ROWS)
def constants(_, x):
    batch, steps = paddle.shape(x)[0], paddle.shape(x)[1]
    return [
        *(paddle.full([batch, 2], 1.5), paddle.zeros([2, steps], "int32"), paddle.ones_like(x)),
        *(paddle.full([2], 2**40 + 1, "int64"), paddle.full([2], -np.inf), paddle.full_like(x, 3)),
        *(paddle.arange(steps), paddle.arange(1, 9, 3), paddle.arange(0, 1, 0.25, "float32")),
        *(x + paddle.to_tensor([1.0, 2, 3, 4, 5, 6]), paddle.assign(np.array([[3, 4]], "int64"))),
        paddle.shape(x),
    ]
