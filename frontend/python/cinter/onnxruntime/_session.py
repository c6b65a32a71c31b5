from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import _errors
from .._model import read
from .._running import Arrays, Context
from ._binding import IOBinding
from ._options import RunOptions, SessionOptions
from ._signature import Input, describe_outputs
from ._values import ModelMetadata, NodeArg, OrtValue
from .capi import onnxruntime_pybind11_state as errors

PROVIDER = "CPUExecutionProvider"
# What `set_seed` asked of the sessions to come.
process_options: dict[str, Any] = {}

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]
Names = Sequence[str] | None


def _loading_error(error: _errors.Error, source: str | bytes) -> Exception:
    kind: type[Exception] = errors.Fail
    if isinstance(error, _errors.FileError):
        is_missing = isinstance(source, str) and not os.path.exists(source)
        kind = errors.NoSuchFile if is_missing else errors.InvalidProtobuf
    elif isinstance(error, _errors.UnsupportedError):
        is_unknown = "the op " in str(error) or "the attribute " in str(error)
        kind = errors.InvalidGraph if is_unknown else errors.NotImplemented
    return kind(str(error))


def _running_error(error: _errors.Error) -> Exception:
    kind: type[Exception] = errors.RuntimeException
    if isinstance(error, _errors.RefusedSizes | _errors.ShapeError | _errors.CancelledError):
        kind = errors.Fail
    elif isinstance(error, _errors.InputError):
        kind = errors.InvalidArgument
    elif isinstance(error, _errors.UnsupportedError):
        kind = errors.NotImplemented
    return kind(str(error))


class InferenceSession:
    """A compiled model behind ONNX Runtime's interface. `model` is the `cinter.Model`."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **ignored: Any,
    ) -> None:
        source = os.fspath(path_or_bytes)
        self._options = sess_options or SessionOptions()
        self.set_providers(providers, provider_options)
        try:
            self._program = read(source)
            self.model = self._program.compile(
                progress=False, **self._options._compile_options(), **process_options
            )
        except _errors.Error as error:
            raise _loading_error(error, source) from error
        self._sizes = dict(self._options._sizes)
        self._required = dict.fromkeys(x.name for x in self.model.inputs).keys()
        self._inputs = {x.name: Input(x, self._sizes) for x in self._program._all_inputs()}
        self._outputs: list[NodeArg] | None = None
        self._idle: list[Context] = []
        # Some programs read these two.
        self._model_path = source if isinstance(source, str) else None
        self._model_bytes = source if isinstance(source, bytes) else None

    def run(
        self, output_names: Names, input_feed: Arrays, run_options: RunOptions | None = None
    ) -> list[Any]:
        """No names stand for all outputs."""
        return self._run(output_names, input_feed, None, run_options)

    def run_with_ort_values(
        self,
        output_names: Names,
        input_dict_ort_values: Arrays,
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(x) for x in self.run(output_names, input_dict_ort_values, run_options)]

    def run_async(
        self,
        output_names: Names,
        input_feed: Arrays,
        callback: Callable[[list[Any], Any, str], None],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls `callback(results, user_data, message)` from another thread."""

        def work(feed: Arrays) -> None:
            try:
                results, message = self.run(output_names, feed, run_options), ""
            except Exception as error:
                results, message = [], str(error)
            callback(results, user_data, message)

        threading.Thread(target=work, args=[dict(input_feed)]).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self._inputs)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if not iobinding._buffers:
            raise RuntimeError("no output is bound")
        out = {name: array for name, array in iobinding._buffers.items() if array is not None}
        # Programs bind one buffer as both a state and its next value.
        inputs = {
            name: x.copy() if any(np.may_share_memory(x, y) for y in out.values()) else x
            for name, x in iobinding._inputs.items()
        }
        try:
            iobinding._results = self._run(list(iobinding._buffers), inputs, out, run_options)
        except (ValueError, errors.Fail, errors.InvalidArgument, errors.RuntimeException) as error:
            raise RuntimeError(str(error)) from error

    def _run(
        self, names: Names, feed: Arrays, out: Arrays | None, options: RunOptions | None
    ) -> list[Any]:
        if not self._required <= feed.keys():
            missing = [name for name in self._required if name not in feed]
            raise ValueError(f"the inputs {missing} are missing from those given, {list(feed)}")
        inputs = {}
        for name, value in feed.items():
            if name not in self._inputs:
                raise errors.InvalidArgument(f'the model has no input "{name}"')
            inputs[name] = self._inputs[name].check(value)
        try:
            results = (
                self.model.run(inputs, out)
                if options is None
                else self._run_apart(inputs, out, options)
            )
        except _errors.Error as error:
            raise _running_error(error) from error
        try:
            return [results[name] for name in names] if names else list(results.values())
        except KeyError as error:
            raise errors.InvalidArgument(f'the model has no output "{error.args[0]}"') from None

    def _run_apart(self, inputs: Arrays, out: Arrays | None, options: RunOptions) -> dict[str, Any]:
        """In a context of its own, so that `terminate` stops no other run."""
        try:
            context = self._idle.pop()
        except IndexError:
            context = self.model.context()
        options._running.add(context)
        try:
            if options.terminate:
                raise errors.Fail("the run was terminated")
            return context.run(inputs, out)
        finally:
            options._running.remove(context)
            self._idle.append(context)

    def get_inputs(self) -> list[NodeArg]:
        return [self._inputs[name].description for name in self._required]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [x.description for name, x in self._inputs.items() if name not in self._required]

    def get_outputs(self) -> list[NodeArg]:
        if self._outputs is None:
            self._outputs = describe_outputs(self._program, self._sizes)
        return list(self._outputs)

    def get_modelmeta(self) -> ModelMetadata:
        file = self._program.metadata
        version = 2**63 - 1 if file.version is None else file.version
        return ModelMetadata(*file[:5], version, file.custom)

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        for provider in providers or ():
            if (name := provider if isinstance(provider, str) else provider[0]) != PROVIDER:
                warnings.warn(f"{name} is not available, so the CPU runs the model", stacklevel=3)

    def disable_fallback(self) -> None:
        """There is one provider."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        """No file is written. `cinter.load(..., profile=True)` times the kernels."""
        return ""
