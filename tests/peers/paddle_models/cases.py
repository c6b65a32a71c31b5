"""How a model and its inputs are described, built and registered."""

from dataclasses import dataclass

import numpy as np
import paddle
from paddle import nn

# The open sizes of each run: batch, time, height and width.
SIZES = [{"b": 1, "t": 7, "h": 32, "w": 64}, {"b": 3, "t": 4, "h": 64, "w": 32}]
# The sequences of a ragged input in each run, whose rows are "r".
OFFSETS = [[0, 5], [0, 2, 7, 8]]


@dataclass
class Input:
    """Letters among the dims are open. Integers lie in [low, high), where high may be a letter."""

    dims: tuple
    dtype: str = "float32"
    low: int = 0
    high: int | str = 10

    def spec(self, name):
        dims = [None if isinstance(dim, str) else dim for dim in self.dims]
        return paddle.static.InputSpec(dims, self.dtype, name)

    def draw(self, random, run):
        sizes = {**SIZES[run], "r": OFFSETS[run][-1]}
        shape = [sizes.get(dim, dim) for dim in self.dims]
        if self.dtype.startswith("float"):
            return random.standard_normal(shape).astype(self.dtype)
        return random.integers(self.low, sizes.get(self.high, self.high), shape).astype(self.dtype)


@dataclass
class Case:
    """`function` takes the layers and then the inputs."""

    function: object
    inputs: tuple
    layers: object = list
    formats: tuple = ("json", "pdmodel")


class Net(nn.Layer):
    def __init__(self, case):
        super().__init__()
        self.parts = nn.LayerList(case.layers())
        self.function = case.function

    @paddle.jit.not_to_static
    def forward(self, inputs):
        return paddle.utils.flatten(self.function(self.parts, *inputs))


def build(case):
    """In evaluation mode, with no bias of zero, scale of one or neutral statistic left."""
    paddle.seed(1)
    random = np.random.default_rng(1)
    net = Net(case)
    for name, parameter in net.named_parameters():
        if parameter.ndim == 1:
            spread = 0.5 if name.endswith("_variance") else 0.2
            noise = random.uniform(-spread, spread, parameter.shape)
            parameter.set_value((parameter.numpy() + noise).astype("float32"))
    net.eval()
    return net


CASES = {}
ROWS = Input(("b", "t", 6))
IMAGE = Input(("b", 4, "h", "w"))
PICTURE = Input(("b", 3, "h", "w"))
IDS = Input(("b", "t"), "int64")
LENGTHS = Input(("b",), "int64", 1, "t")


def case(*inputs, **more):
    def add(function):
        CASES[function.__name__] = Case(function, inputs, **more)

    return add


def apply_each(parts, x):
    return [part(x) for part in parts]


def each(name, x, layers):
    """A model that gives one input to each of the layers."""
    CASES[name] = Case(apply_each, (x,), layers)
