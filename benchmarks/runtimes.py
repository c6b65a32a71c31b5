#!/usr/bin/env python3
"""Times one case in one runtime, and prints the result as JSON.

    runtimes.py RUNTIME CASE.json THREADS SECONDS

Each turn is a process of its own, so that no runtime's spinning threads slow another's.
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


def onnxruntime_call(case: Case, threads: int) -> Call:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = ort.InferenceSession(case.model, options, providers=["CPUExecutionProvider"])
    inputs, binding = case.inputs(), session.io_binding()
    outputs = session.run(None, inputs)
    for name, value in inputs.items():
        binding.bind_cpu_input(name, value)
    for output, value in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_ortvalue_output(output.name, ort.OrtValue.ortvalue_from_numpy(value))
    return lambda: (session.run_with_iobinding(binding), inputs, outputs)


def openvino_call(case: Case, threads: int) -> Call:
    import openvino as ov

    # Left alone, it would switch to bf16 on CPUs that have it.
    config = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
    }
    request = ov.Core().compile_model(case.model, "CPU", config).create_infer_request()
    request.infer(case.inputs())
    return lambda: request.infer(share_inputs=True, share_outputs=True)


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
    predictor = inference.create_predictor(config)
    for name, value in case.inputs().items():
        handle = predictor.get_input_handle(name)
        handle.copy_from_cpu(value)
        if name in case.spec.get("lod", {}):
            handle.set_lod(case.spec["lod"][name])
    return lambda: predictor.run()


PEERS = {"onnxruntime": onnxruntime_call, "openvino": openvino_call, "paddle": paddle_call}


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


def time_peer(name: str, case: Case, threads: int, seconds: float) -> dict[str, float]:
    call = PEERS[name](case, threads)
    median_us(call, seconds / 5)
    return {"median_us": median_us(call, seconds)}


def time_cinter(case: Case, threads: int, seconds: float) -> dict[str, float]:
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
    if done.returncode != 0 and runtime == "cinter":
        sys.exit(done.stderr)
    return dict(json.loads(done.stdout.splitlines()[-1])) if done.returncode == 0 else {}


def main(runtime: str, file: str, threads: str, seconds: str) -> None:
    turn = (Case(Path(file)), int(threads), float(seconds))
    print(json.dumps(time_cinter(*turn) if runtime == "cinter" else time_peer(runtime, *turn)))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 5 else sys.exit(__doc__)
