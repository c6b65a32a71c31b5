"""Values, and the calls that make them. A builder writes its calls down, so that a program can be
pickled as the calls that build it again."""

from __future__ import annotations

import copy
import hashlib
import itertools
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._descriptions import sizes_of
from ._errors import ShapeError


class Activation:
    """By Paddle's name. The parameters are those of the NetBuilder method, in its order."""

    def __init__(self, name: str, *parameters: float) -> None:
        self.name = name
        self.parameters = parameters


@dataclass(frozen=True)
class GruOptions:
    """The attributes of Paddle's `gru` family."""

    is_reverse: bool = False
    origin_mode: bool = False
    gate_activation: Activation | str = "sigmoid"
    activation: Activation | str = "tanh"


def _binary(op: str, reflected: bool = False) -> Callable[[Value, Any], Value]:
    def method(self: Value, other: Any) -> Value:
        operands = [self, other if isinstance(other, Value) else self._constant_like(other)]
        return self._apply(op, *(operands[::-1] if reflected else operands))

    return method


class Value:
    """A tensor in a graph that is being built. It has a type, but no elements yet.

    Python's operators call the builder's. A number or an array on the other side takes its dtype.
    """

    __array_ufunc__ = None  # Makes NumPy leave `array + value` to us.

    def __init__(self, builder: Recorder, core: _core.Value, number: int) -> None:
        self._builder = builder
        self._core = core
        self._number = number
        self.dtype: str = core.dtype()
        self.shape: tuple[int | str, ...] = sizes_of(core.shape())

    def _apply(self, op: str, *arguments: Any) -> Value:
        if self.dtype == "bool":
            op = op.replace("bitwise", "logical")
        result: Value = getattr(self._builder, op)(*arguments)
        return result

    def _constant_like(self, other: Any) -> Value:
        constant = self._apply("constant", _core.convert(other, self.dtype))
        return constant if constant.dtype == self.dtype else constant.astype(self.dtype)

    def astype(self, dtype: Any) -> Value:
        return self._apply("cast", self, dtype)

    __add__, __radd__ = _binary("add"), _binary("add", True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", True)
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _binary("floor_divide", True)
    __mod__, __rmod__ = _binary("mod"), _binary("mod", True)
    __pow__, __rpow__ = _binary("pow"), _binary("pow", True)
    __matmul__, __rmatmul__ = _binary("matmul"), _binary("matmul", True)
    __and__ = __rand__ = _binary("bitwise_and")
    __or__ = __ror__ = _binary("bitwise_or")
    __xor__ = __rxor__ = _binary("bitwise_xor")
    __lt__, __le__ = _binary("less_than"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater_than"), _binary("greater_equal")
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __neg__(self) -> Value:
        return self._apply("negative", self)

    def __abs__(self) -> Value:
        return self._apply("abs", self)

    def __invert__(self) -> Value:
        return self._apply("bitwise_not", self)

    def __bool__(self) -> bool:
        raise TypeError("a Value has no elements yet, so it is neither true nor false; use select")

    def __repr__(self) -> str:
        return f"Value({self._core})"


# A parameter's kind, which says how to convert it, and what the caller gave.
Argument = tuple[str, Any]
Results = Value | Sequence[Value]
Step = Callable[[list[Value], list[Value]], tuple[Sequence[Value], Sequence[Value]]]


class Call(NamedTuple):
    """Values are held by their numbers."""

    op: str
    arguments: list[Argument]
    results: list[int]


class Body(NamedTuple):
    """The step of a scan: its rows and states, its calls, and its next states and outputs."""

    parameters: list[int]
    calls: list[Call]
    states: list[int]
    outputs: list[int]


class Function(NamedTuple):
    """A branch, or the test or the body of a loop."""

    parameters: list[int]
    calls: list[Call]
    results: list[int]


def _activation(given: Activation | str) -> _core.Activation:
    if isinstance(given, str):
        return _core.activation(given, ())
    return _core.activation(given.name, given.parameters)


def _dtype_name(given: Any) -> str:
    return given if isinstance(given, str) else str(np.dtype(given).name)


class Recorder:
    def __init__(self, name: str = "net") -> None:
        self._name = name
        self._core = _core.NetBuilder(name)
        self._calls: list[Call] = []
        self._values: dict[int, _core.Value] = {}
        self._numbers = itertools.count()
        self._arrays: dict[tuple[Any, ...], Any] = {}
        # The open sizes that values have shown, so that their text can stand for them in a shape.
        self._sizes: dict[str, _core.Dim] = {}
        # For computed ones, a value and an axis, since a replay may name them otherwise.
        self._computed: dict[str, tuple[int, int]] = {}

    def _number_of(self, value: Value) -> int:
        if not isinstance(value, Value):
            raise TypeError(f"expected a Value, not {type(value).__name__}; see `constant`")
        if value._builder is not self:
            raise ShapeError(f"{value} belongs to another builder")
        return value._number

    def _own_copy(self, array: Any) -> Any:
        """One for all calls that are given these elements, so that a pickle holds them once."""
        key = array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest()
        if key not in self._arrays:
            self._arrays[key] = array.copy()
        return self._arrays[key]

    def _freeze(self, kind: str, given: Any) -> Any:
        """The argument as plain data that the caller cannot change."""
        if given is None:
            return None
        match kind:
            case "value":
                return self._number_of(given)
            case "values":
                return [self._number_of(value) for value in given]
            case "tensor":
                array = _core.as_numpy(given)
                is_literal = array.dtype.kind == "f" and not hasattr(given, "dtype")
                return self._own_copy(array.astype("float32") if is_literal else array)
            case "shape" if not hasattr(given, "tolist"):
                return [self._computed.get(size, size) for size in given]
            case "dtype":
                return _dtype_name(given)
            case "seed":
                return given or random.getrandbits(62) + 1
        return given.tolist() if hasattr(given, "tolist") else copy.copy(given)

    def _lower(self, kind: str, data: Any) -> Any:
        match kind:
            case "value":
                return _core.Value() if data is None else self._values[data]
            case "values":
                return [self._values[number] for number in data or ()]
            case "tensor":
                return _core.tensor(data, data.dtype.name)
            case "shape":
                return [self._dim(size) for size in data]
            case "function":
                return partial(self._replay_function, data)
            case "tests":
                tests = itertools.chain(data[:1], itertools.repeat(data[-1]))
                return lambda states: self._replay_function(next(tests), states)
            case "dtype":
                return data and _core.dtype(data)
            case "scalar":
                return data if isinstance(data, str) else _core.Scalar(data)
            case "activation":
                return _activation(data)
            case "gru_options":
                gate, candidate = _activation(data.gate_activation), _activation(data.activation)
                return _core.GruOptions(data.is_reverse, data.origin_mode, gate, candidate)
        return data

    def _dim(self, size: int | str | tuple[int, int]) -> _core.Dim:
        if isinstance(size, tuple):
            return self._values[size[0]].shape()[size[1]]
        return (self._sizes.get(size) if isinstance(size, str) else None) or _core.Dim(size)

    def _keep(self, numbers: Sequence[int], cores: Sequence[_core.Value]) -> None:
        for number, core in zip(numbers, cores, strict=True):
            self._values[number] = core
            self._sizes |= {str(dim): dim for dim in core.shape() if dim.constant() is None}
            for axis, dim in enumerate(core.shape()):
                if "#" in str(dim):
                    self._computed.setdefault(str(dim), (number, axis))

    def _adopt(self, cores: Sequence[_core.Value]) -> list[Value]:
        numbers = [next(self._numbers) for _ in cores]
        self._keep(numbers, cores)
        return [Value(self, self._values[number], number) for number in numbers]

    def _invoke(self, op: str, arguments: list[Argument]) -> Any:
        return getattr(self._core, op)(*(self._lower(*argument) for argument in arguments))

    def _record(self, op: str, arguments: list[Argument], results: list[Value]) -> None:
        self._calls.append(Call(op, arguments, [value._number for value in results]))

    def _call(self, op: str, *given: Argument) -> Value | list[Value]:
        arguments = [(kind, self._freeze(kind, value)) for kind, value in given]
        result = self._invoke(op, arguments)
        values = self._adopt(result if isinstance(result, list) else [result])
        self._record(op, arguments, values)
        return values if isinstance(result, list) else values[0]

    def scan(
        self,
        inputs: Sequence[Value],
        initial_states: Sequence[Value],
        step: Step,
        reverse: bool = False,
    ) -> tuple[list[Value], list[Value]]:
        """A recurrence of your own over ragged `inputs`.

        `step(rows, states)` is called once, and returns the next states and the outputs. This
        returns the final states, and the outputs with the rows of the inputs.
        """
        body = Body([], [], [], [])

        def trace(rows: list[_core.Value], states: list[_core.Value]) -> tuple[Any, Any]:
            parameters = self._adopt(rows + states)
            body.parameters.extend(self._freeze("values", parameters))
            next_states, outputs = step(parameters[: len(rows)], parameters[len(rows) :])
            body.states.extend(self._freeze("values", next_states))
            body.outputs.extend(self._freeze("values", outputs))
            return self._lower("values", body.states), self._lower("values", body.outputs)

        operands = [("values", self._freeze("values", each)) for each in (inputs, initial_states)]
        outer, self._calls = self._calls, body.calls
        try:
            cores = self._invoke("scan", [*operands, ("plain", trace), ("plain", reverse)])
        finally:
            self._calls = outer
        states, outputs = self._adopt(cores[0]), self._adopt(cores[1])
        self._record("scan", [*operands, ("body", body), ("plain", reverse)], states + outputs)
        return states, outputs

    def cond(
        self, pred: Value, true_fn: Callable[[], Results], false_fn: Callable[[], Results]
    ) -> Any:
        """What one of two functions builds, by the one boolean in `pred`: a value, or a list if
        they return several. A run computes only that one, and decides the sizes that differ.
        """
        sides = _Tracer(self, true_fn), _Tracer(self, false_fn)
        test = ("value", self._number_of(pred))
        results = self._adopt(self._invoke("cond", [test, *(("plain", side) for side in sides)]))
        if not (sides[0].traces and sides[1].traces):  # A constant picked one.
            sides = (sides[0], sides[0]) if sides[0].traces else (sides[1], sides[1])
        self._record("cond", [test, *(("function", side.traces[-1]) for side in sides)], results)
        return results[0] if sides[0].is_single else results

    def while_loop(
        self, cond: Callable[..., Value], body: Callable[..., Results], loop_vars: Sequence[Value]
    ) -> list[Value]:
        """Replaces `loop_vars` by `body(*loop_vars)` for as long as `cond(*loop_vars)` holds, and
        returns the last. Their sizes may change. Both functions are called a few times, until it is
        clear which sizes do.
        """
        test, step = _Tracer(self, cond), _Tracer(self, body)
        initial = ("values", self._freeze("values", loop_vars))
        results = self._adopt(
            self._invoke("while_loop", [("plain", test), ("plain", step), initial])
        )
        traced = [("tests", [test.traces[0], test.traces[-1]]), ("function", step.traces[-1])]
        self._record("while_loop", [*traced, initial], results)
        return results

    def _replay_function(self, function: Function, arguments: Sequence[_core.Value] = ()) -> Any:
        self._keep(function.parameters, arguments)
        self._replay(function.calls)
        return self._lower("values", function.results)

    def _replay(self, calls: list[Call]) -> None:
        for op, arguments, numbers in calls:
            if op == "scan":
                inputs, initial_states, (_, body), reverse = arguments
                step = ("plain", partial(self._replay_step, body))
                states, outputs = self._invoke(op, [inputs, initial_states, step, reverse])
                result = states + outputs
            else:
                result = self._invoke(op, arguments)
            self._keep(numbers, result if isinstance(result, list) else [result])

    def _replay_step(
        self, body: Body, rows: list[_core.Value], states: list[_core.Value]
    ) -> tuple[Any, Any]:
        self._keep(body.parameters, rows + states)
        self._replay(body.calls)
        return self._lower("values", body.states), self._lower("values", body.outputs)


class _Tracer:
    """Stands between the core and a user's function, and writes down each call of it."""

    def __init__(self, recorder: Recorder, function: Callable[..., Results]) -> None:
        self._recorder = recorder
        self._function = function
        self.traces: list[Function] = []
        self.is_single = False

    def __call__(self, arguments: Sequence[_core.Value] = ()) -> Any:
        recorder = self._recorder
        outer = recorder._calls, recorder._computed
        calls: list[Call] = []
        recorder._calls, recorder._computed = calls, dict(recorder._computed)
        try:
            parameters = recorder._adopt(arguments)
            returned = self._function(*parameters)
        finally:
            recorder._calls, recorder._computed = outer
        self.is_single = isinstance(returned, Value)
        results = recorder._freeze("values", [returned] if self.is_single else returned) or []
        self.traces.append(Function(recorder._freeze("values", parameters), calls, results))
        return recorder._lower("values", results)
