import importlib.util
import multiprocessing
import pickle
import shutil
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import cinter
import numpy as np
import onnxruntime
import pytest
from support import (
    BUILD,
    ROOT,
    assert_close,
    command,
    normal,
    read_case,
    recurrent_model,
    recurrent_step,
    run,
    write_model,
)

X, H = normal(8, 8, seed=2), normal(8, 8, seed=3)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_a_model_describes_itself_and_returns_new_arrays(recurrent):
    model = cinter.load(recurrent)
    assert model.inputs[0] == ("x", "float32", ("batch", 8))
    first = model.run({"x": X, "h": H})
    model.run({"x": H, "h": X})
    del model
    assert list(first) == ["y", "h_next"]
    assert first["y"].dtype == np.float32 and first["y"].flags.writeable
    assert_close(first["h_next"], recurrent_step(X, H))


def test_any_layout_gives_what_its_copy_gives(recurrent):
    model = cinter.load(recurrent)
    unaligned = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(8, 8)
    views = [X.T, X[::-1, ::-1], np.broadcast_to(X[0], (8, 8)), np.tile(X, 2)[:, ::2], unaligned]
    for x in [*views, X.astype(">f4"), X.astype(np.float64), X.tolist()]:
        assert_close(model.run({"x": x, "h": H})["h_next"], recurrent_step(np.array(x), H))
    assert_close(model.run({"x": OnlyDlpack(X.T), "h": H})["h_next"], recurrent_step(X.T, H))
    assert model.run({"x": X[:0], "h": H[:0]})["y"].shape == (0, 8)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "uint64", "float16", "float64"])
def test_dtypes_pass_through(dtype):
    b = cinter.NetBuilder()
    y = b.transpose(b.create_input(dtype, [2, 3], "x"), [1, 0])
    x = np.arange(6).reshape(2, 3).astype(dtype)
    np.testing.assert_array_equal(b.build({"y": y}).compile().run({"x": x})["y"], x.T, strict=True)


def test_mistakes_raise_ordinary_exceptions(recurrent, tmp_path):
    model = cinter.load(recurrent)
    for inputs, text in [
        ({"x": X}, '"h" is missing'),
        ({"x": X, "h": H, "z": H}, 'unknown input "z"'),
        ({"x": X.astype(np.int32), "h": H}, '"x": it is int32, not float32'),
        ({"x": "text", "h": H}, '"x"'),
        ({"x": X[:, :7], "h": H}, r"float32\[8,7\]"),
        ({"x": [X, X[:, :7]], "h": H}, "only in their first dim"),
    ]:
        with pytest.raises(ValueError, match=text):
            model.run(inputs)
    with pytest.raises(cinter.InputError, match="f32, bf16"):
        cinter.load(recurrent, precision="f8")
    with pytest.raises(OSError, match="absent.onnx"):
        cinter.load(tmp_path / "absent.onnx")
    odd = write_model(tmp_path / "m.onnx", [("Odd", ["x"], "y")], {"x": ("int8", [])}, ["y"])
    with pytest.raises(NotImplementedError, match="Odd"):
        cinter.load(odd)
    narrow = write_model(odd, [("Relu", ["x"], "y")], {"x": ("int8", [])}, ["y"])
    with pytest.raises(cinter.InputError, match="300, which does not fit int8"):
        cinter.load(narrow).run({"x": 300})


def test_a_run_writes_into_the_callers_arrays(recurrent):
    model, y = cinter.load(recurrent), np.zeros((8, 8), np.float32)
    stream = model.stream({"h_next": "h"})
    for runner in model, model.context(), stream:
        y[:] = 0
        outputs = runner.run({"x": X, "h": H}, out={"y": y})
        assert outputs["y"] is y
        assert_close(y, np.maximum(recurrent_step(X, H), 0))
    read_only, state = np.broadcast_to(y, y.shape), stream.state["h"]
    for out, text in [
        ({"y": y.reshape(4, 16)}, r"is float32\[8,8\], but the caller's buffer is float32\[4,16\]"),
        ({"y": np.zeros((9, 8), np.float32)}, "caller's buffer"),
        ({"y": np.zeros((8, 8))}, "float64"),
        ({"y": y.T}, "contiguous"),
        ({"y": read_only}, "writable"),
        ({"y": X}, "overlaps"),
        ({"h_next": y}, 'unknown output "h_next"'),
    ]:
        with pytest.raises(cinter.InputError, match=text):
            stream.run({"x": X}, out)
    assert_close(y, np.maximum(recurrent_step(X, H), 0))
    assert_close(stream.state["h"], state, 0)


