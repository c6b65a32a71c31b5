"""Loops, branches, arrays, sizes that data decides and random numbers."""

import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.jit.dy2static.program_translator import convert_to_static

from .cases import CASES, IDS, LENGTHS, ROWS, Case, Input, case, each


def to_static(*inputs, **more):
    """A case whose control flow and lists become ops. Paddle skips a decorator of this name."""

    def add(function):
        def converted(*arguments):
            return convert_to_static(function)(*arguments)

        CASES[function.__name__] = Case(converted, inputs, **more)

    return add


@to_static(ROWS, layers=lambda: [nn.Linear(6, 5), nn.Linear(5, 5)])
def own_cell(parts, x):
    h = paddle.zeros([paddle.shape(x)[0], 5])
    states = []
    for t in range(paddle.shape(x)[1]):
        h = paddle.tanh(parts[0](x[:, t]) + parts[1](h))
        states.append(h)
    return paddle.stack(states, 1), paddle.concat(states, 1), h


def cell_loops():
    return [
        nn.RNN(nn.GRUCell(6, 5)),
        nn.RNN(nn.LSTMCell(6, 5), is_reverse=True),
        nn.BiRNN(nn.SimpleRNNCell(6, 4), nn.SimpleRNNCell(6, 4)),
    ]


each("cell_loops", ROWS, cell_loops)


@case(ROWS, LENGTHS, layers=cell_loops)
def cell_loops_with_lengths(parts, x, lengths):
    return [part(x, sequence_length=lengths) for part in parts]


@to_static(ROWS)
def until_small(_, x):
    count = paddle.zeros([], "int64")
    while x.abs().max() > 0.1:
        x = x * 0.7
        count += 1
    return x, count


@to_static(ROWS)
def nested_loops(_, x):
    total = paddle.zeros([6])
    for row in range(paddle.shape(x)[0]):
        for t in range(row + 1):
            if x[row, t, 0] > 0:  # noqa: SIM108
                total = total + x[row, t]
            else:
                total = total * 0.5
    return total


@to_static(ROWS)
def early_exits(_, x):
    total = paddle.zeros([])
    for t in range(paddle.shape(x)[1]):
        if x[0, t, 1] > 0.5:
            continue
        total = total + x[0, t].abs().sum()
        if total > 14:
            break
    return total


@to_static(ROWS, layers=lambda: [nn.Linear(6, 3)])
def branches(parts, x):
    if x[0, 0, 0] > 0:
        y, z = parts[0](x), x
    elif x[0, 0, 1] > 0:
        y, z = x[:, 1:], x + 1
    else:
        y, z = paddle.concat([x, x], 0), x * 2
    if x.mean() > 0:
        x = x - 1
    if paddle.shape(x)[0] > 2:
        x = x[:2]
    return x, y, z


@to_static(ROWS)
def early_return(_, x):
    if x[0, 0, 0] > 0:
        return x + 1
    return x[:, :2] * 2


@case(ROWS, Input((1,), "int32", 0, 4))
def switches(_, x, which):
    control = paddle.static.nn
    return [
        control.switch_case(which, [lambda: x + 1, lambda: x * 2], lambda: x[:, :1]),
        control.case([(x.sum() > 1, lambda: x.exp()), (x.sum() > -1, lambda: -x)], lambda: x),
    ]


@to_static(Input(("b", 8)), layers=lambda: [nn.Embedding(9, 8), nn.GRUCell(8, 8), nn.Linear(8, 9)])
def greedy_decoder(parts, h):
    ids = paddle.ones([paddle.shape(h)[0], 1], "int64")
    done = paddle.zeros([paddle.shape(h)[0]], "bool")
    while paddle.logical_and(paddle.shape(ids)[1] < 12, paddle.logical_not(done.all())):
        h = parts[1](parts[0](ids[:, -1]), h)[0]
        best = parts[2](h).argmax(-1)
        ids = paddle.concat([ids, best.unsqueeze(1)], 1)
        done = paddle.logical_or(done, best == 3)
    return ids, h


