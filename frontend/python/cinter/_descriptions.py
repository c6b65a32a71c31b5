"""What a model says about itself."""

from typing import NamedTuple

from . import _core


def sizes_of(shape: list[_core.Dim]) -> tuple[int | str, ...]:
    return tuple(str(dim) if (size := dim.constant()) is None else size for dim in shape)


class TensorInfo(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int | str, ...]
    """An open size is its name."""


def infos_of(infos: list[_core.TensorInfo]) -> list[TensorInfo]:
    return [TensorInfo(x.name, x.dtype(), sizes_of(x.shape())) for x in infos]


class Metadata(NamedTuple):
    """From an ONNX file. It is empty for any other program."""

    producer: str
    domain: str
    description: str
    graph_name: str
    graph_description: str
    version: int | None
    custom: dict[str, str]
    """Its `metadata_props`, where models keep such things as their alphabet or sample rate."""
