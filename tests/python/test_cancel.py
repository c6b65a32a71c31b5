"""Stopping a run that would never end."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import cinter
import numpy as np
import pytest
from graphs import parse
from support import BUILD

# Halves x until it is small, which an infinity never is.
HALVING = parse("""(float x) => (float y) {
    y = Loop(, yes, x) <body = b (int64 t, bool c, float p) => (bool d, float q) {
      q = Mul(p, half)  d = Greater(q, half) }> }""")
# The count alone keeps it going.
COUNTING = parse(
    """(float x) => (float y) {
    y = Loop(many, yes, x) <body = b (int64 t, bool c, float p) => (bool d, float q) {
      q = Cos(p)  d = Identity(c) }> }""",
    many=10**14,
)
ENDLESS = {"x": np.float32("inf")}


def cancel_until_it_ends(run, cancel):
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(run, ENDLESS)
        while not future.done():
            cancel()
        return future.exception()


@pytest.mark.parametrize("data", [HALVING, COUNTING], ids=["halving", "counting"])
def test_another_thread_cancels(data):
    model = cinter.load(data)
    assert isinstance(cancel_until_it_ends(model.run, model.cancel), cinter.CancelledError)


def test_a_cancelled_stream_keeps_its_state_and_later_runs_are_not_affected():
    model = cinter.load(HALVING)
    stream = model.stream({"y": "x"}, {"x": 3})
    for cancel in stream.cancel, model.cancel:
        assert isinstance(cancel_until_it_ends(stream.run, cancel), cinter.CancelledError)
        cancel()
    stream.run({})
    assert stream.state["x"] == 0.375


@pytest.mark.parametrize("as_stream", [False, True])
def test_ctrl_c_raises_keyboard_interrupt(as_stream):
    model = cinter.load(HALVING)
    runner = model.stream({}) if as_stream else model
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            runner.run(ENDLESS)
    finally:
        signal.signal(signal.SIGINT, before)
    assert runner.run({"x": 3})["y"] == 0.375


@pytest.mark.parametrize("program", [[BUILD / "cinter"], [sys.executable, "-m", "cinter"]])
def test_ctrl_c_ends_the_command(program, tmp_path):
    (tmp_path / "model.onnx").write_bytes(HALVING)
    np.save(tmp_path / "x.npy", ENDLESS["x"])
    with subprocess.Popen(
        [*program, "run", "model.onnx", "--input", "x=x.npy"],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
