"""Paddle's loops, branches, tensor arrays, computed sizes and random ops, against NumPy."""

from contextlib import ExitStack

import cinter
import numpy as np
import pytest
from paddle_programs import ARRAY, BOOL, FLOAT32, INT32, INT64, Desc, Pir
from support import assert_close, command, normal

ROWS = (FLOAT32, [-1, 3])
NUMBER = (INT64, [])
SAMPLES = [{"x": normal(rows, 3, seed=seed)} for seed, rows in enumerate([4, 1, 7, 2, 5, 3])]
POSITIVE, NEGATIVE = ({"x": np.full((2, 3), sign, np.float32)} for sign in (1, -1))


def check(program, oracle, samples=SAMPLES):
    model = cinter.load(program)
    for inputs in samples:
        for got, expected in zip(model.run(inputs).values(), oracle(**inputs), strict=True):
            assert_close(got, expected)
    assert model.compilations == 1
    return model


def regions(program, folder):
    path = folder / ("m.json" if program.startswith(b"{") else "m.pdmodel")
    path.write_bytes(program)
    words = command("explain", path, "--stage", "graph").stdout.split()
    return [word for word in words if word in ("scan", "loop", "branch")]


def numbers(*values, **more):
    return [{"n": np.array(value), **more} for value in values]


def recurrence(x):
    states = [np.zeros(3)]
    for row in x:
        states.append(np.tanh(row + states[-1]))
    return np.stack(states)


def test_a_loop_over_time_is_a_scan(tmp_path):
    p = Desc(x=ROWS)
    p.declare("states", ARRAY)
    p.full(0, FLOAT32, "h", [3])
    with p.counting(p.length("x")) as t:
        p.op("tanh", "h", X=p.op("elementwise_add", X=p.pick("x", 0, t), Y="h"))
        p.append("states", "h")
    program = p.finish(p.op("tensor_array_to_tensor", X="states", use_stack=True), "h")
    check(program, lambda x: [recurrence(x)[1:], recurrence(x)[-1]])
    assert regions(program, tmp_path) == ["scan"]


def test_a_loop_that_changes_outer_values_in_place_and_reads_its_array_is_a_scan(tmp_path):
    p = Pir()
    x = p.input("x", [-1, 3])
    t, states = p.full(0), p.op("create_array")
    steps = p.op("floor_divide", p.op("numel", x), p.full(3))
    p.op("array_write_", states, p.op("full", shape=[3], value=0, dtype="float32"), t)
    goes_on = p.op("less_than", t, steps)

    def body():
        end = p.op("add", t, p.full(1))
        row = p.op("slice", x, t, end, axes=0, decrease_axis=0)
        h = p.op("tanh", p.op("add", row, p.op("array_read", states, t)))
        p.op("array_write_", states, h, p.op("increment_", t, value=1.0))
        p.op("assign_out_", p.op("less_than", t, steps), goes_on)
        return [goes_on]

    p.loop(goes_on, [], body)
    program = p.finish(p.op("array_to_tensor", states, use_stack=True), t)
    check(program, lambda x: [recurrence(x), len(x)])
    assert regions(program, tmp_path) == ["scan"]


def test_states_are_yielded_all_at_once():
    p = Pir()
    n = p.input("n", [], "i64")

    def body(a, b):
        return [p.op("less_than", b, n), b, p.op("add", a, b)]

    def oracle(n):
        a, b = 0, 1
        while a < n:
            a, b = b, a + b
        return a, b

    last = p.loop(p.op("less_than", p.full(0), n), [p.full(0), p.full(1)], body)
    check(p.finish(*last), oracle, numbers(10, 0, 1, 1000))


def test_nested_loops_with_a_branch():
    p = Desc(x=ROWS)
    p.full(0, FLOAT32, "total", [3])
    with p.counting(p.length("x")) as outer, p.counting(outer) as inner:
        row = p.pick("x", 0, inner)
        with p.when(p.is_positive(row)):
            p.op("elementwise_add", "total", X="total", Y=row)

    def oracle(x):
        return [sum((row for n in range(len(x)) for row in x[:n] if row.sum() > 0), np.zeros(3))]

    check(p.finish("total"), oracle)


