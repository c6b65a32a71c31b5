"""Five of Paddle's and CINN's own test programs, in the form that they have there, and each with
a float64 reference besides. The suites in tests/passes and tests/ops go on from them."""

import itertools
from dataclasses import dataclass, field

import cinter
import numpy as np
import pytest
from ml_dtypes import bfloat16
from paddle_programs import Desc
from support import assert_close

DRAWS = 100


@dataclass
class OpConfig:
    type: str
    inputs: dict
    outputs: dict
    attrs: dict = field(default_factory=dict)


@dataclass
class ProgramConfig:
    """An input that is a list has a LoD."""

    ops: list
    weights: dict
    inputs: dict
    outputs: list

    def compile(self, passes=None):
        desc = Desc.with_tensors(self.inputs, self.weights)
        for op in self.ops:
            slots = {slot: " ".join(names) for slot, names in op.inputs.items()}
            results = {slot: " ".join(names) for slot, names in op.outputs.items()}
            desc.op(op.type, results, **slots, **op.attrs)
        return cinter.load(desc.finish(*self.outputs), params=desc.params, passes=passes)

    def run(self, model):
        (result,) = model.run(self.inputs).values()
        return np.concatenate(result) if isinstance(result, list) else result


def assert_pass(config, passes, ops, expected):
    optimised = config.compile(passes)
    assert optimised.ops == ops
    assert_close(config.run(optimised), config.run(config.compile([])))
    assert_close(config.run(optimised), expected, 1e-4)


def gru(projected, weight, is_reverse):
    size = len(weight)
    gates, candidate = np.split(weight.ravel().astype(np.float64), [2 * size * size])
    h, hidden = np.zeros(size), []
    for row in projected[::-1] if is_reverse else projected:
        u, r = np.split(1 / (1 + np.exp(-row[: 2 * size] - h @ gates.reshape(size, -1))), 2)
        h = (1 - u) * h + u * np.tanh(row[2 * size :] + (r * h) @ candidate.reshape(size, -1))
        hidden.append(h)
    return np.array(hidden[::-1] if is_reverse else hidden)


class TestOneDNNMultiGruFusePass:
    def sample_program_config(self, draw):
        input_dim_1, frame_size = map(int, draw.integers(1, 129, 2))
        with_bias = draw.integers(2)

        def generate(*shape):
            return draw.random(shape, np.float32)

        def fusion_gru_op(name, is_reverse):
            return OpConfig(
                type="fusion_gru",
                inputs={"X": ["x"], **{s: [f"{name}_{s}"] for s in ("WeightX", "WeightH", "Bias")}},
                outputs={"Hidden": [name], "XX": [f"{name}_xx"]},
                attrs={"is_reverse": is_reverse, "origin_mode": False, "use_mkldnn": True},
            )

        concat_op = OpConfig(
            type="concat",
            inputs={"X": ["forward", "reverse"]},
            outputs={"Out": ["concat_output"]},
            attrs={"axis": 1},
        )
        weights = {}
        for name in "forward", "reverse":
            weights[f"{name}_WeightX"] = generate(input_dim_1, 3 * frame_size)
            weights[f"{name}_WeightH"] = generate(frame_size, 3 * frame_size)
            weights[f"{name}_Bias"] = generate(1, 3 * frame_size)
        weights["forward_Bias"] *= with_bias
        return ProgramConfig(
            ops=[fusion_gru_op("forward", False), fusion_gru_op("reverse", True), concat_op],
            weights=weights,
            inputs={"x": [generate(3 * input_dim_1, input_dim_1)]},
            outputs=["concat_output"],
        )

    def test(self):
        assert cinter.is_compatible("multi_gru_fuse_pass")
        for seed in range(DRAWS):
            config = self.sample_program_config(np.random.default_rng(seed))
            x, w = config.inputs["x"][0].astype(np.float64), config.weights
            expected = [
                gru(x @ w[f"{n}_WeightX"] + w[f"{n}_Bias"], w[f"{n}_WeightH"], n == "reverse")
                for n in ("forward", "reverse")
            ]
            assert_pass(config, ["multi_gru_fuse_pass"], ["multi_gru"], np.hstack(expected))


