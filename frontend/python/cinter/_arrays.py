"""Between what callers have and the tensors of the library."""

from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import InputError

Array = NDArray[Any]

_TINY_INTEGERS = {"int4": (-8, 7), "uint4": (0, 15), "int2": (-2, 1), "uint2": (0, 3)}


@cache
def _numpy_dtype(name: str) -> np.dtype[Any]:
    """Wider types stand in for those that NumPy lacks."""
    if name.startswith(("bfloat", "float8", "float4")):
        return np.dtype("float32")
    return np.dtype(name[:-1] + "8" if name in _TINY_INTEGERS else name)


def _is_array(value: object) -> bool:
    return hasattr(value, "__dlpack__")


def as_numpy(value: Any) -> Array:
    if _is_array(value) and not isinstance(value, np.ndarray):
        return np.from_dlpack(value)
    return np.asarray(value)


def convert(value: Any, dtype: str) -> Array:
    """A contiguous, aligned array. Floats may change their width, and so may integers that fit."""
    array, wanted = as_numpy(value), _numpy_dtype(dtype)
    if array.dtype == wanted and dtype not in _TINY_INTEGERS:
        flags = array.flags
        return array if flags.c_contiguous and flags.aligned else array.copy(order="C")
    if array.dtype.type.__module__ == "ml_dtypes":
        array = array.astype(_numpy_dtype(array.dtype.name))
    kind = array.dtype.kind
    integers = kind in "iu" and wanted.kind in "iu"
    is_literal = not _is_array(value) and (array.size == 0 or kind in "iu" and wanted.kind == "f")
    if not (kind == wanted.kind or integers or is_literal):
        raise InputError(f"it is {array.dtype}, not {dtype}")
    if integers and array.size > 0:
        low, high = _TINY_INTEGERS.get(dtype) or (np.iinfo(wanted).min, np.iinfo(wanted).max)
        for extreme in (int(array.min()), int(array.max())):
            if not low <= extreme <= high:
                raise InputError(f"it holds {extreme}, which does not fit {dtype}")
    return array.astype(wanted, order="C")


def to_tensor(value: Any, dtype: str) -> _core.Tensor:
    """Shares the caller's memory if it can. A list of arrays is a ragged batch."""
    if not (isinstance(value, list | tuple) and any(map(_is_array, value))):
        return _core.view(convert(value, dtype), dtype, ())
    sequences = [convert(sequence, dtype) for sequence in value]
    if any(rows.ndim == 0 or rows.shape[1:] != sequences[0].shape[1:] for rows in sequences):
        shapes = [rows.shape for rows in sequences]
        raise InputError(f"its sequences may differ only in their first dim, but are {shapes}")
    return _core.view(np.concatenate(sequences), dtype, [0, *accumulate(map(len, sequences))])


def from_tensor(tensor: _core.Tensor) -> Array | list[Array]:
    array, offsets = tensor.numpy(), tensor.offsets()
    return [array[start:end] for start, end in pairwise(offsets)] if offsets else array


def sizes_of(shape: list[_core.Dim]) -> tuple[int | str, ...]:
    return tuple(str(dim) if (size := dim.constant()) is None else size for dim in shape)
