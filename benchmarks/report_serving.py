#!/usr/bin/env python3
"""The tables of many streams and of a busy machine.

    report_serving.py CASE.json THREADS SECONDS

waits for a line, runs the case for that long, and prints the mean microseconds of a run.
"""

from __future__ import annotations

import subprocess
import sys
import time
from pathlib import Path
from statistics import mean, median

import numpy as np
from runtimes import Call, Case, cinter_call, onnxruntime_session, race

COUNT = 200
STREAMS = [
    "Model",
    "us for each stream",
    "Over single streams",
    "Over ONNX Runtime",
    "Over its one batch",
]
BUSY = [
    "Model",
    "One thread each, us",
    "Two threads each, over that",
    "Two threads alone, over that",
]


def streams_row(case: Case, rounds: int, seconds: float) -> list[str]:
    import cinter

    ties, inputs, random = case.spec.get("state", {}), case.inputs(), np.random.default_rng(0)
    start = {name: x for name, x in inputs.items() if name in ties.values() or x.ndim == 0}
    each = [
        {
            name: x * np.float32(random.uniform(0.5, 1))
            for name, x in inputs.items()
            if name not in start
        }
        for _ in range(COUNT)
    ]
    frames = {name: np.stack([frame[name] for frame in each]) for name in each[0]}
    model, peer = cinter.load(case.model, threads=1), onnxruntime_session(case.model, 1)
    together, singles = model.streams(COUNT, ties, start), [model.stream(ties, start) for _ in each]
    feeds = [start | frame for frame in each]
    untied = [name for name in model.output_names if name not in ties]
    got = together.run(frames)
    for name, expected in zip(untied, peer.run(untied, feeds[-1]), strict=True):
        np.testing.assert_allclose(got[name][-1], expected, atol=1e-3 * np.abs(expected).max())
    calls: list[Call] = [
        lambda: together.run(frames),
        lambda: [stream.run(frame) for stream, frame in zip(singles, each, strict=True)],
        lambda: [peer.run(None, feed) for feed in feeds],
    ]
    # An input's batch is taken to be its first open size, if the peer then accepts them all.
    batch = dict(start)
    for declared in peer.get_inputs():
        axes = [d for d, size in enumerate(declared.shape) if not isinstance(size, int)]
        if declared.shape:
            batch[declared.name] = np.concatenate(
                [feed[declared.name] for feed in feeds], axes[0] if axes else 0
            )
    try:
        if peer.run(untied[:1], batch)[0].size == got[untied[0]].size:
            calls.append(lambda: peer.run(None, batch))
    except Exception:
        pass  # The file's batch is fixed.
    us, ratios = race(calls, rounds, seconds)
    return [case.name, f"{us / COUNT:.2f}", *(f"{x:.2f}" for x in ratios), "-"][: len(STREAMS)]


def side_by_side(case: Case, threads: list[int], seconds: float) -> float:
    """A process for each of `threads`."""
    all_words = [[sys.executable, __file__, str(case.file), str(n), str(seconds)] for n in threads]
    pipe = subprocess.PIPE
    processes = [subprocess.Popen(words, stdin=pipe, stdout=pipe, bufsize=0) for words in all_words]
    for process in processes:
        assert process.stdout and process.stdout.readline()
    for process in processes:
        assert process.stdin and process.stdin.write(b"\n")
    return mean(float(process.communicate()[0]) for process in processes)


def busy_row(case: Case, rounds: int, seconds: float) -> list[str]:
    turns = [
        [side_by_side(case, threads, seconds) for threads in ([1, 1], [2, 2], [2])]
        for _ in range(rounds)
    ]
    ratios = [f"{median(turn[n] / turn[0] for turn in turns):.2f}" for n in (1, 2)]
    return [case.name, f"{median(turn[0] for turn in turns):,.0f}", *ratios]


def main(file: str, threads: str, seconds: str) -> None:
    call = cinter_call(Case(Path(file)), int(threads))
    call()
    print(flush=True)
    input()
    runs, start = 0, time.perf_counter()
    while time.perf_counter() < start + float(seconds):
        call()
        runs += 1
    print((time.perf_counter() - start) / runs * 1e6)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 4 else sys.exit(__doc__)