def test_a_state_may_get_its_rank_in_the_first_iteration():
    p = Desc(x=ROWS)
    p.full(0, FLOAT32, "total")
    with p.counting(p.length("x")) as t:
        p.op("elementwise_add", "total", X=p.pick("x", 0, t), Y="total")
    model = check(p.finish("total"), lambda x: [x.sum(0)])
    assert_close(model.run({"x": normal(0, 3)})["total"], 0)


@pytest.mark.parametrize("has_placeholder", [False, True])
def test_a_variable_that_only_the_body_sets(has_placeholder):
    p = Desc(n=NUMBER)
    if has_placeholder:
        p.full(1.77113e27, FLOAT32, "last", [1])
    with p.counting("n") as t:
        p.op("elementwise_mul", "last", X=t, Y=t)
    model = check(p.finish("last"), lambda n: [(n - 1) ** 2], numbers(3, 1, 9))
    with pytest.raises(cinter.Error, match='"last" is read, but nothing has set it'):
        model.run({"n": np.array(0)})


def test_a_variable_of_a_block_hides_an_outer_one():
    p = Desc(x=ROWS)
    p.declare("a")
    p.op("scale", "a", X="x", scale=2.0)
    p.op("assign", "b", X="x")
    with p.when(p.is_positive("x")):
        p.declare("a")
        p.op("assign", "b", X=p.op("scale", "a", X="x", scale=3.0))
    check(p.finish("a", "b"), lambda x: [2 * x, 3 * x if x.sum() > 0 else x], [POSITIVE, NEGATIVE])


def two_blocks(between=lambda p: None):
    """The side that is not taken would fail: it reads row 5 of an x that is not positive."""
    p = Desc(x=ROWS)
    condition = p.is_positive("x")
    with p.when(condition):
        p.op("concat", "a", X="x x", axis=1)
    between(p)
    with p.when(p.op("logical_not", X=condition)):
        p.op("gather", "b", X="x", Index=p.full(5, shape=[1]))
    mask = p.op("cast", X=condition, in_dtype=BOOL, out_dtype=INT32)
    return p.finish(p.op("select_input", X="b a", Mask=mask))


def either(x):
    return [np.hstack([x, x]) if x.sum() > 0 else x[5:6]]


def test_two_blocks_and_their_select_are_one_branch(tmp_path):
    model = check(two_blocks(), either, [POSITIVE, {"x": -abs(normal(7, 3))}])
    assert regions(two_blocks(), tmp_path) == ["branch"]
    with pytest.raises(cinter.Error, match="5"):
        model.run(NEGATIVE)


def test_an_op_between_two_blocks_keeps_its_place():
    program = two_blocks(lambda p: p.op("scale", "x", X="x", scale=2.0))
    samples = [POSITIVE, {"x": -abs(normal(7, 3))}]
    check(program, lambda x: either(x if x.sum() > 0 else 2 * x), samples)


@pytest.mark.parametrize("choices", [2, 3])
def test_select_input_alone(choices):
    p = Desc(x=ROWS)
    names = " ".join(p.op("tile", X="x", repeat_times=[1, k + 1]) for k in range(choices))
    best = p.op("arg_max", X=p.pick("x", 0, p.full(0)), axis=0)
    samples = [{"x": np.eye(3, dtype=np.float32)[k:]} for k in range(choices)]
    program = p.finish(p.op("select_input", X=names, Mask=best))
    check(program, lambda x: [np.tile(x, x[0].argmax() + 1)], samples)


def test_an_if_yields_shapes_that_differ_and_changes_an_outer_array():
    p = Pir()
    x, array = p.input("x", [-1, 3]), p.op("create_array")
    condition = p.op("greater_than", p.op("max", x, reduce_all=True), p.full(0, "float32"))

    def then():
        p.op("array_write_", array, x, p.full(0))
        return [p.op("tile", x, p.full(2))]

    y = p.branch(condition, then, lambda: [x])
    check(
        p.finish(y, p.op("array_length", array)),
        lambda x: [np.tile(x, 2), [1]] if x.max() > 0 else [x, [0]],
        [POSITIVE, NEGATIVE],
    )


