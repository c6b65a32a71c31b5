"""Attention in the forms that files have, against NumPy in float64, in linear memory."""

import json

import cinter
import numpy as np
import pytest
from graphs import normal, parse
from support import assert_close, command

HEADS, SIZE = 3, 20
TENSOR = f"float[batch, {HEADS}, time, {SIZE}]"
SCORES = "kt = Transpose<perm = [0, 1, 3, 2]>(k)  raw = MatMul(q, kt)  s = Mul(raw, scale)"
SPREAD = "row = Unsqueeze(keep, middle)"
PAIRS = "shape = Shape<start = 1>(keep)  square = Concat<axis = 0>(shape, shape)"
MIX = "p = Softmax(masked)  y = MatMul(p, v)"
# The nodes, and whether they heed the padding and are causal.
FORMS = {
    "op": ("y = Attention(q, k, v)", False, False),
    "causal op with a mask": (
        f"{SPREAD}  y = Attention<is_causal = 1>(q, k, v, row)",
        True,
        True,
    ),
    "spelled out, with the mask expanded first": (
        f"""{SCORES}  {SPREAD}  {PAIRS}  wide = Expand(row, square)  kept = Cast<to = 1>(wide)
        gone = Sub(unit, kept)  bias = Mul(gone, low)  masked = Add(s, bias)  {MIX}""",
        True,
        False,
    ),
    "spelled out, causal": (
        f"""{SCORES}  {PAIRS}  all = Expand(yes, square)  seen = Trilu<upper = 0>(all)
        masked = Where(seen, s, low)  {MIX}""",
        False,
        True,
    ),
    "with the heads among the batch": (
        f"""{SCORES}  {SPREAD}  hidden = Where(row, s, low)  {PAIRS}
        dims = Concat<axis = 0>(last, square)  flat = Reshape(hidden, dims)  p = Softmax(flat)
        tail = Shape<start = 2>(v)  rows = Concat<axis = 0>(last, tail)  values = Reshape(v, rows)
        mixed = MatMul(p, values)  whole = Shape(v)  y = Reshape(mixed, whole)""",
        True,
        False,
    ),
}


def expected(q, k, v, seen):
    scores = np.where(seen, q.astype(np.float64) @ k.swapaxes(2, 3) / SIZE**0.5, -np.inf)
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True) @ v


@pytest.mark.parametrize("form", FORMS)
def test_it_is_right_and_keeps_no_square_of_scores(form, tmp_path):
    nodes, is_padded, is_causal = FORMS[form]
    inputs = f"{TENSOR} q, {TENSOR} k, {TENSOR} v, bool[batch, time] keep"
    numbers = {"scale": SIZE**-0.5, "unit": 1, "low": -1e30}
    weights = {name: np.float32(x) for name, x in numbers.items()} | {"middle": [1, 2]}
    path = tmp_path / "attention.onnx"
    path.write_bytes(parse(f"({inputs}) => (float[] y) {{ {nodes} }}", 23, **weights))
    model = cinter.load(path, threads=4)  # Some threads start in the middle of a head.
    for length in 2, 13, 150:
        q, k, v = normal(3, 2, HEADS, length, SIZE)
        keep = np.arange(length) < [[length], [length // 2]]
        seen = keep[:, None, None] | (not is_padded)
        seen = seen & (np.tri(length, dtype=bool) | (not is_causal))
        (y,) = model.run({"q": q, "k": k, "v": v, "keep": keep}).values()
        assert_close(y, expected(q, k, v, seen))

    def workspace(length, batch=1):
        shapes = [f"--shape={name}={batch}x{HEADS}x{length}x{SIZE}" for name in "qkv"]
        words = [f"--shape=keep={batch}x{length}", "--threads=1", "--seconds=0", "--json"]
        return json.loads(command("bench", path, *shapes, *words).stdout)["workspace_bytes"]

    assert workspace(2048) < 4.2 * workspace(512)
    if "among the batch" not in form:  # There a reshape of the values is a copy.
        assert workspace(512, batch=4) < 1.1 * workspace(512)
