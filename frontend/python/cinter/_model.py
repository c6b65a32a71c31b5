"""Programs and models."""

from __future__ import annotations

import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from . import _core
from ._descriptions import Metadata, TensorInfo, infos_of
from ._errors import FileError, InputError
from ._files import Bundle, ModelFiles
from ._pickles import Recipe, enveloped
from ._running import Arrays, Context, Stream, Streams
from ._tuning import Tuning, text_of

StrPath = str | os.PathLike[str]
Bytes = bytes | bytearray | memoryview
Isa = Literal["native", "portable", "avx2", "avx2_vnni", "avx512", "avx512_vnni", "avx512_bf16"]
Precision = Literal["f32", "bf16", "f16", "int8"]
Gemm = Literal["auto", "jit", "onednn"]
Stage = Literal[
    "summary", "graph", "fused", "primitives", "plan", "loops", "llvm", "asm", "dot", "json"
]
Shapes = Mapping[str, Sequence[int]]


def _settings(**options: Any) -> list[tuple[str, str]]:
    """The options of `Program.compile` as the library's text. It refuses unknown ones."""
    settings = []
    for name, value in options.items():
        if value is None:
            continue
        if name == "tuning":
            name, value = "tuning-text", text_of(value)
        elif name == "passes" and not isinstance(value, str):
            value = ",".join(value)
        elif name in ("cache", "progress", "flush_denormals", "winograd", "profile"):
            value = int(value)
        settings.append((name, str(value)))
    if note := _core.note_on_plans(settings):
        warnings.warn(note, stacklevel=3)
    return settings


def _request(
    inputs: Arrays | None,
    shapes: Shapes | None,
    streams: Mapping[str, str] | None,
    settings: list[tuple[str, str]],
) -> _core._Request:
    sizes = [f"{name}={'x'.join(map(str, shape))}" for name, shape in (shapes or {}).items()]
    return inputs or {}, sizes, None if streams is None else dict(streams), settings


class Program:
    """A graph that is ready to compile, from `read` or `NetBuilder.build`."""

    def __init__(self, core: _core.Program, recipe: Callable[[], Recipe]) -> None:
        self._core = core
        self._recipe = recipe
        self.inputs = infos_of(core.inputs())
        self.output_names = core.output_names()

    @property
    def defaults(self) -> dict[str, Any]:
        """The further inputs that a run may give, with copies of the values they have otherwise."""
        return self._core.defaults()

    @property
    def metadata(self) -> Metadata:
        return Metadata(*self._core.metadata())

    def infer_outputs(self) -> list[TensorInfo] | None:
        """As they follow from the declared inputs, or None if they depend on what a run brings."""
        outputs = self._core.infer_outputs()
        return None if outputs is None else infos_of(outputs)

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
        profile: bool = False,
    ) -> Model:
        """0 threads stand for the CPUs that the process may use, and no `passes` for all. With a
        `seed`, random operators draw the same in the n-th run of every such model.
        """
        settings = _settings(
            threads=threads,
            isa=isa,
            precision=precision,
            gemm=gemm,
            passes=passes,
            cache=cache,
            progress=progress,
            flush_denormals=flush_denormals,
            tuning=tuning,
            seed=seed,
            winograd=winograd,
            profile=profile,
        )
        return Model(self, settings)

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
        runs = [samples] if isinstance(samples, Mapping) else list(samples)
        settings = _settings(
            threads=threads, isa=isa, gemm=gemm, passes=passes, progress=progress, winograd=winograd
        )
        text, (error, speed_up) = self._core.tune(runs, max_error, seconds, settings)
        return Tuning(text, error, speed_up)

    def explain(
        self,
        stage: Stage = "summary",
        *,
        inputs: Arrays | None = None,
        shapes: Shapes | None = None,
        streams: Mapping[str, str] | None = None,
        **options: Any,
    ) -> str:
        """What `cinter explain` prints. `inputs`, or the `shapes` of inputs that are made up, pick
        the variant. `streams` is as for `export`, and the `options` are those of `compile`.
        """
        return self._core.explain(stage, _request(inputs, shapes, streams, _settings(**options)))

    def export(
        self,
        name: str,
        folder: StrPath,
        *,
        inputs: Arrays | None = None,
        shapes: Shapes | None = None,
        streams: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        """Writes a C library that stands alone, as `cinter export` does. With the ties of
        `streams` it advances many streams in a call, and `inputs` are their `initial`.
        """
        self._core.export(
            name, os.fspath(folder), _request(inputs, shapes, streams, _settings(**options))
        )

    def __reduce__(self) -> Recipe:
        return enveloped(self._recipe())

    def _all_inputs(self) -> list[TensorInfo]:
        """Those with defaults too."""
        return self.inputs + infos_of(self._core.default_types())


class Model:
    """A compiled program. Any threads may run it at once, and it pickles with its weights."""

    def __init__(self, program: Program, settings: list[tuple[str, str]]) -> None:
        self._program = program
        self._settings = settings
        self._core = _core.Model(program._core, settings)
        self.inputs = program.inputs
        self.output_names = program.output_names

    @property
    def defaults(self) -> dict[str, Any]:
        """As `Program.defaults`."""
        return self._program.defaults

    @property
    def metadata(self) -> Metadata:
        return self._program.metadata

    def run(self, inputs: Arrays, out: Arrays | None = None) -> dict[str, Any]:
        """Takes NumPy or DLPack arrays, and returns new NumPy arrays, or for the outputs that `out`
        names, those arrays. They must have the very dtype and shape, and be contiguous.

        A list of arrays is a ragged batch. An output that has its rows is a list too.
        """
        return self._core.run(inputs, out)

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
        return Stream(_core.Stream(self._core, dict(ties), initial or {}))

    def streams(
        self, count: int, ties: Mapping[str, str], initial: Arrays | None = None
    ) -> Streams:
        """`count` such streams, which advance in one call and share the reading of the weights."""
        return Streams(_core.Streams(self._core, count, dict(ties), initial or {}))

    def context(self) -> Context:
        return Context(_core.Context(self._core))

    def explain(
        self,
        stage: Stage = "summary",
        *,
        inputs: Arrays | None = None,
        shapes: Shapes | None = None,
        streams: Mapping[str, str] | None = None,
    ) -> str:
        """As `Program.explain`, with this model's options."""
        return self._program._core.explain(stage, _request(inputs, shapes, streams, self._settings))

    def export(
        self,
        name: str,
        folder: StrPath,
        *,
        inputs: Arrays | None = None,
        shapes: Shapes | None = None,
        streams: Mapping[str, str] | None = None,
    ) -> None:
        """As `Program.export`, with this model's options."""
        request = _request(inputs, shapes, streams, self._settings)
        self._program._core.export(name, os.fspath(folder), request)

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
        return enveloped((Model, (self._program, self._settings)))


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
        return _read_bytes(bytes(path), _contents_of(params or b""), names)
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


def _read_bytes(model: bytes, params: bytes, outputs: list[str]) -> Program:
    core = _core.read_bytes(model, params, [("output", name) for name in outputs])
    return Program(core, lambda: (_read_bytes, (model, params, outputs)))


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
