"""Loops, branches, sequences and optionals in ONNX files."""

import json
import re

import cinter
import numpy as np
import pytest
from graphs import agree, normal, parse
from support import assert_close, command

LENGTH = "shape = Shape(x)  steps = Gather(shape, zero)"
# The start of a body with one state, p, which becomes q.
BODY = "body = b (int64 t, bool c, float[] p) => (bool d, float[] q"
LIST_BODY = (
    "body = b (int64 t, bool c, seq(float[]) p) => (bool d, seq(float[]) q) { d = Identity(c)"
)


def rows(*lengths, width=3):
    return [{"x": normal(length, width)} for length in lengths]


def explain(data, folder, *words):
    (folder / "model.onnx").write_bytes(data)
    return command("explain", folder / "model.onnx", *words).stdout


def keras_gru(units):
    """As tf2onnx writes one: no trip count, its own counter, and the weights among the states."""
    return parse(
        """(float[batch, time, 6] x) => (float[] y, float[] h) {
        xs = Transpose<perm = [1, 0, 2]>(x)  shape = Shape(xs)  narrow = Cast<to = 6>(shape)
        steps = Gather(narrow, zero)  real = Cast<to = 1>(steps)  go = Less(nothing, real)
        batch = Gather(shape, ones)  both = Concat<axis = 0>(batch, width)
        h0 = Expand(nothing, both)
        count, h, a, b, limit, y = Loop(, go, start, h0, w, r, steps) <body = b (
            int64 t, bool c, int32 i, float[] p, float[] u, float[] v, int32 n) => (
            bool d, int32 j, float[] q, float[] u2, float[] v2, int32 n2, float[] o) {
          j = Add(i, step)  row = Gather(xs, i)  xw = MatMul(row, u)  hr = MatMul(p, v)
          xz, xr, xh = Split<axis = 1, num_outputs = 3>(xw)
          hz, hs, hh = Split<axis = 1, num_outputs = 3>(hr)
          sz = Add(xz, hz)  z = Sigmoid(sz)  sr = Add(xr, hs)  reset = Sigmoid(sr)
          gated = Mul(reset, hh)  sh = Add(xh, gated)  new = Tanh(sh)
          gap = Sub(p, new)  kept = Mul(z, gap)  q = Add(new, kept)  o = Identity(q)
          u2 = Identity(u)  v2 = Identity(v)  n2 = Identity(n)
          fj = Cast<to = 1>(j)  fn = Cast<to = 1>(n)  d = Less(fj, fn) }> }""",
        nothing=np.float32(0),
        start=np.int32(0),
        step=np.int32(1),
        width=[units],
        w=normal(6, 3 * units),
        r=normal(units, 3 * units) / units,
    )


def test_a_keras_recurrence_becomes_a_scan_with_its_projection_hoisted(tmp_path):
    data = keras_gru(16)
    agree(data, *({"x": normal(batch, time, 6)} for batch, time in [(1, 5), (3, 1), (17, 40)]))
    assert cinter.load(data).run({"x": normal(2, 0, 6)})["y"].shape == (0, 2, 16)
    assert "while" not in explain(data, tmp_path)
    kernels = [
        each["computes"] for each in json.loads(explain(data, tmp_path, "--json"))["kernels"]
    ]
    assert [each for each in kernels if '"xw"' in each and not each.startswith("scan")]
    assert [each for each in kernels if each.startswith("scan")]


