"""Marked input values go through every kind of specialisation, and the cache is searched."""

import cinter
import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from support import assert_close, command

f32 = np.float32
REAL, OTHER = f32(1.3371234), f32(2.7182317)
WHOLE, PLACE = 0x5EC2E7ED, 987_653
X = np.arange(24, dtype=f32).reshape(1, 1, 4, 6) * REAL + OTHER
TABLE = np.arange(1_000_000, dtype=f32)
BRANCHES = """y = If(test) <then_branch = a () => (float[] t) { t = Neg(x) },
                            else_branch = b () => (float[] e) { e = ReduceMax<keepdims = 0>(x) }>"""
TOTAL = "up = Ceil(v)  total = ReduceSum<keepdims = 0>(up)"
SIZES = f"{TOTAL}  whole = Cast<to = 7>(total)  n = Unsqueeze(whole, zeros)"
AXIS = f"{SIZES}  y = ReduceSum<keepdims = 0>(x, n)"
WEIGHTS = {"zero": f32(0), "one": f32(1), "zeros": [0], "ten": 10, "million": f32(1e6)}

# The nodes, the marked input v, the result, and whether the variant may be stored.
KINDS = {
    "length from floats": (f"{TOTAL}  y = Range(zero, total, one)", [REAL, OTHER], range(5), True),
    "shape from floats": (f"{SIZES}  y = ConstantOfShape(n)", [REAL, OTHER], np.zeros(5), True),
    "count from floats": (f"{SIZES}  y, at = TopK(x, n)", [REAL, OTHER], X[..., :0:-1], True),
    "shape from an id": (
        "n = Mod(v, ten)  y = Expand(one, n)",
        [WHOLE],
        np.ones(WHOLE % 10),
        True,
    ),
    "axis from an id": (
        "n = Mod(v, v)  y = ReduceSum<keepdims = 0>(x, n)",
        [WHOLE],
        X[0],
        True,
    ),
    "range from a float": (
        "end = Add(v, one)  y = Range(v, end, one)",
        REAL,
        [REAL],
        True,
    ),
    "range by a float": ("y = Range(zero, one, v)", REAL / 2, [0, REAL / 2], True),
    "range from an id": (
        "end = Add(v, ten)  y = Range(v, end, ten)",
        WHOLE,
        [WHOLE],
        True,
    ),
    "range to a size": (
        "n = Size(x)  start = Neg(v)  y = Range(start, n, v)",
        WHOLE,
        [-WHOLE, 0],
        True,
    ),
    "branch on a counter": (f"test = Greater(v, ten)  {BRANCHES}", WHOLE, -X, True),
    "branch on a negative": (f"test = Greater(v, ten)  {BRANCHES}", -WHOLE, X.max(), True),
    "branch on an unsigned": (f"test = Cast<to = 9>(v)  {BRANCHES}", np.uint32(WHOLE), -X, True),
    "start of a slice": (
        "end = Add(v, ten)  y = Slice(table, v, end)",
        [PLACE],
        TABLE[PLACE:][:10],
        True,
    ),
    "step of a slice": (
        "n = Shape(table)  y = Slice(table, zeros, n, zeros, v)",
        [PLACE],
        [0, PLACE],
        False,
    ),
    "scale": ("y = Resize(x, , v)", [f32(1), f32(1), f32(1), 1 / OTHER], X[..., [1, 4]], False),
    "default": ("y = Mul(x, v)", REAL, X * REAL, True),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.delenv("CINTER_CACHE_MB")
    monkeypatch.setenv("CINTER_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def model_of(nodes, v, has_default=False):
    """The table is computed, since a weight that held every number would hold the marks too."""
    model = parser.parse_model(f"""<ir_version: 9, opset_import: ["": 18]>
        g (float[a, b, c, d] x) => (float[] y) {{ table = Range(zero, million, one)  {nodes} }}""")
    dtype = onnx.helper.np_dtype_to_tensor_dtype(v.dtype)
    model.graph.input.append(onnx.helper.make_tensor_value_info("v", dtype, v.shape))
    weights = WEIGHTS | ({"v": np.ones_like(v)} if has_default else {})
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()
    )
    return model.SerializeToString()


def spellings(*arrays):
    """Each marked number as code or a message might hold it."""
    for number in np.concatenate([np.ravel(array).astype(float) for array in arrays]):
        if number != round(number):
            yield from (f32(number).tobytes(), number.tobytes(), f"{number:.6f}"[:-1].encode())
        elif abs(number) > 1000:
            for near in number - 1, number, number + 1:
                yield from (np.int64(near).tobytes()[:4], str(abs(int(near))).encode())


def contents(folder):
    return b"".join(path.name.encode() + path.read_bytes() for path in folder.iterdir())


@pytest.mark.parametrize("kind", KINDS)
def test_no_marked_value_reaches_the_cache(kind, folder):
    nodes, v, expected, is_stored = KINDS[kind]
    v = np.asarray(v)
    data = model_of(nodes, v, has_default=kind == "default")
    for is_first in True, False:
        model = cinter.load(data)
        for_the_default = model.compilations if kind == "default" else 0
        assert_close(model.run({"x": X, "v": v})["y"], np.asarray(expected))
        assert model.compilations - for_the_default == (is_first or not is_stored)
    stored = contents(folder)
    assert [mark for mark in spellings(X, v) if mark in stored] == []


def test_the_search_finds_a_value_that_the_model_holds(folder):
    b = cinter.NetBuilder()
    b.build({"y": b.create_input("float32", [4], "x") * REAL}).compile()
    assert any(mark in contents(folder) for mark in spellings(REAL))


def test_data_that_gives_the_same_axis_leaves_the_same_cache(folder, tmp_path):
    """Not even a digest of the data is there."""
    path = tmp_path / "model.onnx"
    path.write_bytes(model_of(AXIS, f32([0, 0])))
    np.save(tmp_path / "x.npy", X)
    left = []
    for v in [REAL, OTHER - 2], [2.5, -0.25]:
        np.save(tmp_path / "v.npy", f32(v))
        command("run", path, "--input", "x=x.npy", "--input", "v=v.npy", cwd=tmp_path)
        left.append({entry.name: entry.read_bytes() for entry in folder.iterdir()})
        folder.rename(tmp_path / f"cache{len(left)}")
    assert left[0] == left[1]
    assert any(b"\x7fELF" in entry for entry in left[0].values()), "no code was stored"


def test_a_variant_serves_all_data_that_gives_its_axis():
    model = cinter.load(model_of(AXIS, f32([0, 0])))
    for v, axis, compilations in (
        ([1.5, 0.5], 3, 1),
        ([2.1, 0], 3, 1),
        ([1, 1], 2, 2),
        ([0, 3], 3, 2),
    ):
        assert_close(model.run({"x": X, "v": f32(v)})["y"], X.sum(axis))
        assert model.compilations == compilations
