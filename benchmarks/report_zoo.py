#!/usr/bin/env python3
"""The tables of published models and of blocks. Every runtime is called from Python.

    report_zoo.py RUNTIME CASE.json THREADS CACHE

prints the seconds to a first result and the peak memory, which need a process of their own.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np
from runtimes import CALLS, Call, Case, cinter_call, onnxruntime_call, openvino_call, race, turn

THREADS = (1, 2)
SPEED = ["Model", "Time, ms", "From C++, ms", "ONNX Runtime", "OpenVINO"]
START = [
    "Model",
    "First result, s",
    "Over ONNX Runtime's",
    "Peak memory, MiB",
    "Over ONNX Runtime's",
    "From the cache",
]
TUNING = ["Model", "Plans changed", "Speed-up"]


def agree(call: Call, peer: Call, tolerance: float) -> bool:
    """Within that share of each output's peak."""
    results: list[Any] = [call(), peer()]
    return all(
        got.shape == wanted.shape and np.abs(got - wanted).max() <= tolerance * np.abs(wanted).max()
        for got, wanted in zip(*results, strict=True)
    )


def pair(values: Iterable[float], form: str) -> str:
    """The figures at one and at two threads."""
    return " / ".join(format(value, form) for value in values) or "-"


def speed_rows(cases: dict[Case, float], rounds: int, seconds: float) -> list[list[str]]:
    """`cases` have their tolerances."""
    rows, all_ratios = [], []
    for case, tolerance in cases.items():
        columns: list[list[float]] = [[], [], [], []]
        for threads in THREADS:
            calls = [cinter_call(case, threads), onnxruntime_call(case, threads, takes_turns=True)]
            if not agree(calls[0], calls[1], tolerance):
                sys.exit(f"{case.name}: the results differ from ONNX Runtime's")
            try:
                other = openvino_call(case, threads, takes_turns=True)
                calls += [other] if agree(other, calls[1], tolerance) else []
            except RuntimeError:
                pass  # It does not load every model.
            us, ratios = race(calls, rounds, seconds)
            own = turn("c++", case, threads, rounds * seconds)["median_us"]
            for column, value in zip(columns, [us / 1000, own / 1000, *ratios], strict=False):
                column.append(value)
        rows.append([case.name, *(pair(column, ".2f") for column in columns)])
        all_ratios.append(columns[2])
    means = [geometric_mean(column) for column in zip(*all_ratios, strict=True)]
    return [*rows, ["Geometric mean", "", "", pair(means, ".2f"), ""]]


def start(runtime: str, case: Case, threads: int, cache: str = "") -> tuple[float, float]:
    words = [sys.executable, __file__, runtime, str(case.file), str(threads), cache]
    seconds, mebibytes = json.loads(subprocess.check_output(words))
    return seconds, mebibytes


def start_row(case: Case, rounds: int) -> list[str]:
    def middle(runtime: str, threads: int) -> list[float]:
        runs = [start(runtime, case, threads) for _ in range(rounds)]
        return [median(column) for column in zip(*runs, strict=True)]

    own, peer = (
        [middle(each, threads) for threads in THREADS] for each in ("cinter", "onnxruntime")
    )
    with tempfile.TemporaryDirectory() as cache:
        _, cached = [start("cinter", case, 1, cache)[1] for _ in range(2)]
    return [
        case.name,
        pair([seconds for seconds, _ in own], ".2f"),
        pair([a[0] / b[0] for a, b in zip(own, peer, strict=True)], ".1f"),
        f"{own[0][1]:.0f}",
        f"{own[0][1] / peer[0][1]:.2f}",
        f"{cached / peer[0][1]:.2f}",
    ]


def tuning_rows(cases: list[Case], rounds: int, seconds: float) -> list[list[str]]:
    import cinter

    rows, gains = [], []
    for case in cases:
        tuning = cinter.tune(case.model, case.inputs(), seconds=60, threads=1)
        calls = [cinter_call(case, 1, tuning=tuning), cinter_call(case, 1)]
        gains += race(calls, rounds, seconds)[1]
        rows.append([case.name, str(len(tuning.plans)), f"{gains[-1]:.2f}"])
    return [*rows, ["Geometric mean", "", f"{geometric_mean(gains):.2f}"]]


def main(runtime: str, file: str, threads: str, cache: str) -> None:
    __import__(runtime)
    # On one thread, the time of all cores counts.
    clock = time.process_time if threads == "1" else time.perf_counter
    with tempfile.TemporaryDirectory() as empty:
        os.environ["CINTER_CACHE_DIR"] = cache or empty
        began = clock()
        CALLS[runtime](Case(Path(file)), int(threads))()
        seconds = clock() - began
    # The peak in rusage would count that of the parent.
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    print(json.dumps([seconds, int(status["VmHWM"].split()[0]) / 1024]))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 5 else sys.exit(__doc__)