LOOPS = {
    "a sort and a recurrence inside": f"""{LENGTH}  first = Gather(x, zeros)
        y, z = Loop(steps, yes, first) <{BODY}, float[] o) {{ d = Identity(c)
          row = Gather(x, t)  sum = Add(p, row)  best, at = TopK(sum, three)
          q = CumSum(best, one)  o = Cast<to = 1>(at) }}>""",
    "nested, as often as the outer has run": f"""{LENGTH}  first = Gather(x, zero)
        y, z = Loop(steps, yes, first) <{BODY}, float[] o) {{ d = Identity(c)
          q = Loop(t, yes, p) <body = inner (int64 u, bool e, float[] r) => (bool f, float[] s) {{
            f = Identity(e)  row = Gather(x, u)  sum = Add(r, row)  s = Tanh(sum) }}>
          o = Neg(q) }}>""",
    "a state that doubles": f"""y, z = Loop(two, yes, x) <{BODY}, float[] o) {{ d = Identity(c)
          s = Sin(p)  q = Concat<axis = 1>(s, p)  o = ReduceSum(q) }}>""",
    "a state that shrinks by its data": f"""flat = Reshape(x, last)
        y, z = Loop(, yes, flat) <{BODY}, float[] o) {{
          mean = ReduceMean(p)  keep = Greater(p, mean)  q = Compress(p, keep)
          n = Size(q)  d = Greater(n, one)  o = Identity(mean) }}>""",
    "rows written in place": f"""{LENGTH}  y, z = Loop(steps, yes, x) <{BODY}, float[] o) {{
          d = Identity(c)  at = Reshape(t, square)  total = ReduceMean(p, zeros)
          q = ScatterND(p, at, total)  o = Gather(p, t) }}>""",
    "a sum that starts as a scalar": f"""{LENGTH}
        y, z = Loop(steps, yes, half) <{BODY}, float[] o) {{
          d = Identity(c)  o = Gather(x, t)  q = Add(p, o) }}>""",
    "states that trade places": f"""{LENGTH}  other = Cos(x)
        y, z = Loop(steps, yes, x, other) <body = b (int64 t, bool c, float[] p, float[] r) => (
          bool d, float[] q, float[] s) {{ d = Identity(c)  q = Identity(r)  s = Identity(p) }}>""",
    "a growing prefix": f"""{LENGTH}  y, z = Loop(steps, yes, x) <{BODY}, float[] o) {{
          d = Identity(c)  end = Add(t, ones)  prefix = Slice(x, zeros, end)
          o = ReduceMax(prefix, zeros)  q = Sub(p, o) }}>""",
    "a slice by the counter": f"""{LENGTH}  first = Gather(x, zeros)
        y, z = Loop(steps, yes, first) <{BODY}, float[] o) {{ d = Identity(c)
          start = Unsqueeze(t, zeros)  end = Add(start, ones)  row = Slice(x, start, end)
          q = Max(p, row)  o = Squeeze(q, zeros) }}>""",
    "a branch on the counter": f"""{LENGTH}  y, z = Loop(steps, yes, x) <{BODY}, float[] o) {{
          d = Identity(c)  odd = Mod(t, two)  test = Equal(odd, one)
          q = If(test) <then_branch = a () => (float[] r) {{ r = Concat<axis = 0>(p, x) }},
                        else_branch = e () => (float[] s) {{ s = Slice(p, last, big) }}>
          o = ReduceSum(q) }}>""",
    "outputs of a computed size": f"""{LENGTH}  y, z = Loop(steps, yes, x) <{BODY}, float[] o) {{
          d = Identity(c)  q = Add(p, p)  flat = Reshape(p, last)
          keep = Greater(flat, nothing)  o = Compress(flat, keep) }}>""",
    "appending along the last axis": f"""{LENGTH}  y, z = Loop(steps, yes, x) <{BODY}, float[] o) {{
          d = Identity(c)  f = Cast<to = 1>(t)  o = Mul(x, f)  q = Concat<axis = 1>(p, o) }}>""",
}


@pytest.mark.parametrize("loop", LOOPS)
def test_loop(loop):
    graph = f"(float[n, 3] x) => (float[] y, float[] z) {{ {LOOPS[loop]} }}"
    weights = {"three": [3], "square": [1, 1], "big": [999], "nothing": np.float32(0)}
    agree(parse(graph, **weights), *rows(4, 1, 9))


@pytest.mark.parametrize(
    "test", ["Less(j, n)", "LessOrEqual(j, n)", "Greater(n, j)", "Equal(j, n)"]
)
@pytest.mark.parametrize("step", [1, 3])
def test_a_counter_decides_the_trips_as_a_run_would(test, step):
    model = parse(
        f"""(int64 most, bool go, int64 n) => (int64 y, float[] z) {{
        y, z = Loop(most, go, minus, half) <body = b (int64 t, bool c, int64 i, float[] p) => (
          bool d, int64 j, float[] q) {{ j = Add(i, step)  d = {test}  q = Add(p, half) }}> }}""",
        step=step,
    )
    cases = [
        (most, go, n) for most in (-1, 0, 3, 99) for go in (True, False) for n in (-5, 0, 2, 8)
    ]
    agree(model, *(dict(zip(["most", "go", "n"], case, strict=True)) for case in cases))


