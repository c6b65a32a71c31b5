"""Programs, models and streams."""

from __future__ import annotations

import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from . import _core
from ._arrays import from_tensor, sizes_of, to_tensor
from ._errors import FileError, InputError
from ._files import Bundle, ModelFiles
from ._tuning import Tuning, text_of

StrPath = str | os.PathLike[str]
Bytes = bytes | bytearray | memoryview
Isa = Literal["native", "portable", "avx2", "avx2_vnni", "avx512", "avx512_vnni", "avx512_bf16"]
Precision = Literal["f32", "bf16", "f16", "int8"]
Gemm = Literal["auto", "jit", "onednn"]
# A function that makes an object again, and its arguments, as pickle takes them.
Recipe = tuple[Callable[..., Any], tuple[Any, ...]]
# The version of the pickles of programs that were read from bytes.
_BYTES_FORMAT = 1


class TensorInfo(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int | str, ...]
    """An open size is its name."""


def _settings(
    threads: int, isa: Isa, gemm: Gemm, passes: Sequence[str] | None, progress: bool, winograd: bool
) -> dict[str, str]:
    settings = {"threads": str(threads), "isa": isa, "gemm": gemm, "progress": str(int(progress))}
    if passes is not None:
        settings["passes"] = passes if isinstance(passes, str) else ",".join(passes)
    if not winograd:
        settings["winograd"] = "0"
    return settings


class Program:
    """A graph that is ready to compile, from `read` or `NetBuilder.build`."""

    def __init__(self, core: _core.Program, recipe: Callable[[], Recipe]) -> None:
        self._core = core
        self._recipe = recipe
        self.inputs = [TensorInfo(x.name, x.dtype(), sizes_of(x.shape())) for x in core.inputs()]
        self.output_names = core.output_names()
        self._dtypes = {info.name: info.dtype for info in self.inputs}
        self._dtypes |= {name: value.dtype() for name, value in core.defaults().items()}

    @property
    def defaults(self) -> dict[str, Any]:
        """The further inputs that a run may give, with copies of the values they have otherwise."""
        return {name: tensor.numpy().copy() for name, tensor in self._core.defaults().items()}

    def compile(
        self,
        *,
        threads: int = 0,
        isa: Isa = "native",
        precision: Precision = "f32",
        gemm: Gemm = "auto",
        passes: Sequence[str] | None = None,
        cache: bool = True,
        progress: bool = True,
        flush_denormals: bool = False,
        tuning: Tuning | StrPath | None = None,
        seed: int | None = None,
        winograd: bool = True,
    ) -> Model:
        """0 threads stand for the CPUs that the process may use, and no `passes` for all. With a
        `seed`, random operators draw the same in the n-th run of every such model.
        """
        settings = _settings(threads, isa, gemm, passes, progress, winograd)
        settings |= {"precision": precision, "cache": str(int(cache))}
        if flush_denormals:
            settings["flush-denormals"] = "1"
        if seed is not None:
            settings["seed"] = str(seed)
        if tuning is not None:
            settings["tuning-text"] = text_of(tuning)
            if note := _core.note_on_plans(list(settings.items())):
                warnings.warn(note, stacklevel=2)
        return Model(self, list(settings.items()))

    def tune(
        self,
        samples: Iterable[Mapping[str, Any]] | Mapping[str, Any],
        *,
        max_error: float = 0,
        seconds: float = 0,
        threads: int = 0,
        isa: Isa = "native",
        gemm: Gemm = "auto",
        passes: Sequence[str] | None = None,
        progress: bool = True,
        winograd: bool = True,
    ) -> Tuning:
        """Gives each layer the fastest precision that keeps every output within the relative L2
        distance `max_error` of float32, and then spends up to about `seconds` timing other plans
        for the kernels. Each sample holds the inputs of one run.
        """
        runs = [samples] if isinstance(samples, Mapping) else samples
        tensors = [self._tensors(sample) for sample in runs]
        settings = list(_settings(threads, isa, gemm, passes, progress, winograd).items())
        text, (error, speed_up) = self._core.tune(tensors, max_error, seconds, settings)
        return Tuning(text, error, speed_up)

    def __reduce__(self) -> Recipe:
        return self._recipe()

    def _tensors(self, arrays: Mapping[str, Any]) -> dict[str, _core.Tensor]:
        tensors = {}
        for name, value in arrays.items():
            if name not in self._dtypes:
                known = ", ".join(f'"{each.name}"' for each in self.inputs)
                raise InputError(f'unknown input "{name}"; the model\'s inputs are {known}')
            try:
                tensors[name] = to_tensor(value, self._dtypes[name])
            except ValueError as error:
                raise InputError(f'input "{name}": {error}') from None
        return tensors