@to_static(ROWS)
def writes_in_a_loop(_, x):
    sums = paddle.zeros_like(x)
    total = x[:, 0] * 0
    for t in range(paddle.shape(x)[1]):
        total = total + x[:, t]
        sums[:, t] = total
    return sums


@to_static(ROWS)
def lists(_, x):
    items = []
    for t in range(paddle.shape(x)[1]):
        items.append(x[:, : t + 1])
    last = items.pop()
    return items[1], items[-1], last, paddle.assign(len(items))


@to_static(ROWS, formats=("pdmodel",))
def uneven_list(_, x):
    items = []
    for t in range(paddle.shape(x)[1]):
        items.append(x[:, t:] * 2)
    return paddle.concat(items, 1)


@to_static(ROWS)
def sum_from_a_scalar(_, x):
    total = paddle.zeros([])
    for t in range(paddle.shape(x)[1]):
        total = total + x[:, t]
    return total


@to_static(ROWS)
def set_in_a_loop(_, x):
    for t in range(paddle.shape(x)[1]):
        last = x[:, t] * 2
    return last


@to_static(ROWS)
def list_of_some(_, x):
    items = [x[:, 0]]
    for t in range(paddle.shape(x)[1]):
        if x[0, t, 0] > 0:
            items.append(x[:, t] * 2)
    return paddle.stack(items)


@case(ROWS)
def arrays(_, x):
    tensor = paddle.tensor
    at = paddle.zeros([1], "int64")
    array = tensor.array_write(x, at)
    tensor.array_write(x * 2, at + 1, array)
    tensor.array_write(x + 1, at + 2, array)
    tensor.array_write(-x, at, array)
    return [
        *(tensor.array_length(array), tensor.array_read(array, at + 1), array[2]),
        tensor.manipulation.tensor_array_to_tensor(array, 1)[0],
        tensor.manipulation.tensor_array_to_tensor(array[1:3], 1)[0],
    ]


@case(ROWS)
def counting_in_place(_, x):
    def body(t, total):
        total = total + x.index_select(t, 1)
        return paddle.increment(t), total

    steps = paddle.shape(x)[1].astype("int64")
    first = [paddle.zeros([1], "int64"), x[:, :1] * 0]
    return paddle.static.nn.while_loop(lambda t, _: t < steps, body, first)


@case(ROWS, IDS)
def masks(_, x, ids):
    kept = x.masked_select(x > 0.3)
    return [
        *(kept, kept.sum(), kept.mean(), (x > 1).nonzero(), ids.nonzero(as_tuple=True), x[ids > 4]),
        *(
            ids.unique(True, True, True),
            ids.unique(),
            ids.unique(return_counts=True, dtype="int32"),
        ),
        *((ids % 2).unique(True, True, True, axis=1), x.masked_select(x[0, 0] > 0)),
    ]


@case(ROWS, LENGTHS)
def computed_sizes(_, x, lengths):
    n = lengths.max().astype("int32")
    margins = paddle.stack([n, n * 0 + 1])
    return [
        *(x[:, :n], x[:, n:], x[:, -n:], x[:, n], x[:, :n].reshape([-1, n, 2]), x.tile([1, n, 1])),
        *(x[:, :1].expand([-1, n, -1]), paddle.arange(n), x.topk(n, 1), paddle.full([n, 2], 1.5)),
        *(F.sequence_mask(lengths), F.sequence_mask(lengths, n + 1), F.one_hot(lengths - 1, n)),
        *(F.pad(x, margins, data_format="NCL"), x.roll(n, 1), x.split([n, -1], 1)),
    ]


@case(ROWS)
def random_draws(_, x):
    """Only what does not depend on the generator."""
    shape = [paddle.shape(x)[1], 4000]
    draws = [
        *(paddle.uniform(shape, min=1, max=5), paddle.rand(shape) * 2, paddle.randn(shape)),
        *(paddle.normal(3.0, 2.0, shape), paddle.randint(2, 7, shape).astype("float32")),
        paddle.bernoulli(paddle.full(shape, 0.25)) * 8,
    ]
    return [(each.mean(1).round().abs(), each.std(1).scale(1, 0.25).floor()) for each in draws]