def test_a_decoder_as_paddle_exports_it_counts_in_floats(tmp_path):
    model = parse(
        """(float[n, 3] x) => (float[] y) { blank = ConstantOfShape(size)
        count, y = Loop(most, yes, zeros, blank) <body = b (
            int64 t, bool c, int64[1] i, float[] p) => (bool[1] d, int64[1] j, float[] q) {
          real = Cast<to = 1>(i)  next = Add(real, unit)  j = Cast<to = 7>(next)  d = Less(j, five)
          keys = MatMul(x, w)  row = Slice(p, i, j)  sum = Add(keys, row)  mixed = Mul(sum, next)
          new = ReduceMax(mixed, zeros)  at = Unsqueeze(i, zeros)
          q = ScatterND(p, at, new) }> }""",
        size=[5, 3],
        most=[1024],
        five=[5],
        unit=np.float32([1]),
        w=normal(3, 3),
    )
    agree(model, *rows(4, 1))
    before, inside, _ = re.split(r"(?:while|end) \[runtime\]", explain(model, tmp_path))
    assert '"keys"' in before and '"keys"' not in inside
    assert inside.count("[jit]") == 1


def test_appending_takes_linear_time():
    """It would take minutes if each iteration copied what is there."""
    model = cinter.load(
        parse(f"""(float[1, 64] x, float limit) => (float[] y, float[] z) {{
        y, z = Loop(, yes, x) <{BODY}, float[] o) {{ o = Gather(p, last)  next = Add(o, half)
          q = Concat<axis = 0>(p, next)  top = ReduceMax<keepdims = 0>(next)
          d = Less(top, limit) }}> }}""")
    )
    y, z = model.run({"x": np.zeros((1, 64)), "limit": 100_000}).values()
    assert_close(y[:, 9], np.arange(200_001) / 2)
    assert_close(z[:, 0], y[:-1])


@pytest.mark.parametrize("is_list", [False, True])
def test_appending_in_branches_takes_linear_time(is_list):
    kind = "seq(float[])" if is_list else "float[]"
    add = "SequenceInsert" if is_list else "Concat<axis = 0>"
    model = cinter.load(
        parse(
            f"""(float[n, 64] x) => (float[] y) {{ {LENGTH}
        none = {"SequenceEmpty()" if is_list else "Slice(x, zeros, zeros)"}
        all = Loop(steps, yes, none) <body = b (int64 t, bool c, {kind} p) => (bool d, {kind} q) {{
          d = Identity(c)  at = Unsqueeze(t, zeros)  row = Gather(x, at)
          top = ReduceMax<keepdims = 0>(row)  once = Greater(top, low)  twice = Greater(top, high)
          q = If(once) <else_branch = e () => ({kind} same) {{ same = Identity(p) }},
            then_branch = f () => ({kind} more) {{ longer = {add}(p, row)
              more = If(twice) <then_branch = g () => ({kind} u) {{ u = {add}(longer, row) }},
                else_branch = h () => ({kind} v) {{ v = Identity(longer) }}> }}> }}>
        y = {"ConcatFromSequence<axis = 0>" if is_list else "Identity"}(all) }}""",
            low=np.float32(2),
            high=np.float32(2.5),
        )
    )
    x = normal(200_000, 64)
    times = (x.max(1) > 2).astype(int) + (x.max(1) > 2.5)
    assert np.array_equal(model.run({"x": x})["y"], x.repeat(times, 0))


def test_equal_sizes_that_are_found_before_a_scan_stay_known_in_it():
    """Both nodes count their samples from the same boxes."""
    model = parse(f"""(float[n, 1, 2, 4, 4] x, float[1, 4] box) => (float[] y, float[] z) {{
        {LENGTH}  first = Gather(x, zero)
        y, z = Loop(steps, yes, first) <{BODY}, float[] o) {{ d = Identity(c)
          row = Gather(x, t)  q = Add(p, row)
          a = RoiAlign(p, box, zeros)  b = RoiAlign(q, box, zeros)  o = Mul(a, b) }}> }}""")
    agree(model, {"x": normal(3, 1, 2, 4, 4), "box": np.float32([[0, 1, 3, 3]])})


def test_a_scan_holds_what_a_loop_can():
    model = parse(
        """(float[n, 3] x) => (float[] y, float[] z) { first = Gather(x, zero)
        y, z = Scan<num_scan_inputs = 1, scan_input_directions = [1], scan_output_axes = [1],
          body = b (float[] p, float[] row) => (float[] q, float[] o) {
            sum = Add(p, row)  best, at = TopK(sum, three)  q = CumSum(best, zero)
            o = Tanh(q) }>(first, x) }""",
        three=[3],
    )
    agree(model, *rows(4, 1, 9))


