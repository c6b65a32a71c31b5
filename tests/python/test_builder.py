import pickle

import cinter
import numpy as np
import pytest
from support import assert_close, normal


def outputs_of(builder, outputs, inputs):
    """Of the program, and of one that was rebuilt from its pickle, which must be the same."""
    model = builder.build(outputs).compile()
    results = model.run(inputs)
    np.testing.assert_equal(pickle.loads(pickle.dumps(model)).run(inputs), results)
    return results


def test_operators_mean_what_they_do_in_numpy():
    weight = normal(3, 4, seed=1)
    formulas = [
        lambda x, n: 1 - x * 2 / 3 + x**2,
        lambda x, n: -abs(x) @ weight,
        lambda x, n: weight.T[:1] * x - 2 / (x + 9),
        lambda x, n: (x > 0) & ~(x >= 1) | (x == 5) ^ (x < -1),
        lambda x, n: n // 2 + 7 % n + (n & 3),
        lambda x, n: (n != 4).astype(np.float32),
    ]
    b = cinter.NetBuilder()
    values = b.create_input("float32", ["rows", 3], "x"), b.create_input(np.int64, [3], "n")
    inputs = {"x": normal(5, 3), "n": np.array([-3, 4, 5])}
    results = outputs_of(b, {str(k): f(*values) for k, f in enumerate(formulas)}, inputs)
    for result, formula in zip(results.values(), formulas, strict=True):
        assert_close(result, formula(*inputs.values()))


def test_methods_take_keywords_and_open_sizes():
    b = cinter.NetBuilder()
    x = b.create_input("float32", ["rows", 4], "x")
    both = b.concat([x, x])
    assert (x.dtype, x.shape) == ("float32", ("rows", 4))
    weight = normal(4, 2, seed=1)
    outputs = {
        "fc": b.fc(x, b.constant(weight), activation=cinter.Activation("leaky_relu", 0.5)),
        "filled": both + b.fill_constant(both.shape, 1.5, dtype="float32"),
        "exact": b.fill_constant([], 2**53 + 1),
        "top": b.top_k(x, k=1)[1],
        "sum": b.reduce_sum(x, dim=[1], keep_dim=True),
        "noise": b.gaussian_random([3]),
    }
    data = normal(3, 4)
    results = outputs_of(b, outputs, {"x": data})
    assert_close(results["fc"], np.maximum(data @ weight, data @ weight / 2))
    assert_close(results["filled"], np.tile(data, (2, 1)) + 1.5)
    assert results["exact"].item() == 2**53 + 1
    assert_close(results["top"], data.argmax(1, keepdims=True))
    assert_close(results["sum"], data.sum(1, keepdims=True))


def test_a_scan_runs_over_a_ragged_batch():
    def step(rows, states):
        total = states[0] * 0.5 + rows[0]
        return [total], [total]

    b = cinter.NetBuilder()
    x = b.create_input("float32", ["rows", 2], "x")
    (last,), (every,) = b.scan([x], [b.constant([[0.0, 0.0]])], step)
    batch = [normal(3, 2), normal(0, 2), normal(1, 2, seed=1)]
    results = outputs_of(b, {"last": last, "every": every}, {"x": batch})
    for rows, final, got in zip(batch, results["last"], results["every"], strict=True):
        total = np.zeros(2)
        for row, each in zip(rows, got, strict=True):
            total = total * 0.5 + row
            assert_close(each, total)
        assert_close(final, total)


def test_gru_options_reach_the_operator():
    b = cinter.NetBuilder()
    x, weight = b.create_input("float32", ["rows", 3], "x"), b.constant(np.zeros((1, 3), "float32"))
    outputs = {
        "default": b.gru(x, weight),
        "origin": b.gru(x, weight, options=cinter.GruOptions(origin_mode=True, activation="relu")),
    }
    results, update = outputs_of(b, outputs, {"x": [[1, 0, 2]]}), 1 / (1 + np.exp(-1))
    assert_close(results["default"], [[update * np.tanh(2)]])
    assert_close(results["origin"], [[(1 - update) * 2]])


def test_misuse_raises():
    b = cinter.NetBuilder()
    x = b.create_input("int32", [2, 3], "x")
    with pytest.raises(cinter.ShapeError, match=r"int32\[2,3\]"):
        x @ x
    with pytest.raises(ValueError, match="float64, not int32"):
        x + 0.5
    with pytest.raises(TypeError, match="expected a Value"):
        b.relu(np.ones(2))
    with pytest.raises(cinter.ShapeError, match="another builder"):
        cinter.NetBuilder().relu(x)
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(x > 0)
    with pytest.raises(ZeroDivisionError):
        b.scan([x], [], lambda rows, states: 1 / 0)


def test_control_flow_is_built_from_plain_functions_and_pickles():
    b = cinter.NetBuilder()
    x = b.create_input("float32", ["n"], "x")

    def body(kept, steps):
        smaller = b.gather(kept, b.reshape(b.nonzero(kept < b.reduce_max(kept)), [-1]))
        return smaller + b.fill_constant(smaller.shape, 1.0, "float32"), steps + 1

    start = b.constant(np.int64(0))
    kept, steps = b.while_loop(lambda kept, _: b.reduce_sum(kept) > 4, body, [x, start])
    y = b.cond(steps > 1, lambda: kept, lambda: b.concat([kept, x]))
    program = b.build({"y": y, "steps": steps})
    for model in program.compile(), pickle.loads(pickle.dumps(program)).compile():
        for given, expected, count in ([1, 9, 0, 3], [3], 3), ([1, 5], [2, 1, 5], 1), ([], [], 0):
            got = model.run({"x": np.float32(given)})
            assert (got["y"].tolist(), got["steps"]) == (expected, count)


