"""How attention and the STFT grow with their lengths, on one thread."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from runtimes import Case, turn
from workloads import Net, spectrogram

ATTENTION = ["Length", "Time, ms", "GFLOP/s", "Workspace, MiB", "Peak memory, MiB"]
STFT = ["Points", "us for a frame", "ns for each of n log2 n"]
HEADS, SIZE, FRAMES = 12, 64, 64


def attention(length: int) -> Net:
    n = Net()
    q, k, v = (n.input(x, n.normal(1, HEADS, length, SIZE), [1, HEADS, "t", SIZE]) for x in "qkv")
    scores = n.op("MatMul", q, n.op("Transpose", k, perm=[0, 1, 3, 2]))
    scaled = n.op("Mul", scores, n.constant(SIZE**-0.5, np.float32))
    return n.output(n.op("MatMul", n.op("Softmax", scaled), v))


def attention_rows(folder: Path, seconds: float) -> Iterator[list[str]]:
    for length in 512, 2048, 8192:
        run = turn("c++", Case(attention(length).save(folder) / "case.json"), 1, seconds)
        flops = 4 * HEADS * SIZE * length**2
        figures = [run["median_us"] / 1e3, flops / run["median_us"] / 1e3]
        figures += [run["workspace_bytes"] / 2**20, run["peak_mib"]]
        yield [f"{length:,}", *(f"{figure:,.1f}" for figure in figures)]


def stft_rows(folder: Path, seconds: float) -> Iterator[list[str]]:
    for points in 256, 400, 1009, 1024, 4096, 16384:
        net = spectrogram(points + (FRAMES - 1) * (points // 4), points)
        us = turn("c++", Case(net.save(folder) / "case.json"), 1, seconds)["median_us"] / FRAMES
        yield [f"{points:,}", f"{us:.2f}", f"{1e3 * us / (points * math.log2(points)):.2f}"]
