"""The attention operators of com.microsoft, against NumPy in float64."""

import cinter
import numpy as np
import pytest
from one_node import RANDOM, Node, assert_refused, normal, wide
from onnx import helper

ATTENTION = "com.microsoft.Attention"
MULTI_HEAD = "com.microsoft.MultiHeadAttention"
GROUPED = "com.microsoft.GroupQueryAttention"
ROTARY = "com.microsoft.RotaryEmbedding"


def by_head(x, heads):
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def joined(x):
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def attend(q, k, v, bias=0, scale=None):
    return joined(softmax(q @ k.swapaxes(2, 3) * (scale or q.shape[3] ** -0.5) + bias) @ v)


def causal(queries, keys):
    return np.triu(np.full((queries, keys), -np.inf), keys - queries + 1)


def turned(x, cos, sin, interleaved):
    """The pairs as complex numbers. The tables are [batch, steps, pairs]."""
    n = cos.shape[-1]
    a, b = (np.s_[0 : 2 * n : 2], np.s_[1 : 2 * n : 2]) if interleaved else np.s_[:n, n : 2 * n]
    z = (x[..., a] + 1j * x[..., b]) * (cos + 1j * sin)[:, None]
    y = x.copy()
    y[..., a], y[..., b] = z.real, z.imag
    return y


def random_mask(form, batch, queries, keys):
    """The mask, and which keys it shows."""
    if form in ("keys", "pairs"):
        mask = RANDOM.integers(0, 2, (batch, queries if form == "pairs" else 1, keys))
        mask[..., 0] = 1
        return mask if form == "pairs" else mask[:, 0], mask[:, None] > 0
    ends = RANDOM.integers(2, keys + 1, batch)
    starts = RANDOM.integers(0, ends) if form == "starts" else 0 * ends
    more = {"ends": [], "starts": starts, "offsets": np.arange(2 * batch + 2) + 1}[form]
    shown = (starts[:, None] <= np.arange(keys)) & (np.arange(keys) < ends[:, None])
    return np.concatenate([ends, more]), shown[:, None, None]


@pytest.mark.parametrize(
    ("shape", "forms"),
    [(["m"], ["ends", "starts", "offsets"]), (["b", "t"], ["keys"]), (["b", "s", "t"], ["pairs"])],
)
def test_attention_with_masks_and_a_past(shape, forms):
    inputs = [["b", "s", 5], [5, 24], [24], ("int32", shape), [2, "b", 2, "p", 4]]
    node = Node(ATTENTION, inputs, 2, num_heads=2, mask_filter_value=-3.0, scale=0.3)
    for form in forms:
        for b, s, p in (3, 4, 0), (1, 1, 5), (2, 3, 2):
            x, w, bias = normal(b, s, 5), normal(5, 24) / 2, normal(24)
            past = normal(2, b, 2, p, 4)
            mask, shown = random_mask(form, b, s, p + s)
            q, *news = (by_head(each, 2) for each in np.split(wide(x)[0] @ w + bias, 3, -1))
            present = np.concatenate([past, news], 3)
            y = attend(q, *present, np.where(shown, 0, -3), 0.3)
            node.check([x, w, bias, mask, past], y, present)


def test_causal_attention_with_wider_values():
    inputs = [["b", "s", 5], [5, 20], [20], None, None, [1, 2, "s", "s"]]
    node = Node(ATTENTION, inputs, num_heads=2, unidirectional=1, qkv_hidden_sizes=[4, 4, 12])
    for b, s in (2, 5), (1, 1):
        x, w, bias = normal(b, s, 5), normal(5, 20) / 2, normal(20)
        parts = (by_head(each, 2) for each in np.split(wide(x)[0] @ w + bias, [4, 8], -1))
        added = normal(1, 2, s, s)
        node.check([x, w, bias, None, None, added], attend(*parts, added + causal(s, s)))


def test_multi_head_attention_decodes():
    inputs = [["b", "s", 8]] * 3 + [[24], ("int32", ["b", "t"]), ["b", 1, "s", "t"]]
    node = Node(MULTI_HEAD, inputs + [["b", 2, "p", 4]] * 2, 3, num_heads=2, unidirectional=1)
    for b, s, p in (2, 3, 0), (3, 1, 4), (1, 2, 2):
        xs, bias, past = normal(3, b, s, 8), normal(24), normal(2, b, 2, p, 4)
        added = normal(b, 1, s, p + s)
        mask, shown = random_mask("keys", b, s, p + s)
        q, *news = (by_head(x, 2) for x in wide(xs)[0] + bias.reshape(3, 1, 1, 8))
        present = np.concatenate([past, news], 3)
        y = attend(q, *present, added + np.where(shown, 0, -1e4) + causal(s, p + s))
        node.check([*xs, bias, mask, added, *past], y, *present)