class TestFCMishMkldnnFusePass:
    def sample_program_config(self, draw):
        x_shape = draw.integers(1, 129, draw.integers(2, 4))
        columns = draw.integers(1, 129)
        fc_op = OpConfig(
            type="fc",
            inputs={"Input": ["fc_x"], "W": ["fc_w"], "Bias": ["fc_bias"]},
            outputs={"Out": ["fc_out"]},
            attrs={
                "in_num_col_dims": len(x_shape) - 1,
                "activation_type": "",
                "padding_weights": False,
                "use_mkldnn": True,
            },
        )
        mish_op = OpConfig(type="mish", inputs={"X": ["fc_out"]}, outputs={"Out": ["mish_output"]})
        return ProgramConfig(
            ops=[fc_op, mish_op],
            weights={
                "fc_w": draw.standard_normal((x_shape[-1], columns), np.float32),
                "fc_bias": draw.standard_normal(columns, np.float32),
            },
            inputs={"fc_x": draw.standard_normal(x_shape, np.float32)},
            outputs=["mish_output"],
        )

    def test(self):
        assert cinter.is_compatible("fc_act_mkldnn_fuse_pass")
        for seed in range(DRAWS):
            config = self.sample_program_config(np.random.default_rng(seed))
            x, w = config.inputs["fc_x"].astype(np.float64), config.weights
            sums = x @ w["fc_w"] + w["fc_bias"]
            expected = sums * np.tanh(np.logaddexp(0, sums))
            assert_pass(config, ["fc_act_mkldnn_fuse_pass"], ["fc"], expected)


@pytest.mark.parametrize(
    ("bias_attr", "fuse_pass"), [(True, "fc_gru_fuse_pass"), (False, "mul_gru_fuse_pass")]
)
def test_fc_gru_fuse_pass(bias_attr, fuse_pass):
    dict_dim, emb_dim, hidden_dim = 128, 64, 512
    draw = np.random.default_rng(0)

    def xavier(rows, columns):
        return (draw.uniform(-1, 1, (rows, columns)) * (6 / (rows + columns)) ** 0.5).astype("f")

    embedding = OpConfig(
        "lookup_table_v2", {"W": ["table"], "Ids": ["step_data"]}, {"Out": ["emb"]}
    )
    fc = [OpConfig("mul", {"X": ["emb"], "Y": ["fc_w"]}, {"Out": ["x"]})]
    weights = {"table": xavier(dict_dim, emb_dim), "fc_w": xavier(emb_dim, 3 * hidden_dim)}
    if bias_attr:
        add = OpConfig(
            "elementwise_add", {"X": ["x"], "Y": ["fc_b"]}, {"Out": ["sum"]}, {"axis": 1}
        )
        fc.append(add)
        weights["fc_b"] = np.zeros(3 * hidden_dim, np.float32)
    dynamic_gru = OpConfig(
        "gru",
        {"Input": fc[-1].outputs["Out"], "Weight": ["gru_w"], "Bias": ["gru_b"]},
        {"Hidden": ["hidden"], "BatchGate": ["gates"]},
        {"is_reverse": True, "origin_mode": False},
    )
    weights |= {"gru_w": xavier(hidden_dim, 3 * hidden_dim)}
    weights |= {"gru_b": np.zeros((1, 3 * hidden_dim), np.float32)}
    ids = draw.integers(0, dict_dim, 16)
    config = ProgramConfig([embedding, *fc, dynamic_gru], weights, {"step_data": [ids]}, ["hidden"])

    expected = gru(
        weights["table"][ids].astype(np.float64) @ weights["fc_w"], weights["gru_w"], True
    )
    assert_pass(config, None, ["lookup_table_v2", "fusion_gru"], expected)
    assert cinter.is_compatible(fuse_pass)


@dataclass
class ReshapeCase:
    op_type: str
    ori_shape: tuple
    new_shape: tuple
    inferred_shape: tuple
    actual_shape: tuple = ()
    shape_tensor: tuple = ()

    def build(self, x):
        """Returns the builder, X, Out and what a run is fed."""
        builder = cinter.NetBuilder(self.op_type)
        feed = {"X": x} | {f"x{n}": np.int32([d]) for n, d in enumerate(self.shape_tensor)}
        if self.actual_shape:
            feed["Shape"] = np.int32(self.actual_shape)
        inputs = {name: builder.create_input(v.dtype, v.shape, name) for name, v in feed.items()}
        sizes = [inputs[f"x{n}"] for n in range(len(self.shape_tensor))]
        op = getattr(builder, self.op_type)
        out = op(inputs["X"], self.new_shape, inputs.get("Shape"), sizes)
        return builder, inputs["X"], out[0] if self.op_type == "reshape2" else out, feed


