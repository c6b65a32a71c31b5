"""The forms in which CINN's users write some calls."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._errors import ShapeError
from ._operators import Operators
from ._recording import Value

_REDUCTIONS = "reduce_sum reduce_prod reduce_mean reduce_max reduce_min reduce_all reduce_any"
# For some methods, CINN's keywords and ours.
_KEYWORDS = {
    "create_input": {"type": "dtype", "id_hint": "name"},
    _REDUCTIONS: {"axis": "dim", "keepdim": "keep_dim"},
    "concat": {"xs": "parts"},
    "sort argsort": {"operand": "x"},
    "select": {"true_value": "x", "false_value": "y"},
    "relu6 squeeze": {"a": "x"},
    "flip": {"axis": "axes"},
    "matmul": {"transpose_x": "trans_x", "transpose_y": "trans_y"},
    "conv": {"x": "lhs", "w": "rhs"},
    "conv2d depthwise_conv2d": {"w": "weight"},
    "pool2d pool2d_grad": {"kernel_size": "ksize", "stride": "strides", "padding": "paddings"},
    "relu_grad": {"x": "out"},
    "triangular_solve": {"input1": "a", "input2": "b"},
}


class CinnForms(Operators):  # type: ignore[misc, unused-ignore]
    """`force_cpu`, `infer_flags` and a softmax's `data_format` change no result."""

    def _with_name(self, x: Value, name: str) -> Value:
        return self.named(x, name) if name else x

    def fill_constant(
        self,
        shape: Sequence[int | str],
        value: float | str,
        name: DTypeLike | None = "",
        dtype: DTypeLike | bool | None = None,
        force_cpu: bool = False,
    ) -> Value:
        """A number may leave the dtype to its own type; text may not. Without `dtype`, a dtype may
        stand in the place of the name.
        """
        if isinstance(dtype, bool):  # CINN's `force_cpu`, in a call without a dtype.
            dtype = None
        if dtype is None and (not isinstance(name, str) or _core.is_dtype(name)):
            name, dtype = "", name
        if not isinstance(name, str):
            raise TypeError(f"fill_constant: the name must be text, not {name!r}")
        return self._with_name(super().fill_constant(shape, value, dtype), name)

    def constant(
        self,
        tensor: ArrayLike | None = None,
        name: str = "",
        dtype: DTypeLike | None = "",
        *,
        value: ArrayLike | None = None,
    ) -> Value:
        """Keeps a copy of the tensor, which CINN calls `value`."""
        if (tensor is None) == (value is None):
            raise TypeError("constant takes one tensor")
        given = value if tensor is None else tensor
        if dtype is None or (isinstance(dtype, str) and not dtype):
            return self._with_name(super().constant(given), name)
        return self._with_name(self.cast(super().constant(np.asarray(given)), dtype), name)

    def slice(
        self,
        x: Value,
        axes: Sequence[int],
        starts: Sequence[int],
        ends: Sequence[int],
        *more: Sequence[int],
        infer_flags: Sequence[int] = (),
        **keywords: Sequence[int],
    ) -> Value:
        """Python's `start:end:stride` along each of `axes`, which default to 0, 1, ... It goes on
        with `strides` and `decrease_axis`, whose dims must then be 1 and are dropped. CINN's
        `infer_flags` may stand before those.
        """
        if len(more) > 2 or any(
            name in keywords for name in ("strides", "decrease_axis")[: len(more)]
        ):
            more = more[1:]
        result: Value = super().slice(x, axes, starts, ends, *more, **keywords)
        return result

    def softmax(
        self,
        x: Value,
        axes: Sequence[int] = (-1,),
        mode: str = "fast",
        data_format: str = "AnyLayout",
    ) -> Value:
        """Both modes, "fast" and "accurate", subtract the maximum."""
        if mode not in ("fast", "accurate"):
            raise ShapeError(f'softmax: the mode is "{mode}", but must be "fast" or "accurate"')
        result: Value = super().softmax(x, axes)
        return result

    def batchnorm(self, *operands: Any, **attributes: Any) -> list[Value]:
        """`batch_norm`, with `is_test` true by default."""
        defaults = {"is_test": True} if len(operands) < 9 else {}
        results: list[Value] = self.batch_norm(*operands, **defaults | attributes)
        return results


def _with_keywords(method: Callable[..., Any], ours: dict[str, str]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*arguments: Any, **keywords: Any) -> Any:
        renamed = {ours[name]: keywords.pop(name) for name in ours if name in keywords}
        return method(*arguments, **renamed, **keywords)

    return call


for _methods, _ours in _KEYWORDS.items():
    for _method in _methods.split():
        setattr(CinnForms, _method, _with_keywords(getattr(Operators, _method), _ours))