def test_the_callers_array_takes_a_size_that_data_decides(tmp_path):
    nodes, inputs = [("NonZero", ["x"], "y")], {"x": ("int8", ["n"])}
    model = cinter.load(write_model(tmp_path / "m.onnx", nodes, inputs, ["y"]))
    y = np.full((1, 2), -1)
    with pytest.raises(cinter.InputError, match=r"int64\[1,1\]"):
        model.run({"x": [0, 0, 5]}, out={"y": y})
    assert y.tolist() == [[-1, -1]]
    assert model.run({"x": [0, 3, 5]}, out={"y": y})["y"].tolist() == y.tolist() == [[1, 2]]
    assert model.run({"x": [0]}, out={"y": np.empty((1, 0), np.int64)})["y"].shape == (1, 0)


def test_a_context_has_threads_and_a_profile(recurrent):
    context = cinter.load(recurrent, threads=2, profile=True).context()
    assert (context.threads, context.profile) == (2, [])
    context.threads = 1
    assert_close(context.run({"x": X, "h": H})["h_next"], recurrent_step(X, H))
    assert any("MatMul_0" in kernel and seconds > 0 for kernel, seconds in context.profile)
    with pytest.raises(cinter.InputError, match="0 threads"):
        context.threads = 0


def test_explain_is_the_commands(recurrent):
    model = cinter.load(recurrent, isa="portable")
    printed = command("explain", recurrent, "--stage", "plan", "--isa", "portable").stdout
    assert (
        model.explain("plan") == cinter.read(recurrent).explain("plan", isa="portable") == printed
    )
    assert "kernels: " in model.explain(inputs={"x": X, "h": H})
    assert "<streams>" in model.explain("loops", streams={"h_next": "h"})
    with pytest.raises(cinter.InputError, match='no stage "soup"'):
        model.explain("soup")


def test_the_passes_are_listed():
    names = cinter.pass_names()
    assert "fc_gru_fuse_pass" in names and all(map(cinter.is_compatible, names))
    assert not cinter.is_compatible("no_such_pass")
    b = cinter.NetBuilder()
    program = b.build({"y": b.tanh(b.create_input("float32", [8, 8], "x") @ X + H[0])})
    assert program.compile(passes=names).ops == program.compile().ops == ["fc"]
    assert len(program.compile(passes=[]).ops) == 3


def test_a_stream_carries_state(recurrent):
    model = cinter.load(recurrent)
    stream, h = model.stream({"h_next": "h"}), np.zeros((1, 8))
    for x in X[:, None]:
        h = recurrent_step(x, h)
        assert_close(stream.run({"x": x})["y"], np.maximum(h, 0))
    resumed = model.stream({"h_next": "h"}, stream.state)
    stream.reset()
    assert_close(resumed.run({"x": X[:1]})["y"], np.maximum(recurrent_step(X[:1], h), 0))
    assert_close(stream.state["h"], np.zeros((1, 8)))


def test_threads_share_a_model(recurrent):
    model = cinter.load(recurrent)
    batches = [normal(n % 9, 8, seed=n) for n in range(200)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda x: model.run({"x": x, "h": x})["h_next"], batches)
    for x, result in zip(batches, results, strict=True):
        assert_close(result, recurrent_step(x, x))


def test_a_run_releases_the_gil(recurrent):
    model, go, seen = cinter.load(recurrent), threading.Event(), []
    inputs = {"x": normal(200_000, 8), "h": normal(200_000, 8)}
    thread = threading.Thread(target=lambda: go.wait() and seen.append(True))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now only a call that gives up the GIL lets another thread run.
    try:
        thread.start()
        go.set()
        assert any(model.run(inputs) and seen for _ in range(200))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_a_pickle_needs_no_files(tmp_path):
    saving = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    model = cinter.load(recurrent_model(tmp_path / "model.onnx", **saving), outputs=["h_next"])
    data = pickle.dumps(model)
    (tmp_path / "weights").unlink()
    outputs = pickle.loads(pickle.dumps(pickle.loads(data))).run({"x": X, "h": H})
    assert list(outputs) == ["h_next"]
    assert_close(outputs["h_next"], recurrent_step(X, H))
    with pytest.raises(cinter.FileError, match="weights has changed"):
        pickle.dumps(model)


