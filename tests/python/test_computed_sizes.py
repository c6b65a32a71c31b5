"""Sizes that data decides. Each model compiles once, whatever its data."""

import itertools

import cinter
import numpy as np
import pytest
from graphs import RANDOM, agree, normal, parse
from support import assert_close


def feeds(name, values, **others):
    return [{name: value, **others} for value in values]


def sparse(*shape, share=0.5):
    return normal(*shape) * (RANDOM.random(shape) < share)


@pytest.mark.parametrize("dims", ["n", "n, 3", "a, b, c"])
def test_nonzero(dims):
    rank = dims.count(",") + 1
    arrays = [sparse(*[3] * rank, share=share) for share in (0.5, 0, 1)]
    arrays += [sparse(0, *[3] * (rank - 1)), np.full([3] * rank, np.nan, np.float32)]
    agree(parse(f"(float[{dims}] x) => (int64[] y) {{ y = NonZero(x) }}"), *feeds("x", arrays))


@pytest.mark.parametrize(
    "rounded",
    [
        "q = Div(real, three)  r = Floor(q)",
        "q = Div(real, three)  r = Ceil(q)",
        "r = Div(real, three)",
        "d = Neg(three)  a = Neg(real)  q = Div(a, d)  r = Ceil(q)",
        "a = Neg(real)  q = Div(a, three)  f = Floor(q)  r = Neg(f)",
        "d = Neg(three)  q = Div(real, d)  f = Cast<to = 7>(q)  r = Neg(f)",
        "r = Mul(real, share)",
        "q = Sqrt(real)  r = Round(q)",
    ],
)
def test_an_open_size_goes_through_floats(rounded):
    model = parse(
        f"""(float[n] x) => (float[] y, float[] z) {{
        size = Shape(x)  real = Cast<to = 1>(size)  {rounded}  count = Cast<to = 7>(r)
        y = Slice(x, zeros, count)
        end = Squeeze(count)  to = Cast<to = 1>(end)  z = Range(half, to, half) }}""",
        three=np.float32(3),
        share=np.float32(0.7),
    )
    agree(model, *feeds("x", [normal(n) for n in (10, 1, 2, 3, 30, 301)]))


@pytest.mark.parametrize("scale", [0.7, 1.1, 2.3])
def test_an_open_size_is_resized_by_any_scale(scale):
    model = parse(
        '(float[2, n] x) => (float[] y) { y = Resize<mode = "linear">(x, , scales) }',
        scales=np.float32([1, scale]),
    )
    agree(model, *feeds("x", [normal(2, n) for n in (10, 2, 9, 33)]))


def test_a_mask_feeds_layers_and_is_written_back():
    model = parse(
        """(float[n, 8] x) => (float[] y, float[] pairs) {
        top = ReduceMax<keepdims = 0>(x, ones)  keep = Greater(top, limit)
        found = NonZero(keep)  at = Transpose(found)  rows = GatherND(x, at)
        product = MatMul(rows, w)  new = Softmax(product)
        again = NonZero(keep)  back = Transpose(again)  y = ScatterND(x, back, new)
        turned = Transpose(rows)  pairs = MatMul(rows, turned) }""",
        w=normal(8, 8),
        limit=np.float32(1.5),
    )
    agree(model, *feeds("x", [normal(40, 8), normal(3, 8) / 9, normal(1, 8) + 9, normal(300, 8)]))


def test_memory_follows_the_count_and_not_its_bound():
    model = cinter.load(
        parse("""(float[n] x) => (float[] y) {
        at = NonZero(x)  row = Gather(x, at)  column = Transpose(row)  y = Mul(row, column) }""")
    )
    x = np.zeros(2_000_000, np.float32)
    x[[5, 70]] = 2, 3
    assert model.run({"x": x})["y"].tolist() == [[4, 6], [6, 9]]


@pytest.mark.parametrize("axis", ["", "<axis = 0>", "<axis = -1>"])
def test_compress(axis):
    model = parse(f"(float[a, b] x, bool[n] keep) => (float[] y) {{ y = Compress{axis}(x, keep) }}")
    masks = [[True, False, True], [False] * 3, [True], [False, True, True, True]]
    agree(model, *feeds("keep", masks, x=normal(4, 4)))


