"""A just-in-time tensor compiler for CPUs: `cinter.load(path).run({name: array})`."""

from . import _core
from ._builder import NetBuilder
from ._core import is_compatible, pass_names
from ._errors import CancelledError, Error, FileError, InputError, ShapeError, UnsupportedError
from ._model import Model, Program, Stream, TensorInfo, load, read, tune
from ._recording import Activation, GruOptions, Value
from ._tuning import Tuning

__version__: str = _core.version
__all__ = [
    "Activation",
    "CancelledError",
    "Error",
    "FileError",
    "GruOptions",
    "InputError",
    "Model",
    "NetBuilder",
    "Program",
    "ShapeError",
    "Stream",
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