def test_a_paddle_folder_pickles_and_takes_a_ragged_batch(models):
    folder = models / "lac_seg"
    model = pickle.loads(pickle.dumps(cinter.load(folder)))
    words = np.load(folder / "input_words.npy")
    (tags,) = model.run({"words": [words[:5], words, words[:0]]}).values()
    assert [len(each) for each in tags] == [5, len(words), 0]
    assert_close(tags[1], np.load(folder / "expected_save_infer_model_scale_0.npy"), 0)


def test_the_dask_example():
    assert "agree with NumPy" in run(sys.executable, ROOT / "examples/score_on_dask.py").stdout


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_can_use_a_stream_that_another_thread_was_running(recurrent):
    stream, done = cinter.load(recurrent).stream({"h_next": "h"}), threading.Event()
    frame = {"x": normal(50_000, 8), "h": normal(50_000, 8)}

    def keep_running():
        while not done.is_set():
            stream.run(frame)

    def in_child():
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(300)
        assert_close(stream.run({"x": X, "h": H})["y"], np.maximum(recurrent_step(X, H), 0))

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(keep_running)
        try:
            for _ in range(10):
                child = multiprocessing.get_context("fork").Process(target=in_child)
                child.start()
                child.join()
                assert child.exitcode == 0
        finally:
            done.set()
    running.result()


@pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is not installed")
def test_a_machine_that_hides_avx512_gets_other_code(recurrent):
    # Valgrind is such a machine, and stops at the first instruction that it lacks.
    words = ["valgrind", "-q", "--tool=none", BUILD / "cinter", "check", recurrent]
    assert "matches" in run(*words).stdout
    assert "this CPU lacks avx512" in run(*words, "--isa", "avx512", status=1).stderr


@pytest.mark.parametrize("order", ["cinter, torch", "torch, cinter"])
def test_it_lives_beside_torchs_openmp(recurrent, order):
    if not importlib.util.find_spec("torch"):
        pytest.skip("torch is not installed")
    script = f"""import {order}
x = torch.ones(100_000, 8)
for gemm in "jit", "onednn":
    y = cinter.load("{recurrent}", gemm=gemm, threads=2).run(dict(x=x.tanh(), h=x))["y"]
    assert (y == y[0]).all() and y.any()"""
    run(sys.executable, "-c", script)


@pytest.mark.parametrize("order", ["cinter, onnx, onnxruntime", "onnx, onnxruntime, cinter"])
def test_it_lives_beside_other_runtimes(recurrent, order):
    loads = f"cinter.load('{recurrent}'); onnxruntime.InferenceSession('{recurrent}')"
    run(sys.executable, "-c", f"import {order}; {loads}; onnx.load('{recurrent}')")


@pytest.mark.parametrize("name", ["gtcrn", "plc_nsnet2", "silero_vad"])
def test_a_thousand_frames_stay_with_onnx_runtime(models, name):
    inputs, expected, ties = read_case(models / name)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(models / name / "model.onnx", options)
    stream = cinter.load(models / name / "model.onnx").stream(ties, inputs)
    source, main = next(iter(inputs)), next(iter(expected))
    recorded, random = inputs[source], np.random.default_rng(0)
    for n in range(1000):
        # The recorded frame, swelling and fading, under noise.
        noise = 0.2 * recorded.std() * random.standard_normal(recorded.shape)
        inputs[source] = (recorded * (1 + np.sin(n / 20)) + noise).astype(np.float32)
        theirs = dict(zip(expected, session.run(list(expected), inputs), strict=True))
        assert_close(stream.run({source: inputs[source]})[main], theirs[main], 1e-3)
        inputs |= {tied: theirs[output] for output, tied in ties.items()}