@pytest.mark.parametrize(
    "attributes", ["sorted = 1", "sorted = 0", "axis = 0", "axis = 1, sorted = 0"]
)
@pytest.mark.parametrize("dtype", ["float", "int64"])
def test_unique(attributes, dtype):
    model = parse(f"""({dtype}[a, b] x) => ({dtype}[] y, int64[] first, int64[] back, int64[] n) {{
        y, first, back, n = Unique<{attributes}>(x) }}""")
    arrays = [RANDOM.integers(-1, 2, shape) for shape in [(30, 2), (2, 30), (1, 1), (5, 5)]]
    agree(model, *feeds("x", [x.astype("float32" if dtype == "float" else dtype) for x in arrays]))


@pytest.mark.parametrize("centres", [0, 1])
def test_non_max_suppression(centres):
    model = parse(f"""(float[b, n, 4] boxes, float[b, c, n] scores, int64[1] most, float[1] overlap,
        float[1] least) => (int64[] y) {{
        y = NonMaxSuppression<center_point_box = {centres}>(boxes, scores, most, overlap,
          least) }}""")
    cases = [(2, 3, 40, 10, 0.3, 0), (1, 1, 200, 2**62, 0.1, -9), (1, 2, 5, 0, 0.5, 0)]
    cases += [(1, 1, 9, 4, 0.5, 9), (2, 1, 0, 4, 0.5, 0)]
    runs = [
        {
            "boxes": np.abs(normal(b, n, 4)) if centres else normal(b, n, 4),
            "scores": normal(b, c, n),
            "most": [most],
            "overlap": np.float32([overlap]),
            "least": np.float32([least]),
        }
        for b, c, n, most, overlap, least in cases
    ]
    agree(model, *runs)


BY_VALUE = {
    "y = Reshape(x, v)": [[4, 6], [-1, 2], [0, -1], [24, 1], [-1, 0], [0, 0]],
    "y = Expand(x, v)": [[1, 1, 1], [2, 4, 6], [0, 1, 6], [3, 4, 1]],
    "c = ReduceMax(x, ones)  y = Expand(c, v)": [[4, 5], [1, 1], [4, 0]],
    "y = Tile(x, v)": [[1, 1], [2, 3], [0, 2]],
    "y = Pad(x, v, half)": [[0, 0, 0, 0], [1, 2, 3, 0], [-1, 2, 1, -3]],
    'y = Pad<mode = "edge">(x, v)': [[0, 0, 0, 0], [7, 2, 3, 0]],
    'y = Pad<mode = "reflect">(x, v)': [[0, 0, 0, 0], [3, 2, 1, 5]],
    "y, at = TopK(x, v)": [[1], [6], [3]],
    "a, b = Split<axis = 1>(x, v)  y = Concat<axis = 1>(b, a)": [[1, 5], [6, 0], [3, 3]],
    'y = Resize<mode = "linear">(x, , , v)': [[4, 6], [7, 3], [1, 13]],
    "t = Tile(x, v)  s = Constant<value_floats = [0.7, 0.3333333]>()  y = Resize(t, , s)": [
        [1, 1],
        [5, 2],
        [3, 50],
    ],
    "c = ConstantOfShape(v)  y = Add(c, x)": [[4, 6], [1, 6], [1, 1]],
    "a, b = Split<num_outputs = 2>(v)  y = Slice(x, a, b, ones)": list(
        itertools.product([-99, -2, 0, 3, 6, 2**63 - 1], [-(2**63), -1, 0, 4, 99])
    ),
    "a, b = Split<num_outputs = 2>(v)  y = Slice(x, a, b, ones, last)": list(
        itertools.product([-99, -2, 0, 3, 99], [-(2**63), -1, 0, 4, 99])
    ),
    "a = Gather(v, zero)  b = Gather(v, one)  c = Gather(v, two)  r = Range(a, b, c)"
    "  y = Cast<to = 1>(r)": [[0, 5, 1], [9, -4, -3], [3, 3, 2], [2**60, 2**60 + 2, 1]],
    "n = Gather(v, zero)  r = Range(zero, n, one)  f = Cast<to = 1>(r)  y = Mul(x, f)": [[6], [1]],
}


