#!/usr/bin/env python3
"""Times one case in one runtime, and prints the result as JSON.

    runtimes.py RUNTIME CASE.json THREADS SECONDS

Each turn is a process of its own, so that no runtime's spinning threads slow another's. Every
runtime is called as a service would: NumPy arrays go in, and come out. "c++" is `cinter bench`.
"""

from __future__ import annotations

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

CINTER = os.environ.get("CINTER", str(Path(__file__).parent.parent / "build/cinter"))
Call = Callable[[], object]


@dataclass(frozen=True)
class Case:
    """A case file names a `model`, its `inputs` as .npy files, and perhaps `params` and `lod`."""

    file: Path

    @property
    def spec(self) -> dict[str, Any]:
        return dict(json.loads(self.file.read_text()))

    @property
    def name(self) -> str:
        return self.file.parent.name + self.file.stem.removeprefix("case")

    @property
    def model(self) -> Path:
        return self.file.parent / str(self.spec["model"])

    def inputs(self) -> dict[str, Any]:
        files = self.spec["inputs"]
        return {name: np.load(self.file.parent / file) for name, file in files.items()}


def cinter_call(case: Case, threads: int, **options: Any) -> Call:
    import cinter

    model, inputs = (
        cinter.load(case.model, threads=threads, progress=False, **options),
        case.inputs(),
    )
    for name, (offsets,) in case.spec.get("lod", {}).items():
        inputs[name] = np.split(inputs[name], offsets[1:-1])
    return lambda: list(model.run(inputs).values())


def onnxruntime_session(model: Path, threads: int, takes_turns: bool = False) -> Any:
    """If it `takes_turns` with others in this process, its threads stop when a run ends."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.add_session_config_entry("session.force_spinning_stop", str(int(takes_turns)))
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def onnxruntime_call(case: Case, threads: int, takes_turns: bool = False) -> Call:
    session, inputs = onnxruntime_session(case.model, threads, takes_turns), case.inputs()
    return lambda: session.run(None, inputs)


def openvino_call(case: Case, threads: int, takes_turns: bool = False) -> Call:
    import openvino as ov

    # Left alone, it would switch to bf16 on CPUs that have it.
    config = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    config |= {"ENABLE_CPU_PINNING": False} if takes_turns else {}
    request = ov.Core().compile_model(case.model, "CPU", config).create_infer_request()
    inputs = case.inputs()
    return lambda: request.infer(inputs, share_inputs=True).to_tuple()


def paddle_call(case: Case, threads: int) -> Call:
    from paddle import inference

    folder = case.file.parent
    if "params" in case.spec:
        config = inference.Config(str(case.model), str(folder / case.spec["params"]))
    else:
        config = inference.Config(str(folder))
    config.enable_mkldnn()
    config.set_cpu_math_library_num_threads(threads)
    config.disable_glog_info()
    predictor, lods = inference.create_predictor(config), case.spec.get("lod", {})
    inputs = [
        (predictor.get_input_handle(name), x, lods.get(name)) for name, x in case.inputs().items()
    ]
    outputs = [predictor.get_output_handle(name) for name in predictor.get_output_names()]

    def call() -> object:
        for handle, value, lod in inputs:
            handle.copy_from_cpu(value)
            if lod:
                handle.set_lod(lod)
        predictor.run()
        return [handle.copy_to_cpu() for handle in outputs]

    return call


# Each gives a call that returns the outputs in their order.
CALLS: dict[str, Callable[..., Call]] = {
    "cinter": cinter_call,
    "onnxruntime": onnxruntime_call,
    "openvino": openvino_call,
    "paddle": paddle_call,
}


def median_us(call: Call, seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 5 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times) * 1e6


def race(calls: list[Call], rounds: int, seconds: float) -> tuple[float, list[float]]:
    """The microseconds of the first, and how many times as long each of the others takes."""
    turns = [[median_us(call, seconds) for call in calls] for _ in range(rounds)]
    ratios = [median(turn[n] / turn[0] for turn in turns) for n in range(1, len(calls))]
    return median(turn[0] for turn in turns), ratios


def time_python(name: str, case: Case, threads: int, seconds: float) -> dict[str, float]:
    call = CALLS[name](case, threads)
    median_us(call, seconds / 5)
    return {"median_us": median_us(call, seconds)}


def time_program(case: Case, threads: int, seconds: float) -> dict[str, float]:
    folder, spec = case.file.parent, case.spec
    words = [CINTER, "bench", case.model, "--threads", threads, "--seconds", seconds, "--json"]
    for name, file in spec["inputs"].items():
        words += ["--input", f"{name}={folder / file}"]
    for name, (offsets,) in spec.get("lod", {}).items():
        words += ["--lod", f"{name}={','.join(map(str, offsets))}"]
    report = json.loads(subprocess.check_output([str(word) for word in words]))
    return {**report, "peak_mib": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024}


def turn(runtime: str, case: Case, threads: int, seconds: float) -> dict[str, float]:
    """In a process of its own, for its peak memory. Empty if a peer cannot run the case."""
    words = [sys.executable, __file__, runtime, case.file, threads, seconds]
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True)
    if done.returncode != 0 and runtime in ("cinter", "c++"):
        sys.exit(done.stderr)
    return dict(json.loads(done.stdout.splitlines()[-1])) if done.returncode == 0 else {}


def main(runtime: str, file: str, threads: str, seconds: str) -> None:
    turn = (Case(Path(file)), int(threads), float(seconds))
    print(json.dumps(time_program(*turn) if runtime == "c++" else time_python(runtime, *turn)))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 5 else sys.exit(__doc__)
