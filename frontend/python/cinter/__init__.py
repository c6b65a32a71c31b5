"""A just-in-time tensor compiler for CPUs: `cinter.load(path).run({name: array})`."""

from . import _core
from ._builder import NetBuilder
from ._core import is_compatible, pass_names
from ._descriptions import Metadata, TensorInfo
from ._errors import CancelledError, Error, FileError, InputError, ShapeError, UnsupportedError
from ._model import Model, Program, load, read, tune
from ._recording import Activation, GruOptions, Value
from ._running import Context, Stream, Streams
from ._tuning import Tuning

__version__: str = _core.version
__all__ = [
    "Activation",
    "CancelledError",
    "Context",
    "Error",
    "FileError",
    "GruOptions",
    "InputError",
    "Metadata",
    "Model",
    "NetBuilder",
    "Program",
    "ShapeError",
    "Stream",
    "Streams",
    "TensorInfo",
    "Tuning",
    "UnsupportedError",
    "Value",
    "is_compatible",
    "load",
    "pass_names",
    "read",
    "tune",
]