class Model:
    """A compiled program. Any threads may run it at once, and it pickles with its weights."""

    def __init__(self, program: Program, settings: list[tuple[str, str]]) -> None:
        self._program = program
        self._settings = settings
        self._core = program._core.compile(settings)
        self._tensors = program._tensors
        self.inputs = program.inputs
        self.output_names = program.output_names

    @property
    def defaults(self) -> dict[str, Any]:
        """As `Program.defaults`."""
        return self._program.defaults

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Takes NumPy or DLPack arrays, and returns new NumPy arrays.

        A list of arrays is a ragged batch. An output that has its rows is a list too.
        """
        return self._arrays(self._core.run(self._tensors(inputs)))

    def cancel(self) -> None:
        """From another thread: makes the runs that are under way, those of streams too, raise
        `CancelledError` when a loop of the model next repeats."""
        self._core.cancel()

    def stream(self, ties: Mapping[str, str], initial: Mapping[str, Any] | None = None) -> Stream:
        """`ties` leads from an output to the input that it becomes in the next frame.

        A tied input starts as its array in `initial`, or else as its default, or else as zeros with
        1 for each open size. Any other input in `initial` keeps that value, so frames can leave it
        out.
        """
        return Stream(self, _core.Stream(self._core, dict(ties), self._tensors(initial or {})))

    @property
    def ops(self) -> list[str]:
        """The operators that are left after the pattern passes, in the newest variant."""
        return self._core.ops()

    @property
    def compilations(self) -> int:
        """How many times code has been generated for this model."""
        return self._core.compilations()

    @property
    def cache_hits(self) -> int:
        """How many variants came from the cache on disk instead."""
        return self._core.cache_hits()

    def __reduce__(self) -> Recipe:
        return Model, (self._program, self._settings)

    def _arrays(self, tensors: dict[str, _core.Tensor]) -> dict[str, Any]:
        return {name: from_tensor(tensors[name]) for name in self.output_names if name in tensors}


class Stream:
    """Runs a model frame by frame. `Model.stream` makes one."""

    def __init__(self, model: Model, core: _core.Stream) -> None:
        self._model = model
        self._core = core

    def run(self, frame: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the outputs that are not tied. If it raises, the state is as it was."""
        return self._model._arrays(self._core.run(self._model._tensors(frame)))

    def cancel(self) -> None:
        """As `Model.cancel`, for this stream alone."""
        self._core.cancel()

    def reset(self) -> None:
        """Goes back to the initial state."""
        self._core.reset()

    @property
    def state(self) -> dict[str, Any]:
        """A copy of the inputs that the next frame will get. As `initial`, it resumes a stream."""
        return {name: from_tensor(tensor) for name, tensor in self._core.state().items()}


def read(
    path: StrPath | Bytes, *, outputs: Sequence[str] = (), params: StrPath | Bytes | None = None
) -> Program:
    """Reads an `.onnx` file, or a Paddle folder, `__model__`, `.pdmodel` or `.json`, or the bytes
    of such a file.

    `outputs` may name inner tensors. `params` is Paddle's combined parameter file, when it is not
    the obvious one beside the program. If the program is given as bytes, it may be too.
    """
    names = [outputs] if isinstance(outputs, str) else list(outputs)
    if isinstance(path, Bytes):
        return _read_bytes(_BYTES_FORMAT, bytes(path), _contents_of(params or b""), names)
    if isinstance(params, Bytes):
        raise InputError("params can be bytes only if the model is too")
    params_file = os.fspath(params or "")
    settings = [("params", params_file), *(("output", name) for name in names)]
    core = _core.read(os.fspath(path), settings)
    files = ModelFiles(os.fspath(path), params_file or None, core.files())
    return Program(core, lambda: (_read_bundle, (files.bundle(), names)))


def _read_bundle(bundle: Bundle, outputs: list[str]) -> Program:
    with tempfile.TemporaryDirectory() as folder:
        path, params = bundle.unpack(folder)
        core = read(path, outputs=outputs, params=params)._core
    return Program(core, lambda: (_read_bundle, (bundle, outputs)))


def _contents_of(file: StrPath | Bytes) -> bytes:
    try:
        return bytes(file) if isinstance(file, Bytes) else Path(file).read_bytes()
    except OSError as error:
        raise FileError(f"{error.filename}: cannot read it: {error.strerror}") from None


def _read_bytes(version: int, model: bytes, params: bytes, outputs: list[str]) -> Program:
    if version != _BYTES_FORMAT:
        raise FileError(f"the pickle is of version {version}, from a newer cinter")
    core = _core.read_bytes(model, params, [("output", name) for name in outputs])
    return Program(core, lambda: (_read_bytes, (version, model, params, outputs)))


def load(
    path: StrPath | Bytes,
    *,
    outputs: Sequence[str] = (),
    params: StrPath | Bytes | None = None,
    **options: Any,
) -> Model:
    """Reads and compiles a model. The `options` are those of `Program.compile`."""
    return read(path, outputs=outputs, params=params).compile(**options)


def tune(
    model: Program | StrPath | Bytes,
    samples: Iterable[Mapping[str, Any]] | Mapping[str, Any],
    *,
    output: StrPath | None = None,
    **options: Any,
) -> Tuning:
    """Tunes a model, and writes the file `output`. The `options` are those of `Program.tune`."""
    tuning = (model if isinstance(model, Program) else read(model)).tune(samples, **options)
    if output is not None:
        tuning.save(output)
    return tuning