def test_an_array_of_uneven_items():
    p = Desc(x=ROWS, n=NUMBER)
    p.declare("items", ARRAY)
    p.declare("some", ARRAY)
    with p.counting(p.length("x")) as t:
        p.append("items", p.op("slice", Input="x", axes=[0], StartsTensor=t, ends=[2**31 - 1]))
    p.op("write_to_array", "items", X=p.op("abs", X="x"), I=p.full(0))
    p.op("slice", "some", Input="items", axes=[0], StartsTensor="n", ends=[2**31 - 1])
    outputs = [
        p.op("tensor_array_to_tensor", X=p.op("assign", X="some"), axis=0),
        p.op("slice", Input="items", axes=[0], starts=[-1], ends=[0], decrease_axis=[0]),
        p.op("read_from_array", X="items", I="n"),
    ]

    def oracle(x, n):
        items = [abs(x)] + [x[t:] for t in range(1, len(x))]
        return np.concatenate(items[n:]), items[-1], items[n]

    model = check(p.finish(*outputs), oracle, numbers(0, 2, -2, x=normal(5, 3)))
    with pytest.raises(cinter.Error, match="position 5 is outside"):
        model.run(numbers(5, x=normal(5, 3))[0])


def test_popping_shortens_the_array_itself():
    p = Pir()
    x, array = p.input("x", [-1, 3]), p.op("create_array")
    for position, kind in enumerate(["abs", "exp", "tanh"]):
        p.op("array_write_", array, p.op(kind, x), p.full(position))
    _, item = p.op("array_pop", array, results=2, index=1)
    tail = p.op("slice_array", array, p.full(1), p.full(9))
    outputs = item, p.op("array_to_tensor", tail), p.op("slice_array_dense", array, p.full(-2))
    check(p.finish(*outputs), lambda x: [np.exp(x), np.tanh(x), abs(x)])


def test_masks_and_unique():
    p = Desc(x=ROWS)
    mask = p.op("greater_than", X="x", Y=p.full(1, FLOAT32))
    p.op("masked_select", {"Y": "kept"}, X="x", Mask=mask)
    results = {"Out": "values", "Indices": "first", "Index": "inverse", "Counts": "counts"}
    p.op("unique", results, X=p.op("floor", X="x"), is_sorted=True, dtype=INT32)

    def oracle(x):
        return x[x > 1], np.argwhere(x > 1), *np.unique(np.floor(x).ravel(), True, True, True)

    program = p.finish("kept", p.op("where_index", Condition=mask), *results.values())
    check(program, oracle, [*SAMPLES, NEGATIVE])


def test_sizes_that_data_decides():
    p = Desc(x=(FLOAT32, [6]), n=NUMBER)
    p.op("sequence_mask", {"Y": "mask"}, X=p.op("unsqueeze2", X="n", axes=[0]), maxlen=-1)
    outputs = [
        p.op("reshape2", X="x", ShapeTensor=f"n {p.full(-1)}"),
        p.op("expand_v2", X="x", Shape=f"n {p.full(-1)}"),
        p.op("tile", X="x", RepeatTimes="n"),
        p.op("top_k_v2", X="x", K="n"),
        p.op("fill_constant", ShapeTensorList="n n", value=2.0),
        "mask",
    ]

    def oracle(x, n):
        tiled = np.tile(x, n)
        best, twos = np.sort(x)[::-1][:n], np.full((n, n), 2)
        return x.reshape(n, -1), tiled.reshape(n, 6), tiled, best, twos, np.ones((1, n))

    check(p.finish(*outputs), oracle, numbers(2, 1, 6, 3, x=normal(6)))


def test_computed_negative_numbers_keep_their_meaning():
    p = Desc(x=(FLOAT32, [6]), n=NUMBER)
    p.op("sequence_mask", {"Y": "mask"}, X=p.full(2, shape=[1]), MaxLenTensor="n")
    p.op("split", "head tail", X="x", SectionsTensorList=f"n {p.full(2)}")
    backwards = p.op("strided_slice", Input="x", axes=[0], starts=[5], EndsTensor="n", strides=[-1])

    def oracle(x, n):
        return x[n], x[:4], [np.arange(2 if n < 0 else n) < 2], x[: None if n < 0 else n : -1]

    program = p.finish(p.pick("x", 0, "n"), "head", "mask", backwards)
    check(program, oracle, numbers(4, -1, x=normal(6)))


def test_an_index_outside_its_axis_fails_the_run():
    p = Desc(x=ROWS, n=NUMBER)
    model = cinter.load(p.finish(p.pick("x", 0, "n")))
    for inputs in numbers(2, -3, **POSITIVE):
        with pytest.raises(cinter.Error, match=f"index {inputs['n']} is out of range"):
            model.run(inputs)