@pytest.mark.parametrize("cached", [False, True])
def test_cross_attention(cached):
    others = [["b", 2, "t", 4]] * 2 if cached else [["b", "t", 8], ["b", "t", 12]]
    width = 8 if cached else 12
    node = Node(MULTI_HEAD, [["b", "s", 8], *others, [16 + width], ("int32", ["b"])], num_heads=2)
    for b, s, t in (2, 3, 5), (1, 4, 2):
        xs, bias = [normal(b, s, 8), normal(b, t, 8), normal(b, t, width)], normal(16 + width)
        mask, shown = random_mask("ends", b, s, t)
        parts = [by_head(x + c, 2) for x, c in zip(wide(*xs), np.split(bias, [8, 16]), strict=True)]
        fed = [xs[0], *parts[1:]] if cached else xs
        node.check([*fed, bias, mask], attend(*parts, np.where(shown, 0, -1e4)))


def test_the_last_causal_query_sees_all_keys():
    node = Node(MULTI_HEAD, [[1, "s", 4], [1, "t", 4], [1, "t", 4]], num_heads=1, unidirectional=1)
    for s in 1, 3:
        xs = [normal(1, s, 4), normal(1, 5, 4), normal(1, 5, 4)]
        hidden = causal(5, 5)[[*range(s - 1), 4]]
        node.check(xs, attend(*(by_head(x, 1) for x in wide(*xs)), hidden))


def test_packed_multi_head_attention():
    packed = normal(2, 5, 2, 3, 4)
    q, k, v = wide(packed)[0].transpose(3, 0, 2, 1, 4)
    Node(MULTI_HEAD, [["b", "s", 2, 3, 4]], num_heads=2).check([packed], attend(q, k, v))
    node = Node(MULTI_HEAD, [["b", "s", 8], ["b", "t", 2, 2, 4]], num_heads=2)
    node.check([joined(q), packed[:, :, :, 1:]], attend(q, k, v))


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("form", ["whole", "part", "heads"])
def test_rotary_embedding(form, interleaved):
    pairs = 2 if form == "part" else 4
    attributes = {"num_heads": 2, "rotary_embedding_dim": 4} if form == "part" else {}
    inputs = [
        ["b", 2, "s", 8] if form == "heads" else ["b", "s", 16],
        ("int64", [1] if form == "whole" else ["b", "s"]),
    ]
    node = Node(ROTARY, inputs + [[9, pairs]] * 2, interleaved=interleaved, **attributes)
    for b, s in (2, 3), (1, 5):
        x, (cos, sin) = normal(b, 2, s, 8), normal(2, 9, pairs)
        ids = np.array([b]) if form == "whole" else RANDOM.integers(0, 9, (b, s))
        rows = ids[None] + np.arange(s) if form == "whole" else ids
        y = turned(wide(x)[0], cos[rows], sin[rows], interleaved)
        x, y = (x, y) if form == "heads" else (joined(x), joined(y))
        node.check([x, ids, cos, sin], y)
    with pytest.raises(cinter.Error, match="position 9 is outside cos_cache"):
        node.run(x, 0 * ids + 9, cos, sin)


