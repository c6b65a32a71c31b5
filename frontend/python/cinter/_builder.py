from __future__ import annotations

from collections.abc import Mapping

from ._cinn import CinnForms
from ._model import Program
from ._recording import Call, Recorder, Value


class NetBuilder(CinnForms):
    """Builds a graph, with CINN's operators. Each call infers the shape and dtype of its result,
    and raises `ShapeError` on misuse. A name in a shape is a size that each run decides."""

    def build(self, outputs: Mapping[str, Value] | None = None) -> Program:
        """The program that computes these outputs. The builder can go on being used.

        By default they are the results that have a name, and as "var_0", "var_1" and so on those
        that no other call has read.
        """
        numbers = None if outputs is None else {n: self._number_of(x) for n, x in outputs.items()}
        return _finish(self, list(self._calls), numbers)


def _finish(builder: Recorder, calls: list[Call], outputs: dict[str, int] | None) -> Program:
    values = (
        None if outputs is None else [(name, builder._values[n]) for name, n in outputs.items()]
    )
    recipe = _rebuild, (builder._name, calls, outputs)
    return Program(builder._core.build(values), lambda: recipe)


def _rebuild(name: str, calls: list[Call], outputs: dict[str, int] | None) -> Program:
    builder = Recorder(name)
    builder._replay(calls)
    return _finish(builder, calls, outputs)