@pytest.mark.parametrize(
    ("kind", "given", "mean", "deviation"),
    [
        ("uniform_random", {"min": 1.0, "max": 4.0}, 2.5, 0.75**0.5),
        ("gaussian_random", {"mean": 3.0, "std": 2.0}, 3, 2),
        ("randint", {"low": -1, "high": 2}, 0, (2 / 3) ** 0.5),
    ],
)
def test_random_ops_repeat_only_with_a_seed(kind, given, mean, deviation):
    p = Desc(n=NUMBER)
    draws = [p.op(kind, ShapeTensorList="n", seed=seed, **given) for seed in (0, 7)]
    model = cinter.load(p.finish(*draws))
    (free, seeded), (other, same) = (model.run(x).values() for x in numbers(40000, 40000))
    assert (seeded == same).all()
    assert (free != other).any()
    assert_close(np.array([seeded.mean(), seeded.std()]), [mean, deviation], 0.03)


def test_random_ops_by_tensors():
    p = Pir()
    x = p.input("x", [])
    uniform = p.op("uniform", p.full(40000), x, p.full(1, "float32"), dtype="float32")
    model = cinter.load(p.finish(uniform, p.op("bernoulli", uniform)))
    for low in 0, 0.5:
        for draws in model.run({"x": np.array(low, np.float32)}).values():
            assert_close(draws.mean(), (low + 1) / 2, 0.02)
    assert model.compilations == 1


def test_gaps_in_blocks_count_only_if_they_are_needed():
    p = Desc(x=ROWS)
    p.op("assign", "a", X="x")
    p.op("assign", "b", X="x")
    with p.counting(p.length("x")):
        p.op("scale", "a", X="a", bias=1.0)
        with p.when(p.is_positive("x"), colour=1):
            p.op("inner_mystery", "b", X="b")
    program = p.finish("a", p.op("outer_mystery", X="b"))
    with pytest.raises(cinter.UnsupportedError, match=r"(?s)colour.*inner_mystery.*outer_mystery"):
        cinter.load(program)
    assert_close(cinter.load(program, outputs=["a"]).run(POSITIVE)["a"], POSITIVE["x"] + 2)


def test_arrays_are_neither_outputs_nor_tensors():
    for output, complaint in ("array", "is a tensor array"), ("y", "relu: a tensor array"):
        p = Desc(x=ROWS)
        p.declare("array", ARRAY)
        p.op("relu", "y", X="array")
        with pytest.raises(cinter.UnsupportedError, match=complaint):
            cinter.load(p.finish(output))


@pytest.mark.parametrize(
    ("block", "complaint"),
    [(9, "no block 9"), (-1, "no block -1"), (0, "0 contains itself"), (1, "belongs to two ops")],
)
def test_a_damaged_block_index(block, complaint):
    p = Desc(x=(BOOL, []))
    with p.when("x"):
        p.op("assign", "y", X="x")
    p.op("while", Condition="x", sub_block=block)
    with pytest.raises(cinter.FileError, match=complaint):
        cinter.load(p.finish("y"))


def nested_loops(depth):
    p = Desc(x=ROWS)
    with ExitStack() as stack:
        for _ in range(depth):
            stack.enter_context(p.counting(p.length("x")))
        p.op("tanh", "x", X="x")
    return p.finish("x")


def test_deep_nesting_is_refused():
    with pytest.raises(cinter.UnsupportedError, match="nested more than 64 deep"):
        cinter.load(nested_loops(65))
    with pytest.raises(cinter.UnsupportedError, match="nested too deeply"):
        cinter.load(nested_loops(12))
    p = Pir()
    x = p.input("x", [], "bool")

    def nest(depth):
        return [p.branch(x, lambda: nest(depth - 1), lambda: [x]) if depth else x]

    with pytest.raises(cinter.UnsupportedError, match="nested more than 64 deep"):
        cinter.load(p.finish(*nest(65)))


def test_damaged_regions():
    for tag, count, complaint in ("if", 1, "two regions"), ("while", 1, "2 values are given for 1"):
        p = Pir()
        x = p.input("x", [], "bool")
        region = p.region(lambda x=x: [x, x])
        p.op(tag, x, results=0, regions=[region] * count)
        with pytest.raises(cinter.FileError, match=complaint):
            cinter.load(p.finish(x))