RESHAPES = [
    ReshapeCase(op_type, *case)
    for op_type in ("reshape2", "reshape")
    for case in [
        ((2, 60), (12, 10), (12, 10)),
        ((5, 25), (5, -1, 5), (5, 5, 5)),
        ((4, 25), (10, 10), (10, 10), (10, 10)),
        ((5, 20), (5, -1, 10), (5, 2, 10), (5, -1, 10)),
    ]
] + [
    ReshapeCase("reshape2", (6, 20), (0, -1, 20), (2, 3, 20), actual_shape=(2, 3, 20)),
    ReshapeCase("reshape2", (5, 20), (5, -1, 10), (5, 2, 10), shape_tensor=(5, -1, 10)),
    ReshapeCase("reshape2", (5, 20), (5, -1, 10), (5, 2, 10), (1, 2, 3, 4), (5, -1, 10)),
]


class TestReshape2OneDNNOp:
    @pytest.mark.parametrize("case", RESHAPES)
    def test_check_output_and_grad(self, case):
        data = np.random.default_rng(0).random(case.ori_shape, np.float32)
        builder, x, out, feed = case.build(data)
        mean = builder.reduce_mean(out)
        (grad,) = builder.gradients([mean], [x])
        model = builder.build({"Out": out, "mean": mean, "X@GRAD": grad}).compile()
        results = model.run(feed)
        assert_close(results["Out"], data.reshape(case.inferred_shape), 0)

        delta = 0.005
        steps = delta * np.eye(data.size, dtype=np.float32).reshape(-1, *data.shape)
        means = [[model.run(feed | {"X": data + s})["mean"] for s in (d, -d)] for d in steps]
        numeric = np.array([(up - down) / (2 * delta) for up, down in means])
        np.testing.assert_allclose(results["X@GRAD"].ravel(), numeric, rtol=0.005)

    @pytest.mark.parametrize("case", RESHAPES[:2])
    @pytest.mark.parametrize("dout_dtype", ["float32", "bfloat16"])
    def test_bf16(self, case, dout_dtype):
        data = np.random.default_rng(0).random(case.ori_shape).astype(bfloat16)
        builder, x, out, feed = case.build(data)
        dout = data.reshape(case.inferred_shape).astype(dout_dtype)
        (grad,) = builder.gradients([out], [x], [builder.constant(dout)])
        results = builder.build({"Out": out, "X@GRAD": grad}).compile().run(feed)
        assert results["Out"].tolist() == dout.tolist()
        assert results["X@GRAD"].tolist() == data.tolist()


SHAPES = [[10], [8, 5], [10, 3, 5], [1, 2, 4, 8]]
MORE_SHAPES = [[16, 4, 8, 32], [1], [512], [1024], [2048], [1, 1, 1, 1]]
DTYPES = ["float16", "float32", "float64", "bool", "uint8", "int32", "int64"]
FILLS = [
    *itertools.product(SHAPES + MORE_SHAPES, [123.456], ["float32"]),
    *itertools.product(SHAPES, [123.456, "1024", "0.12345678987654321"], DTYPES),
    *itertools.product(SHAPES, [True, 123, 123.456], [None]),
]


@pytest.mark.parametrize(("shape", "value", "dtype"), FILLS)
def test_fill_constant_op(shape, value, dtype):
    builder = cinter.NetBuilder("fill_constant")
    if dtype is None:
        builder.fill_constant(shape, value, "out")
    else:
        builder.fill_constant(shape, value, "out", dtype)
    prog = builder.build()
    res = prog.compile().run({})

    number = np.array(float(value) if isinstance(value, str) else value)
    if dtype and "int" in dtype:
        number = number.astype(np.int64)
    np.testing.assert_array_equal(
        res["out"], np.full(shape, number.astype(dtype or number.dtype)), strict=True
    )
