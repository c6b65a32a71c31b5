"""ONNX Runtime's Python interface, on cinter: `import cinter.onnxruntime as ort`."""

import sys
from typing import Any

from . import _session, capi
from ._binding import IOBinding
from ._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from ._session import InferenceSession
from ._values import ModelMetadata, NodeArg, OrtValue

# The release whose interface this follows, since programs compare it with what they need.
__version__ = "1.32.0"
__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]


def install() -> None:
    """Makes a later `import onnxruntime` give this module."""
    for name in [name for name in sys.modules if name.startswith("onnxruntime.")]:
        del sys.modules[name]
    sys.modules["onnxruntime"] = sys.modules[__name__]
    sys.modules["onnxruntime.capi"] = capi
    sys.modules["onnxruntime.capi.onnxruntime_pybind11_state"] = capi.onnxruntime_pybind11_state
    sys.modules["onnxruntime.capi.onnxruntime_inference_collection"] = _session
    vars(capi)["onnxruntime_inference_collection"] = _session


def get_available_providers() -> list[str]:
    return [_session.PROVIDER]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return __version__


def set_seed(seed: int) -> None:
    """For the random operators of the sessions to come."""
    _session.process_options["seed"] = seed % 2**64


def _ignore(*_arguments: Any, **_options: Any) -> None:
    """cinter has no log, no telemetry and no libraries for devices."""


set_default_logger_severity = set_default_logger_verbosity = _ignore
enable_telemetry_events = disable_telemetry_events = preload_dlls = _ignore
