"""DFT and STFT against NumPy in float64. docs/precision.md states these errors."""

import json

import cinter
import numpy as np
import pytest
from graphs import normal, parse
from support import command


def distance(got, expected):
    parts = np.stack([expected.real, expected.imag], -1)
    assert got.shape == parts.shape
    return np.linalg.norm(got - parts) / np.linalg.norm(parts)


def as_complex(x):
    return x[..., 0].astype(np.float64) + (1j * x[..., 1] if x.shape[-1] == 2 else 0j)


def transform(length, parts, attributes="", dtype="float"):
    graph = f"({dtype}[n, {length}, {parts}] x) => ({dtype}[] y) {{ y = DFT{attributes}(x) }}"
    return cinter.load(parse(graph, 17))


# A table alone, each radix, a prime in the table, and primes that take a chirp.
@pytest.mark.parametrize("length", [1, 2, 61, 96, 400, 441, 512, 1144, 251, 1009, 2 * 521, 16384])
def test_every_kind_of_length(length):
    real, both = normal(3, length, 1), normal(2, length, 2)
    (y,) = transform(length, 1, "<onesided = 1>").run({"x": real}).values()
    assert distance(y, np.fft.rfft(real[..., 0].astype(np.float64))) < 4e-7
    (y,) = transform(length, 2, "<inverse = 1>").run({"x": both}).values()
    assert distance(y, np.fft.ifft(as_complex(both))) < 4e-7


@pytest.mark.parametrize("length", [400, 1009])
def test_float64_stays_float64(length):
    x = normal(2, length, 2).astype(np.float64)
    (y,) = transform(length, 2, dtype="double").run({"x": x}).values()
    assert distance(y, np.fft.fft(as_complex(x))) < 1e-14


def test_one_compile_serves_every_open_length():
    model = transform("length", 1)
    for length in 1, 2, 7, 400, 4096, 100_003:
        x = normal(2, length, 1)
        assert distance(model.run({"x": x})["y"], np.fft.fft(as_complex(x))) < 1e-7
    assert model.compilations == 1


@pytest.mark.parametrize("samples", [100, 400, 777])
def test_a_signal_is_cut_or_padded_to_the_length(samples):
    graph = "(float[1, n, 1] x) => (float[] y) { y = DFT(x, length) }"
    x = normal(1, samples, 1)
    (y,) = cinter.load(parse(graph, 17, length=400)).run({"x": x}).values()
    assert distance(y, np.fft.fft(as_complex(x), 400)) < 4e-7


def test_an_stft_is_one_kernel_whose_memory_is_that_of_a_frame(tmp_path):
    window = np.hanning(400).astype(np.float32)
    graph = "(float[n, t, 1] x) => (float[] y) { y = STFT(x, hop, window) }"
    (tmp_path / "stft.onnx").write_bytes(parse(graph, 17, hop=160, window=window))
    x = normal(2, 4000, 1)
    frames = np.lib.stride_tricks.sliding_window_view(x[..., 0], 400, 1)[:, ::160]
    (y,) = cinter.load(tmp_path / "stft.onnx").run({"x": x}).values()
    assert distance(y, np.fft.rfft(frames * window.astype(np.float64))) < 4e-7
    words = ["--shape", "x=1x480000x1", "--threads", 1, "--seconds", 0, "--profile", "--json"]
    report = json.loads(command("bench", tmp_path / "stft.onnx", *words).stdout)
    assert len(report["profile"]) == 1 and report["workspace_bytes"] < 100_000


def test_it_works_in_the_body_of_a_scan():
    for length, declared in (128, 128), (90, "m"):
        graph = f"""(float[t, 1, {declared}, 1] x, float[1, {declared}, 2] start) => (
            float[] last, float[] y) {{
          last, y = Scan<num_scan_inputs = 1, body = b (float[] sum, float[] row) => (
              float[] next, float[] out) {{
            mixed = Add(sum, row)  next = DFT<inverse = 1>(mixed)  out = Identity(next)
          }}>(start, x) }}"""
        x, state = normal(3, 1, length, 1), normal(1, length, 2)
        got = cinter.load(parse(graph, 17)).run({"x": x, "start": state})["last"]
        expected = as_complex(state)
        for row in x:
            expected = np.fft.ifft(expected + (1 + 1j) * row[..., 0])
        assert distance(got, expected) < 1e-6
