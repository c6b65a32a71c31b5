"""The tables of speed and error in 8 bits."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from runtimes import Case

PEERS = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO", "paddle": "Paddle"}
HEADER = ["Case", "Error", "Over our float32", "Over ONNX Runtime's float32"]
HEADER += [f"Over {peer}'s int8, and its error" for peer in PEERS.values()]
HEADER += ["On ONNX Runtime's file, over it"]


def turn(way: str, case: Case, seconds: float, result: Path) -> float | None:
    """None if the peer cannot run the case."""
    python = os.environ.get("CINTER_PADDLE_2" if way == "paddle" else "", sys.executable)
    words = [python, Path(__file__).with_name("quantized.py"), way, case.file, seconds, result]
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True)
    if done.returncode != 0 and way in ("f32", "int8", "file"):
        sys.exit(done.stderr)
    lines = [line for line in done.stdout.splitlines() if line.startswith('{"median_us"')]
    return float(json.loads(lines[0])["median_us"]) if lines else None


def row(case: Case, rounds: int, seconds: float) -> list[str]:
    onnx = ["onnxruntime_f32", "onnxruntime", "file", "openvino"]
    ways = ["f32", "int8", *(onnx if case.model.suffix == ".onnx" else ["paddle"])]
    times: dict[str, list[float]] = {way: [] for way in ways}
    with tempfile.TemporaryDirectory() as folder:
        for way in ways * rounds:
            if way in times and (us := turn(way, case, seconds, Path(folder, way + ".npy"))):
                times[way].append(us)
            else:
                times.pop(way, None)
        results = {way: np.load(Path(folder, way + ".npy")) for way in times}

    def error(way: str) -> str:
        got, exact = results[way], results["f32"]
        if exact.dtype.kind != "f":
            return f"{np.mean(got != exact):.1%}"
        return f"{np.linalg.norm(got - exact) / np.linalg.norm(exact):.1%}"

    def gain(own: str, peer: str) -> str:
        if peer not in times:
            return "-"
        return f"{median(a / b for a, b in zip(times[peer], times[own], strict=True)):.2f}"

    peers = [f"{gain('int8', peer)}, {error(peer)}" if peer in times else "-" for peer in PEERS]
    own = [error("int8"), gain("int8", "f32"), gain("int8", "onnxruntime_f32")]
    return [case.name, *own, *peers, gain("file", "onnxruntime")]
