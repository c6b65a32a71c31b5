"""A model's inputs and outputs, described and checked as ONNX Runtime does."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._descriptions import TensorInfo, infos_of
from .._model import Program
from ._values import NodeArg, OrtValue, numpy_dtype, type_name
from .capi.onnxruntime_pybind11_state import InvalidArgument


def _describe(info: TensorInfo, sizes: Mapping[str, int]) -> NodeArg:
    """cinter names a size that the file leaves nameless after its tensor and its dim."""
    shape = [
        size
        if isinstance(size, int)
        else None
        if size == f"{info.name}.{d}"
        else sizes.get(size, size)
        for d, size in enumerate(info.shape)
    ]
    return NodeArg(info.name, type_name(info.dtype), shape)


class Input:
    def __init__(self, info: TensorInfo, sizes: Mapping[str, int]) -> None:
        self.description = _describe(info, sizes)
        self._dtype = numpy_dtype(info.dtype)
        self._accepted: tuple[int, ...] | None = None

    def check(self, value: Any) -> Any:
        """cinter alone would convert other dtypes, and take declared sizes as hints."""
        if type(value) is not np.ndarray:
            value = self._as_array(value)
        if value.dtype != self._dtype and self._dtype not in (None, value.dtype.newbyteorder("=")):
            raise self._refusal(type_name(value.dtype.name), self.description.type)
        if value.shape != self._accepted:
            wanted = self.description.shape
            if wanted and (
                len(wanted) != value.ndim
                or any(
                    isinstance(a, int) and a != b for a, b in zip(wanted, value.shape, strict=True)
                )
            ):
                raise self._refusal(list(value.shape), wanted)
            self._accepted = value.shape
        return value

    def _as_array(self, value: Any) -> Any:
        if isinstance(value, OrtValue):
            return value.numpy()
        if isinstance(value, list):
            return np.asarray(value, self._dtype)
        if hasattr(value, "__dlpack__"):
            return np.asarray(value)
        name = self.description.name
        raise RuntimeError(f'input "{name}" is a {type(value).__name__}, not an array or a list')

    def _refusal(self, given: object, wanted: object) -> InvalidArgument:
        return InvalidArgument(
            f'input "{self.description.name}" is {given}, but the model takes {wanted}'
        )


def describe_outputs(program: Program, sizes: Mapping[str, int]) -> list[NodeArg]:
    """As the file declares them. What it leaves out is inferred, which takes a trace."""
    declared = {x.name: _describe(x, sizes) for x in infos_of(program._core.declared_outputs())}
    outputs = [declared.get(name, NodeArg(name, "", [])) for name in program.output_names]
    if all(x.shape and None not in x.shape for x in outputs):
        return outputs
    named = {size for x in program.inputs for size in _describe(x, sizes).shape}
    for n, info in enumerate(program.infer_outputs() or ()):
        found = _describe(info, sizes)
        shape = [size if isinstance(size, int) or size in named else None for size in found.shape]
        if len(outputs[n].shape) == len(shape):
            shape = [b if a is None else a for a, b in zip(outputs[n].shape, shape, strict=True)]
        outputs[n] = NodeArg(found.name, found.type, shape)
    return outputs