def grouped_oracle(arrays, **how):
    """One query at a time, for 4 heads that share 2."""
    q, k, v, past_k, past_v, last, total, cos, sin, ids, bias, sinks = arrays
    q, k, v = (by_head(x, heads) for x, heads in zip(wide(q, k, v), (4, 2, 2), strict=True))
    batch, _, steps, size = q.shape
    starts = np.where(total == steps, 0, np.array(last) + 1 - steps)
    if how.get("do_rotary"):
        rows = starts[:, None] + np.arange(steps)
        if ids is not None:
            rows = rows + ids[0, 0] if total == steps else ids
        q, k = (turned(x, cos[rows], sin[rows], how.get("rotary_interleaved")) for x in (q, k))
    if sinks is None:
        sinks = np.full(4, 0 if how.get("smooth_softmax") else -np.inf)
    keys, values = np.zeros((2, batch, 2, max(total, past_k.shape[2]), size))
    y = np.zeros(q.shape)
    for b, start in enumerate(starts):
        for cache, past, news in (keys, past_k, k), (values, past_v, v):
            cache[b, :, : start + steps] = np.concatenate([past[b, :, :start], news[b]], 1)
        for h, s in np.ndindex(4, steps):
            end = start + s + 1 if how.get("causal", 1) else total
            seen = np.s_[max(end - how.get("local_window_size", end), 0) : min(end, last[b] + 1)]
            scores = keys[b, h // 2, seen] @ q[b, h, s] * how.get("scale", size**-0.5)
            if "softcap" in how:
                scores = how["softcap"] * np.tanh(scores / how["softcap"])
            scores = scores if bias is None else scores + bias[b, 0, s, seen]
            y[b, h, s] = softmax(np.append(scores, sinks[h]))[:-1] @ values[b, h // 2, seen]
    return joined(y), keys, values


def grouped_inputs():
    news = [["b", "s", 64], ["b", "s", 32], ["b", "s", 32]]
    return news + [["b", 2, "p", 16]] * 2 + [("int32", ["b"]), ("int32", [])]


def grouped_arrays(steps, past, last, total):
    b = len(last)
    caches = normal(2, b, 2, past, 16)
    for n, each in enumerate(last):
        caches[:, n, :, max(each + 1 - steps, 0) :] = np.nan
    return [normal(b, steps, 64), *normal(2, b, steps, 32), *caches, last, total]


# Steps, past, seqlens_k, total: a padded prompt, a step and a chunk, in growing and fixed caches.
RUNS = [
    (4, 0, [3, 2], 4),
    (1, 4, [4, 2, 0], 5),
    (3, 5, [7], 8),
    (4, 9, [2, 3], 4),
    (1, 9, [5, 3], 6),
]


@pytest.mark.parametrize(
    ("extras", "how"),
    [
        ("", {}),
        ("", {"causal": 0, "smooth_softmax": 1}),
        ("packed", {"do_rotary": 1, "local_window_size": 3, "scale": 0.2}),
        ("ids bias sinks", {"do_rotary": 1, "rotary_interleaved": 1, "softcap": 1.5}),
    ],
)
def test_group_query_attention(extras, how):
    inputs = grouped_inputs() + [[12, 8] if "do_rotary" in how else None] * 2
    if "packed" in extras:
        inputs[:3] = ["b", "s", 128], None, None
    if "ids" in extras:
        inputs += [("int64", ["b", "s"]), ["b", 1, "s", "t"], [4]]
    node = Node(GROUPED, inputs, 3, num_heads=4, kv_num_heads=2, **how)
    for s, past, last, total in RUNS:
        b = len(last)
        more = [RANDOM.integers(0, 8, (b, s)), normal(b, 1, s, total), normal(4)]
        arrays = [*grouped_arrays(s, past, last, total), *normal(2, 12, 8) / 2]
        arrays += more if "ids" in extras else [None] * 3
        expected = grouped_oracle(arrays, **how)
        if "packed" in extras:
            arrays[0] = np.concatenate(arrays[:3], -1)
        node.check(arrays, *expected)


def test_a_total_length_that_is_the_shape_of_a_mask():
    before = [
        helper.make_node("Shape", ["x10"], ["width"], start=3),
        helper.make_node("Cast", ["width"], ["x6"], to=6),
    ]
    inputs = [*grouped_inputs(), None, None, None, ["b", 1, "s", "t"]]
    node = Node(GROUPED, inputs, 3, before=before, num_heads=4, kv_num_heads=2)
    for s, past, last, total in RUNS:
        arrays = grouped_arrays(s, past, last, total)
        arrays += [None, None, None, normal(len(last), 1, s, total), None]
        node.check(arrays, *grouped_oracle(arrays))


def test_group_query_attention_without_a_past_or_without_new_keys():
    arrays = grouped_arrays(4, 0, [3, 3], 4)
    y, keys, values = grouped_oracle(arrays + [None] * 5)
    inputs = grouped_inputs()
    inputs[3:5] = None, None
    Node(GROUPED, inputs, 3, num_heads=4, kv_num_heads=2).check(arrays, y, keys, values)
    inputs = grouped_inputs()
    inputs[1:3] = [["b", 0, 32]] * 2
    arrays[1:5] = *normal(2, 2, 0, 32), keys, values
    Node(GROUPED, inputs, 3, num_heads=4, kv_num_heads=2).check(arrays, y, keys, values)


def test_lengths_that_do_not_fit_the_cache():
    node = Node(GROUPED, grouped_inputs(), 3, num_heads=4, kv_num_heads=2)
    for last, total, message in [
        (4, 9, "total_sequence_length is 9"),
        (5, 5, "seqlens_k holds 5"),
        (-1, 5, "seqlens_k holds -1"),
        (4, 3, "exceeds total_sequence_length by 2"),
        (0, 5, "less than the queries"),
    ]:
        with pytest.raises(cinter.Error, match=message):
            node.run(*grouped_arrays(2, 3, [last], total))


PLAIN = [[1, 3, 8], [8, 24], [24]]
TWO = {"kv_num_heads": 2}


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        (ATTENTION, PLAIN, {"do_rotary": 1}, "do_rotary = 1"),
        (ATTENTION, PLAIN, {"num_heads": 3}, "does not divide into 3 heads"),
        (ATTENTION, [*PLAIN, ("int32", [4])], {}, "a mask of lengths"),
        (ATTENTION, [*PLAIN, ("int32", [1, 1, 3, 3])], {}, "a mask of rank 4"),
        (MULTI_HEAD, [[1, 3, 8]] * 3 + [None] * 5 + [("int32", [1])], {}, "past_sequence_length"),
        (MULTI_HEAD, [[1, 3, 8]] * 3 + [None] * 3 + [[1, 4, 1, 2]], {}, "both past_key and"),
        (GROUPED, grouped_inputs(), {**TWO, "k_quant_type": "PER_TENSOR"}, "k_quant_type"),
        (GROUPED, grouped_inputs() + [None] * 7 + [[16]], TWO, "q_norm_weight"),
        (ROTARY, [[1, 3, 8], ("int64", [1]), [4, 1], [4, 1]], {"scale": 2.0}, "scale = 2"),
    ],
)
def test_refusals(op, inputs, attributes, message):
    assert_refused(message, op, inputs, **{"num_heads": 4, **attributes})