def test_a_batched_scan_has_lengths():
    model = parse(
        """(int64[b] lengths, float[b, 2] h, float[b, n, 2] x) => (float[] y, float[] z) {
        y, z = Scan<num_scan_inputs = 1, directions = [1], body = b (float[2] p, float[2] row) => (
          float[2] q, float[2] o) { q = Add(p, row)  o = Tanh(q) }>(lengths, h, x) }""",
        opset=8,
    )
    agree(model, {"lengths": [4, 1, 3], "h": normal(3, 2), "x": normal(3, 4, 2)})


LISTS = {
    "read back": f"""none = SequenceEmpty()  {LENGTH}
        all = Loop(steps, yes, none) <{LIST_BODY} row = Gather(x, t)
        q = SequenceInsert(p, row, zero) }}>
        a = SequenceAt(all, minus)  less = SequenceErase(all, zero)  more = SequenceInsert(less, a)
        y = ConcatFromSequence<axis = 1, new_axis = 1>(more)""",
    "items of different lengths": f"""none = SequenceEmpty()  {LENGTH}
        all = Loop(steps, yes, none) <{LIST_BODY} end = Add(t, ones)  part = Slice(x, zeros, end)
          turned = Transpose(part)  q = SequenceInsert(p, turned) }}>
        joined = ConcatFromSequence<axis = 1>(all)  first = SequenceAt(all, zero)
        y = Add(joined, first)""",
    "each from the one before": f"""row = Gather(x, zero)  start = SequenceConstruct(row)  {LENGTH}
        all = Loop(steps, yes, start) <{LIST_BODY} before = SequenceAt(p, t)  new = Gather(x, t)
          sum = Add(before, new)  q = SequenceInsert(p, sum) }}>
        y = ConcatFromSequence<axis = 0>(all)""",
    "filtered": f"""start = SequenceConstruct(x)  {LENGTH}
        all = Loop(steps, yes, start) <{LIST_BODY} at = Unsqueeze(t, zeros)  row = Gather(x, at)
          top = ReduceMax<keepdims = 0>(row)  test = Greater(top, half)
          q = If(test) <then_branch = a () => (seq(float[]) r) {{ r = SequenceInsert(p, row) }},
                        else_branch = e () => (seq(float[]) s) {{ s = Identity(p) }}> }}>
        y = ConcatFromSequence<axis = 0>(all)""",
    "chunks": """all = SplitToSequence(x, two)  a = SequenceAt(all, minus)
        n = SequenceLength(all)  f = Cast<to = 1>(n)  y = Mul(a, f)""",
    "slices": """all = SplitToSequence<axis = 0, keepdims = 0>(x)  a = SequenceAt(all, minus)
        more = SequenceInsert(all, a, zero)
        y = ConcatFromSequence<axis = -1, new_axis = 1>(more)""",
    "given lengths": """all = SplitToSequence<axis = 1>(x, lengths)  less = SequenceErase(all, one)
        y = ConcatFromSequence<axis = 1>(less)""",
    "mapped": """all = SplitToSequence(x, two)
        each = SequenceMap<body = b (float[] a, float h) => (float[] o) { s = Softmax<axis = 0>(a)
          o = Mul(s, h) }>(all, half)
        y = ConcatFromSequence<axis = 0>(each)""",
    "an optional from a branch": """top = ReduceMax<keepdims = 0>(x)  test = Greater(top, half)
        maybe = If(test) <then_branch = a () => (optional(float[]) r) { r = Optional(x) },
          else_branch = e () => (optional(float[]) s) { s = Optional<type = float[]>() }>
        has = OptionalHasElement(maybe)
        y = If(has) <then_branch = f () => (float[] u) { u = OptionalGetElement(maybe) },
          else_branch = g () => (float[] v) { v = ReduceSum(x) }>""",
}


@pytest.mark.parametrize("kind", LISTS)
def test_sequences_and_optionals(kind):
    model = parse(f"(float[n, 3] x) => (float[] y) {{ {LISTS[kind]} }}", lengths=[1, 1, 1])
    agree(model, *rows(4, 1, 9), {"x": -np.abs(normal(2, 3))})


def branching(then, otherwise, inputs="float[n, 3] x", before=""):
    return parse(f"""({inputs}, float key) => (float[] y) {{ {before}  test = Greater(key, half)
        y = If(test) <then_branch = a () => (float[] r) {{ {then} }},
                      else_branch = b () => (float[] s) {{ {otherwise} }}> }}""")


def keyed(*keys):
    return [{"x": normal(4 + n, 3), "key": np.float32(key)} for n, key in enumerate(keys)]


