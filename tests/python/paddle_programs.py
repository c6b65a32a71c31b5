"""Writes Paddle programs in both formats, as bytes."""

import itertools
import json
import struct
from contextlib import contextmanager

BOOL, INT32, INT64, FLOAT32 = 0, 2, 3, 5
DENSE, ARRAY = 7, 13


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    """Of a protobuf message. A list is repeated."""
    if isinstance(value, list):
        return b"".join(field(number, each) for each in value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def attribute(name, value):
    kinds = {int: (0, 3), float: (1, 4), str: (2, 5), list: (3, 6), bool: (6, 10)}
    kind, number = (8, 12) if name == "sub_block" else kinds[type(value)]
    return field(1, name) + field(2, kind) + field(number, value)


def slots(variables):
    return [field(1, slot) + field(2, names.split()) for slot, names in variables.items()]


class Desc:
    """A ProgramDesc. Each input is a dtype and dims."""

    def __init__(self, **inputs):
        self.blocks, self.current, self.numbers = [b""], 0, itertools.count()
        self.params = b""
        for column, (name, (dtype, dims)) in enumerate(inputs.items()):
            self.declare(name, DENSE, field(3, field(1, field(1, dtype) + field(2, dims))))
            self.op("feed", name, X="feed", col=column)

    @classmethod
    def with_tensors(cls, inputs, weights):
        """For inputs like these, of which a list is ragged. `params` gets the float32 weights."""
        types = {}
        for name, given in inputs.items():
            array = given[0] if isinstance(given, list) else given
            dims = [len(array) if array is given else -1, *array.shape[1:]]
            types[name] = INT64 if array.dtype == "int64" else FLOAT32, dims
        desc = cls(**types)
        for name, weight in sorted(weights.items()):
            tensor = field(1, FLOAT32) + field(2, list(weight.shape))
            desc.declare(name, DENSE, field(3, field(1, tensor)), persists=True)
            desc.params += struct.pack("<IQIi", 0, 0, 0, len(tensor)) + tensor + weight.tobytes()
        return desc

    def declare(self, name, kind=DENSE, more=b"", persists=False):
        variable = field(1, name) + field(2, field(1, kind) + more) + field(3, persists)
        self.blocks[self.current] += field(3, variable)

    def op(self, kind, out=None, **given):
        """`out` is the variable in Out, or all slots. Keywords with a capital are input slots."""
        out = out or f"tmp_{next(self.numbers)}"
        inputs = {key: value for key, value in given.items() if key[0].isupper()}
        self.blocks[self.current] += field(
            4,
            field(1, slots(inputs))
            + field(2, slots(out if isinstance(out, dict) else {"Out": out}))
            + field(3, kind)
            + field(4, [attribute(*each) for each in given.items() if each[0] not in inputs]),
        )
        return out

    def full(self, value, dtype=INT64, out=None, shape=()):
        return self.op("fill_constant", out, shape=list(shape), dtype=dtype, value=float(value))

    def pick(self, x, axis, position):
        end = self.op("scale", X=position, bias=1.0)
        bounds = {"StartsTensorList": position, "EndsTensorList": end}
        return self.op("slice", Input=x, **bounds, axes=[axis], decrease_axis=[axis])

    def length(self, x):
        return self.op("cast", X=self.pick(self.op("shape", Input=x), 0, self.full(0)), out_dtype=3)

    def is_positive(self, x):
        total = self.op("reduce_sum", X=x, reduce_all=True)
        return self.op("greater_than", X=total, Y=self.full(0, FLOAT32))

    @contextmanager
    def block(self, kind, **given):
        self.op(kind, sub_block=len(self.blocks), **given)
        outer, self.current = self.current, len(self.blocks)
        self.blocks.append(b"")
        yield
        self.current = outer

    def when(self, condition, **more):
        return self.block("conditional_block", Cond=condition, is_scalar_condition=True, **more)

    @contextmanager
    def counting(self, count):
        """As `to_static` writes `for t in range(count)`."""
        numbers = self.op("range", Start=self.full(0), End=count, Step=self.full(1))
        counter = self.full(0)
        condition = self.op("less_than", X=counter, Y=count)
        with self.block("while", Condition=condition):
            yield self.pick(numbers, 0, counter)
            self.op("increment", counter, X=counter, step=1.0)
            self.op("less_than", condition, X=counter, Y=count)

    def append(self, array, item):
        self.op("write_to_array", array, X=item, I=self.op("lod_array_length", X=array))

    def finish(self, *outputs):
        for column, name in enumerate(outputs):
            self.op("fetch", "fetch", X=name, col=column)
        return field(1, self.blocks)


def typed(dims=(), dtype="f32"):
    return {"#": "0.t_dtensor", "D": [{"#": f"0.t_{dtype}"}, list(dims)]}


class Pir:
    """A JSON program. Values are their ids."""

    def __init__(self):
        self.ops, self.ids = [], itertools.count(1)

    def op(self, tag, *operands, results=1, regions=(), declared=None, **attributes):
        ids = [next(self.ids) for _ in range(results)]
        tags = {"dtype": "1.a_dtype", "shape": "1.a_intarray", "axis": "0.a_i32"}
        listed = [
            {"N": name, "AT": {"#": tags.get(name, "0.a_array" if x == [] else "0.a_f64"), "D": x}}
            for name, x in attributes.items()
        ]
        self.ops.append(
            {
                "#": tag if "." in tag else f"1.{tag}",
                "I": [{"%": each} for each in operands],
                "O": [{"%": each, "TT": declared or typed()} for each in ids],
                "A": listed,
                "regions": list(regions),
            }
        )
        return ids[0] if results == 1 else ids

    def input(self, name, dims, dtype="f32"):
        return self.op("data", name=name, declared=typed(dims, dtype))

    def full(self, value, dtype="int64"):
        return self.op("full", shape=[], value=value, dtype=dtype)

    def region(self, function, count=0):
        """`function` takes the block's arguments, and returns what it yields."""
        outer, self.ops = self.ops, []
        arguments = [-next(self.ids) for _ in range(count)]
        self.op("2.yield", *function(*arguments), results=0)
        block = {"args": [{"#": each, "TT": typed()} for each in arguments], "ops": self.ops}
        self.ops = outer
        return {"blocks": [block]}

    def loop(self, condition, states, body):
        region = self.region(body, len(states))
        return self.op("while", condition, *states, results=len(states), regions=[region])

    def branch(self, condition, then, otherwise, results=1):
        regions = [self.region(then), self.region(otherwise)]
        return self.op("if", condition, results=results, regions=regions)

    def finish(self, *outputs):
        for column, value in enumerate(outputs):
            self.op("fetch", value, name=f"y{column}", col=column)
        program = {"regions": [{"blocks": [{"ops": self.ops}]}]}
        return json.dumps(
            {"base_code": {"magic": "pir", "version": 1}, "program": program}
        ).encode()
