#!/usr/bin/env python3
"""Packages that call ONNX Runtime, unmodified, on it and on `cinter.onnxruntime`.

    packages.py PACKAGE

does that package's job on inputs of many sizes, twice, and prints the answers and the times.
"""

from __future__ import annotations

import gc
import io
import json
import os
import subprocess
import sys
import tempfile
import time
import wave
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
HEADER = [
    "Package",
    "Models",
    "Compiles",
    "ONNX Runtime, s",
    "Empty cache, s",
    "From the cache, s",
    "Speed-up once running",
]
SENTENCES = [
    "Alexa, set a timer for ten minutes.",
    "Hey Jarvis, what is the weather like today?",
    "The quick brown fox jumps over the lazy dog.",
    "Hey Mycroft, read chapter 27 again.",
]
# Makes the package's object, and returns a function that does the job with it.
Start = Callable[[], Callable[[], Any]]


def recordings() -> list[NDArray[Any]]:
    """At 16 kHz, each longer than the last, with pauses between the sentences."""
    parts = []
    for sentence in SENTENCES:
        with wave.open(
            io.BytesIO(subprocess.check_output(["espeak-ng", "--stdout", sentence]))
        ) as file:
            samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
            times = np.arange(0, len(samples), file.getframerate() / 16000)
        parts += [np.zeros(40_000), np.interp(times, np.arange(len(samples)), samples)]
    return [np.concatenate((parts * 4)[: 4 * n]).astype(np.int16) for n in range(1, 9)]


def faster_whisper() -> Start:
    from faster_whisper import vad

    clips = [clip / np.float32(32768) for clip in recordings()]
    return lambda: lambda: [vad.get_speech_timestamps(clip) for clip in clips]


def rapidocr() -> Start:
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr_onnxruntime import RapidOCR

    pages = []
    for n in range(8):
        page, font = (
            Image.new("RGB", (640 + 50 * n, 700 - 40 * n), "white"),
            ImageFont.load_default(20 + n),
        )
        for line in range(1 + n):
            ImageDraw.Draw(page).text(
                (20, 20 + 48 * line), SENTENCES[line % 4][: 20 + 3 * line], "black", font
            )
        pages.append(np.asarray(page))

    def start() -> Callable[[], Any]:
        reader = RapidOCR()
        return lambda: [reader(page)[0] for page in pages]

    return start


def openwakeword() -> Start:
    from openwakeword.model import Model

    clips = recordings()[:2]

    def start() -> Callable[[], Any]:
        np.random.seed(0)  # It fills its buffer with noise.
        model = Model(inference_framework="onnx", vad_threshold=0.1)
        return lambda: [
            model.predict_clip(clip, chunk_size=1280 * n) for n in (1, 2, 3) for clip in clips
        ]

    return start


def magika() -> Start:
    from magika import Magika

    files = sorted(
        path
        for pattern in ("docs/*.md", "benchmarks/*.*", "cmake/*")
        for path in ROOT.glob(pattern)
    )

    def start() -> Callable[[], Any]:
        judge = Magika()
        return lambda: [
            [(result.output.label, result.score) for result in judge.identify_paths(files[:count])]
            for count in (1, 2, 3, 5, 8, 13, 21, 34)
        ]

    return start


PACKAGES = {
    "faster-whisper's VAD": faster_whisper,
    "rapidocr-onnxruntime": rapidocr,
    "openwakeword": openwakeword,
    "magika": magika,
}


def agree(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return agree(list(a.items()), list(b.items()))
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(agree, a, b))
    return bool(
        abs(a - b) <= 1e-3 if isinstance(a, float) and isinstance(b, int | float) else a == b
    )


def row(name: str, rounds: int) -> list[str]:
    def run(cache: str, *before: str) -> Any:
        words = [sys.executable, *before, __file__, name]
        printed = subprocess.check_output(words, env=os.environ | {"CINTER_CACHE_DIR": cache})
        return json.loads(printed.splitlines()[-1])

    turns = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as cache:
            turns.append([run(cache), *(run(cache, "-m", "cinter.onnxruntime") for _ in range(2))])
    peer, cold, cached = turns[0]
    if not all(agree(own["answers"], peer["answers"]) for own in (cold, cached)):
        sys.exit(f"{name}: the answers differ from ONNX Runtime's")
    firsts = [f"{median(turn[n]['first'] for turn in turns):.2f}" for n in range(3)]
    gain = median(turn[0]["again"] / turn[2]["again"] for turn in turns)
    return [name, str(len(cold["compiles"])), str(sum(cold["compiles"])), *firsts, f"{gain:.2f}"]


def main(name: str) -> None:
    import onnxruntime

    start = PACKAGES[name]()
    began = time.perf_counter()
    job = start()
    answers, first = job(), time.perf_counter()
    job()
    times = {"first": first - began, "again": time.perf_counter() - first}
    sessions = [x for x in gc.get_objects() if type(x) is onnxruntime.InferenceSession]
    compiles = [x.model.compilations for x in sessions if hasattr(x, "model")]
    print(json.dumps({"answers": answers, "compiles": compiles, **times}, default=float))


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
