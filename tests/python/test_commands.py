"""`cinter check`, and the progress line."""

import os
import pty
import signal
import subprocess
import time

from support import BUILD, command, normal, write_model


def test_check_passes_a_right_model(recurrent):
    assert "matches" in command("check", recurrent, "--shape", "x=5x8").stdout


def test_a_limit_on_openmps_threads_leaves_no_work_undone(tmp_path, monkeypatch):
    nodes, inputs = [("MatMul", ["x", "w"], "y")], {"x": ("float32", [301, 64])}
    model = write_model(tmp_path / "m.onnx", nodes, inputs, ["y"], {"w": normal(64, 96)})
    monkeypatch.setenv("OMP_THREAD_LIMIT", "2")
    for gemm in "jit", "onednn":
        assert "matches" in command("check", model, "--gemm", gemm, "--threads", 16).stdout


def test_check_names_the_first_node_that_differs(tmp_path):
    # Only the product can differ by itself: the reference sums in float64.
    nodes = [
        ("Relu", ["x"], "a"),
        ("Add", ["a", "x"], "b"),
        ("MatMul", ["b", "w"], "c"),
        ("Add", ["c", "b"], "d"),
        ("Relu", ["d"], "y"),
    ]
    inputs = {"x": ("float32", [4, 64])}
    model = write_model(tmp_path / "m.onnx", nodes, inputs, ["y"], {"w": normal(64, 64)})
    message = command("check", model, "--tolerance", 0, status=1).stderr
    assert 'output "y"' in message
    assert 'the first to differ is node "MatMul_2" (MatMul)' in message


def compile_slowly(model, stderr):
    """Makes a compile last over a second on any machine, by stopping the process during it."""
    words = [BUILD / "cinter", "bench", model, "--seconds", "0"]
    process = subprocess.Popen(words, stderr=stderr)
    tasks = f"/proc/{process.pid}/task"
    while process.poll() is None and len(os.listdir(tasks)) < 2:  # The second is the line's.
        time.sleep(0.001)
    time.sleep(0.05)
    process.send_signal(signal.SIGSTOP)
    time.sleep(1.1)
    process.send_signal(signal.SIGCONT)
    assert process.wait() == 0


def test_a_long_compile_shows_progress_on_a_terminal(tmp_path):
    nodes = [("MatMul", [f"x{n}", f"w{n}"], f"x{n + 1}") for n in range(24)]
    weights = {f"w{n}": normal(20 + n, 21 + n) for n in range(24)}
    inputs = {"x0": ("float32", ["rows", 20])}
    model = write_model(tmp_path / "deep.onnx", nodes, inputs, ["x24"], weights)
    screen, terminal = pty.openpty()
    compile_slowly(model, terminal)
    os.close(terminal)
    shown = os.read(screen, 1 << 16).decode()
    assert "compiling deep.onnx: " in shown
    assert shown.endswith("\r\x1b[K")
