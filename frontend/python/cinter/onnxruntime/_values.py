"""Tensors and their descriptions, in ONNX Runtime's terms."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# By ONNX's numbers.
_DTYPES = {1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64"}
_DTYPES |= {9: "bool", 10: "float16", 11: "float64", 12: "uint32", 13: "uint64"}


def type_name(dtype: str) -> str:
    """ONNX's, for one of cinter's or NumPy's."""
    element = {"float32": "float", "float64": "double"}.get(dtype, dtype.replace("_", ""))
    return f"tensor({element})"


def numpy_dtype(dtype: str) -> np.dtype[Any] | None:
    return np.dtype(dtype) if dtype in _DTYPES.values() else None


def _dtype_of(element_type: Any) -> np.dtype[Any]:
    return np.dtype(_DTYPES[element_type] if isinstance(element_type, int) else element_type)


def require_cpu(device_type: str) -> None:
    if device_type != "cpu":
        raise RuntimeError(f"cinter runs on the CPU, and has no {device_type} memory")


def array_at(address: int, element_type: Any, shape: Sequence[int]) -> NDArray[Any]:
    """The caller's memory."""
    dtype = _dtype_of(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size > 0 and not address:
        raise RuntimeError("the buffer's address is null")
    memory = (ctypes.c_char * size).from_address(address or 0)
    return np.frombuffer(memoryview(memory), dtype).reshape(shape)


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    domain: str
    description: str
    graph_name: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class OrtValue:
    """A dense tensor in the CPU's memory, which it shares with a NumPy array."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls, array: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        require_cpu(device_type)
        return cls(np.require(array, requirements=["C", "A"]))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        require_cpu(device_type)
        return cls(np.zeros(shape, _dtype_of(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any) -> OrtValue:
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()

    def numpy(self) -> NDArray[Any]:
        return self._array

    def update_inplace(self, data: NDArray[Any] | OrtValue) -> None:
        array = data.numpy() if isinstance(data, OrtValue) else data
        if (array.dtype, array.size) != (self._array.dtype, self._array.size):
            raise RuntimeError(f"{array.dtype}{list(array.shape)} does not fit this OrtValue")
        self._array[...] = array.reshape(self._array.shape)

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return type_name(self._array.dtype.name)

    def element_type(self) -> int:
        return next(number for number, name in _DTYPES.items() if name == self._array.dtype.name)

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False