def test_control_flow_refuses_what_does_not_fit():
    b = cinter.NetBuilder()
    x = b.create_input("float32", [2], "x")
    test = b.reduce_sum(x) > 0
    leaked = []
    with pytest.raises(cinter.ShapeError, match="must be a boolean"):
        b.cond(x, lambda: x, lambda: x)
    with pytest.raises(cinter.ShapeError, match="one element"):
        b.cond(x > 0, lambda: x, lambda: x)
    with pytest.raises(cinter.ShapeError, match="ranks 1 and 2"):
        b.cond(test, lambda: x, lambda: b.reshape(x, [1, 2]))
    with pytest.raises(cinter.ShapeError, match="returns 2 values, not 1"):
        b.while_loop(lambda _: test, lambda v: [v, v], [x])
    with pytest.raises(ZeroDivisionError):
        b.while_loop(lambda _: test, lambda _: 1 / 0, [x])
    b.while_loop(lambda _: test, lambda v: leaked.append(v * 2) or leaked[-1], [x])
    with pytest.raises(cinter.ShapeError, match="does not belong"):
        b.build({"y": leaked[-1]})
    assert b.build({"y": -x}).compile().run({"x": [1, 2]})["y"].tolist() == [-1, -2]


def test_calls_may_be_written_as_in_cinn():
    b = cinter.NetBuilder()
    x = b.create_input(type="float32", shape=[2, 4], id_hint="x")
    data = normal(2, 4)
    forms = [
        (b.fill_constant([1], 2.5, "out", "int32"), np.int32([2])),
        (b.fill_constant([1], "2", name="out", dtype="uint8", force_cpu=True), np.uint8([2])),
        (b.fill_constant([1], 2.5, "out", True), np.float64([2.5])),
        (b.fill_constant([1], 2.5, "float16"), np.float16([2.5])),
        (b.fill_constant([1], 2.5, np.float32), np.float32([2.5])),
        (b.constant([0.1], "c", "float64"), np.float64([0.1])),
        (b.constant(value=[[1], [2]], name="c", dtype="int8"), np.int8([[1], [2]])),
        (b.slice(x, [0, 1], [1, 0], [2, 4], [1, 1], [1, 2], [0]), data[1, ::2]),
        (b.slice(x, [1], [0], [4], [1], [3]), data[:, ::3]),
        (b.slice(x, [1], [0], [4], [1], strides=[2]), data[:, ::2]),
        (
            b.slice(x, axes=[1], starts=[1], ends=[2], infer_flags=[1], decrease_axis=[1]),
            data[:, 1],
        ),
        (b.slice(x, [1], [3], [0], [-2]), data[:, 3:0:-2]),
        (b.reduce_max(x, axis=[1], keepdim=True), data.max(1, keepdims=True)),
        (b.softmax(b.slice(x, [1], [0], [1]), [1], "accurate"), np.float32([[1], [1]])),
    ]
    results = outputs_of(b, {str(n): y for n, (y, _) in enumerate(forms)}, {"x": data})
    for result, (_, expected) in zip(results.values(), forms, strict=True):
        np.testing.assert_array_equal(result, expected, strict=True)
    with pytest.raises(TypeError, match="multiple values"):
        b.reduce_sum(x, dim=[0], axis=[1])


def test_a_program_may_find_its_own_outputs():
    b = cinter.NetBuilder()
    b.exp(b.fill_constant([1], 0.0, "zero"))
    assert outputs_of(b, None, {}) == {"zero": [0], "var_0": [1]}


def test_a_pickle_holds_each_weight_once():
    weight = normal(64, 64) / 8
    b = cinter.NetBuilder()
    x = b.create_input("float32", ["rows", 64], "x")
    (y,) = b.while_loop(lambda v: b.reduce_max(v @ weight) > 99, lambda v: v @ weight.copy(), [x])
    _, (z,) = b.scan([y @ weight], [], lambda rows, _: ([], [rows[0] @ weight]))
    expected = normal(3, 64, seed=1) @ weight @ weight
    model = b.build({"z": z}).compile()
    weight += 1
    stored = pickle.dumps(model)
    assert weight.nbytes < len(stored) < 1.2 * weight.nbytes
    assert_close(pickle.loads(stored).run({"x": normal(3, 64, seed=1)})["z"], expected)


def test_a_pickle_of_a_newer_version_says_so_first(monkeypatch):
    b = cinter.NetBuilder()
    program = b.build({"y": b.fill_constant([1], 1)})
    with monkeypatch.context() as patch:
        patch.setattr(cinter._pickles, "VERSION", cinter._pickles.VERSION + 1)
        stored = pickle.dumps(program).replace(b"_rebuild", b"_unknown")
    with pytest.raises(cinter.FileError, match="version 3, from a newer cinter"):
        pickle.loads(stored)