@pytest.mark.parametrize("nodes", BY_VALUE)
def test_sizes_from_an_input(nodes):
    values = BY_VALUE[nodes]
    model = parse(f"(float[a, b] x, int64[{len(values[0])}] v) => (float[] y) {{ {nodes} }}")
    agree(model, *feeds("v", values, x=normal(4, 6)))


def test_a_predicted_length_goes_through_a_decoder():
    model = parse(
        """(float[n] durations) => (float[] y) {
        a = Abs(durations)  c = Ceil(a)  total = ReduceSum<keepdims = 0>(c)
        length = Cast<to = 7>(total)  frames = Range(zero, length, one)  f = Cast<to = 1>(frames)
        wave = Sin(f)  row = Unsqueeze(wave, front)
        wide = ConvTranspose<strides = [2], pads = [1, 1]>(row, up)
        mixed = Conv<auto_pad = "SAME_UPPER">(wide, taps)
        steps = Transpose<perm = [2, 0, 1]>(mixed)
        y = GRU<hidden_size = 4>(steps, w, r) }""",
        front=[0, 1],
        up=normal(1, 8, 4),
        taps=normal(5, 8, 3) / 4,
        w=normal(1, 12, 5),
        r=normal(1, 12, 4) / 2,
    )
    agree(model, *feeds("durations", [normal(n) * 3 for n in (1, 7, 40)]))


def test_a_rank_that_data_decides_takes_a_variant():
    model = parse("(float[n] x) => (int64[] y) { at = NonZero(x)  y = Squeeze(at) }")
    arrays = np.float32([[1, 0, 1], [1, 1, 1], [0, 1, 0], [1, 0, 0], [0, 0, 0]])
    agree(model, *feeds("x", arrays), compilations=2)


@pytest.mark.parametrize(
    ("nodes", "v", "message"),
    [
        ("y = Expand(x, v)", [2**30, 2**30, 1], "over the size limit"),
        ("e = Expand(x, v)  y = ReduceSum(e)", [2**39, 2**39, 2], "over the size limit"),
        ("y = Expand(x, v)", [2**62, 1, 1], "over the size limit"),
        ("y = Expand(x, v)", [-3, 1, 1], "the size -3 is negative"),
        ("y = Expand(x, v)", [1, 1, 3], "does not broadcast to 2, since it is 3"),
        ("y = Reshape(x, v)", [1, 3, 1], "the element counts differ by 1"),
        ("y = Reshape(x, v)", [2**32, 2**32, 0], "Reshape"),
        ("y = Reshape(x, v)", [-1, -1, 1], "only one size may be -1"),
        ("k = Slice(v, zeros, ones)  y, at = TopK(x, k)", [3, 0, 0], "TopK.*at most 2, but is 3"),
        ("n = Gather(v, zero)  y = Range(zero, n, one)", [2**63 - 1, 0, 0], "over the size limit"),
    ],
)
def test_a_wrong_size_fails_the_run_and_not_the_next(nodes, v, message):
    model = cinter.load(parse(f"(float[2] x, int64[3] v) => (float[] y) {{ {nodes} }}"))
    with pytest.raises(cinter.InputError, match=message):
        model.run({"x": normal(2), "v": v})
    assert model.run({"x": normal(2), "v": [1, 1, 2]})["y"].size > 0
    assert model.compilations == 1


def test_a_stream_carries_a_state_of_computed_size():
    model = cinter.load(
        parse("""(float[n] x, float[m] seen) => (float[] all, float[] total) {
        keep = Greater(x, half)  new = Compress(x, keep)  all = Concat<axis = 0>(seen, new)
        total = ReduceSum(all) }""")
    )
    stream, frames = model.stream({"all": "seen"}, {"seen": np.zeros(0)}), normal(6, 5)
    for frame in frames:
        total = stream.run({"x": frame})["total"]
    assert_close(stream.state["seen"], frames[frames > 0.5])
    assert_close(total, [frames[frames > 0.5].sum()])
    assert model.compilations == 1