def test_branches_may_differ_in_shape_or_even_in_rank():
    agree(branching("r = Transpose(x)", "s = ReduceSum(x)"), *keyed(1, 0, 1))
    agree(branching("r = Neg(x)", "s = Reshape(x, last)"), *keyed(1, 0, 2, -1), compilations=2)


@pytest.mark.parametrize(
    "failing",
    [
        "far = Constant<value_ints = [99]>()  r = Gather(x, far)",
        "n = Div(one, zero)  f = Cast<to = 1>(n)  r = Mul(x, f)",
        "wrong = Constant<value_floats = [1.0, 2.0]>()  r = Add(x, wrong)",
    ],
)
def test_a_branch_fails_only_the_runs_that_take_it(failing):
    model = cinter.load(branching(failing, "s = Neg(x)"))
    taken, other = keyed(1, 0)
    assert_close(model.run(other)["y"], -other["x"])
    with pytest.raises(cinter.InputError, match='node "[rn]"'):
        model.run(taken)
    assert model.compilations == 1


def test_a_branch_guards_an_empty_selection():
    model = parse("""(float[n] x) => (float[] y) {
        keep = Greater(x, half)  kept = Compress(x, keep)  n = Size(kept)  test = Greater(n, zero)
        y = If(test) <then_branch = a () => (float[] r) { r = Gather(kept, last) },
                      else_branch = b () => (float[] s) { s = Identity(kept) }> }""")
    agree(model, *({"x": np.float32(x)} for x in ([1, 0, 2], [0, 0], [7])))


@pytest.mark.parametrize(
    ("nodes", "error", "message"),
    [
        ("all = SplitToSequence(x)  y = Relu(all)", cinter.InputError, "takes tensors"),
        ("y = SplitToSequence(x)", cinter.UnsupportedError, 'output "y" is a sequence'),
        ("all = SplitToSequence(x)  y = SequenceAt(all, two)", cinter.InputError, "outside a list"),
        ("y = SequenceLength(x)", cinter.InputError, "expected a list"),
        (
            "o = Optional<type = float[]>()  y = OptionalGetElement(o)",
            cinter.InputError,
            "no value",
        ),
        (
            f"y = Loop(two, yes, x) <{BODY}) {{ d = Identity(c)  q = Cast<to = 7>(p) }}>",
            cinter.InputError,
            "float32 meets int64",
        ),
        (
            f"y = Loop(two, yes, x) <{BODY}) {{ d = Identity(c)  q = Unsqueeze(p, zeros) }}>",
            cinter.UnsupportedError,
            "ranks 3 and 4",
        ),
        (
            f"q, y = Loop(two, yes, x) <{BODY}, float[] o) {{ d = Identity(c)"
            "  q = Concat<axis = 0>(p, p)  o = Identity(p) }>",
            cinter.InputError,
            "must equal",
        ),
    ],
)
def test_misuse_is_named(nodes, error, message):
    with pytest.raises(error, match=message):
        cinter.load(parse(f"(float[n, 3] x) => (float[] y) {{ {nodes} }}")).run(rows(2)[0])


def test_loops_that_nest_too_deeply_are_refused_and_not_traced_for_ever():
    nodes = "q0 = Concat<axis = 0>(p0, p0)"
    for n in range(30):
        nodes = f"""q{n + 1} = Loop(two, yes, p{n + 1}) <body = b (int64 t{n}, bool c{n},
          float[] p{n})
            => (bool c{n}, float[] q{n}) {{ {nodes} }}>"""
    with pytest.raises(cinter.UnsupportedError, match="nested too deeply"):
        cinter.load(parse(f"(float[n] p30) => (float[] q30) {{ {nodes} }}"))


def test_check_explain_and_the_cache_serve_a_loop(tmp_path, monkeypatch):
    graph = f"(float[n, 3] x) => (float[] y, float[] z) {{ {LOOPS['a branch on the counter']} }}"
    data = parse(graph, big=[999])
    steps = [
        line.split()[0] for line in explain(data, tmp_path).splitlines() if "[runtime]" in line
    ]
    assert [word for word in steps if word not in ("size", "swap")] == [
        "while",
        "if",
        "else",
        "end",
        "end",
    ]
    command("check", tmp_path / "model.onnx", "--shape", "x=5x3")
    monkeypatch.delenv("CINTER_CACHE_MB")
    monkeypatch.setenv("CINTER_CACHE_DIR", str(tmp_path / "cache"))
    agree(data, *rows(4))
    assert agree(data, *rows(7), compilations=0).cache_hits == 1
