from __future__ import annotations

from collections.abc import Mapping

from ._model import Program
from ._operators import Operators
from ._recording import Call, Recorder, Value


class NetBuilder(Operators):  # type: ignore[misc, unused-ignore]
    """Builds a graph, with CINN's operators. Each call infers the shape and dtype of its result,
    and raises `ShapeError` on misuse. A name in a shape is a size that each run decides."""

    def build(self, outputs: Mapping[str, Value]) -> Program:
        """The program that computes these outputs. The builder can go on being used."""
        numbers = {name: self._number_of(value) for name, value in outputs.items()}
        return _finish(self, list(self._calls), numbers)


def _finish(builder: Recorder, calls: list[Call], outputs: dict[str, int]) -> Program:
    core = builder._core.build([(name, builder._values[n]) for name, n in outputs.items()])
    recipe = _rebuild, (builder._name, calls, outputs)
    return Program(core, lambda: recipe)


def _rebuild(name: str, calls: list[Call], outputs: dict[str, int]) -> Program:
    builder = Recorder(name)
    builder._replay(calls)
    return _finish(builder, calls, outputs)
