"""`cinter.onnxruntime` against the real one: each scenario must end alike on both."""

import sys
import threading

import cinter.onnxruntime as ours
import numpy as np
import onnx
import onnxruntime as theirs
import pytest
from graphs import normal, parse
from support import assert_close, run

theirs.set_default_logger_severity(4)
GATHER = parse("""(float[N, 2] x, int64[?] i) => (float[?, 2] y, float[] z) {
    y = Gather(x, i)
    z = Relu(x) }""")
ADD = parse("(float[N] a, float[K] b) => (float[N] y) { y = Add(a, b) }")
X, ROWS = normal(3, 2), np.array([2, 0])


def outcome(scenario, ort):
    try:
        return scenario(ort)
    except Exception as error:
        return type(error).__name__


def assert_alike(scenario):
    got, expected = outcome(scenario, ours), outcome(scenario, theirs)
    if isinstance(expected, list) and isinstance(expected[0], np.ndarray):
        assert isinstance(got, list), got
        for a, b in zip(got, expected, strict=True):
            assert a.dtype == b.dtype
            assert_close(a, b)
    else:
        assert got == expected
    return expected


@pytest.mark.parametrize(
    ("names", "feed", "kind"),
    [
        (None, {"x": X, "i": ROWS}, None),
        (["z", "y", "z"], {"i": ROWS, "x": X[::-1]}, None),
        ([], {"x": X.tolist(), "i": [1]}, None),
        (None, {"x": list(X), "i": ROWS}, None),
        (None, {"x": X}, "ValueError"),
        (["q"], {"x": X, "i": ROWS}, "InvalidArgument"),
        (None, {"x": X, "i": ROWS, "q": X}, "InvalidArgument"),
        (None, {"x": X.astype(float), "i": ROWS}, "InvalidArgument"),
        (None, {"x": X[0], "i": ROWS}, "InvalidArgument"),
        (None, {"x": X.T, "i": ROWS}, "InvalidArgument"),
        (None, {"x": X, "i": ROWS + 9}, "InvalidArgument"),
        (None, {"x": X, "i": 0}, "RuntimeError"),
    ],
)
def test_runs(names, feed, kind):
    result = assert_alike(lambda ort: ort.InferenceSession(GATHER).run(names, feed))
    assert result == kind if kind else isinstance(result, list)


def test_sizes_that_a_node_refuses_and_a_scalar_in_a_vector():
    feed = {"a": normal(2), "b": normal(3)}
    assert assert_alike(lambda ort: ort.InferenceSession(ADD).run(None, feed)) == "Fail"
    negation = parse("(int64 a) => (int64 y) { y = Neg(a) }")
    assert_alike(lambda ort: ort.InferenceSession(negation).run(None, {"a": np.array([3])}))


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("absent.onnx", "NoSuchFile"),
        (b"junk", "InvalidProtobuf"),
        (3, "TypeError"),
        (parse("(float[2] x) => (float[2] y) { y = Odd(x) }"), "InvalidGraph"),
    ],
    ids=["absent", "junk", "number", "unknown op"],
)
def test_loading_fails_alike(source, kind):
    assert assert_alike(lambda ort: ort.InferenceSession(source)) == kind


def test_descriptions(tmp_path):
    model = onnx.load_from_string(GATHER)
    model.producer_name, model.doc_string, model.model_version = "maker", "Für alle", 7
    onnx.helper.set_model_props(model, {"character": "a\n汉"})
    model.graph.input.append(onnx.helper.make_tensor_value_info("half", onnx.TensorProto.FLOAT, []))
    onnx.save(model, tmp_path / "model.onnx")
    fields = [name for name in dir(theirs.ModelMetadata) if name[0] != "_"]

    def describe(ort, sizes=()):
        options = ort.SessionOptions()
        for name, size in sizes:
            options.add_free_dimension_override_by_name(name, size)
        session = ort.InferenceSession(tmp_path / "model.onnx", options, ["CPUExecutionProvider"])
        tensors = session.get_inputs() + session.get_outputs()
        return (
            [(x.name, x.type, x.shape) for x in tensors],
            [getattr(session.get_modelmeta(), name) for name in fields],
            session.get_providers(),
            session.get_provider_options(),
        )

    assert assert_alike(describe)[0][3] == ("z", "tensor(float)", ["N", 2])
    assert_alike(lambda ort: describe(ort, [("N", 5)]))
    assert [
        x.name
        for x in ours.InferenceSession(tmp_path / "model.onnx").get_overridable_initializers()
    ] == ["half"]


def test_options_have_the_same_defaults():
    for kind in "SessionOptions", "RunOptions":
        own, peer = getattr(ours, kind)(), getattr(theirs, kind)()
        for name in dir(peer):
            if name[0] != "_" and not callable(value := getattr(peer, name)):
                assert getattr(own, name) == getattr(value, "value", value), name
    for kind in "GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder":
        members = getattr(theirs, kind).__members__
        assert getattr(ours, kind).__members__ == {name: int(x) for name, x in members.items()}
    options = ours.SessionOptions()
    options.intra_op_num_threads = 3
    assert ours.InferenceSession(ADD, options).model.context().threads == 3
    with pytest.raises(ours.capi.onnxruntime_pybind11_state.NotImplemented):
        options.add_initializer("w", ours.OrtValue.ortvalue_from_numpy(X))
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        ours.InferenceSession(
            ADD, providers=[("CUDAExecutionProvider", {}), "CPUExecutionProvider"]
        )


def test_bindings():
    def bound(ort, rows=2):
        session, y = ort.InferenceSession(GATHER), np.zeros((rows, 2), np.float32)
        binding, x = session.io_binding(), ort.OrtValue.ortvalue_from_numpy(X.copy())
        binding.bind_ortvalue_input("x", x)
        binding.bind_input("i", "cpu", 0, np.int64, ROWS.shape, ROWS.ctypes.data)
        binding.bind_output("z")
        binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
        session.run_with_iobinding(binding)
        first = binding.copy_outputs_to_cpu()
        x.update_inplace(-X)
        session.run_with_iobinding(binding)
        return [*first, y, *(value.numpy().copy() for value in binding.get_outputs())]

    def in_place(ort):
        session, total = ort.InferenceSession(ADD), ort.OrtValue.ortvalue_from_numpy(X[0].copy())
        binding = session.io_binding()
        binding.bind_ortvalue_input("a", total)
        binding.bind_cpu_input("b", X[1])
        binding.bind_ortvalue_output("y", total)
        for _ in range(3):
            session.run_with_iobinding(binding)
        return [total.numpy().copy()]

    assert len(assert_alike(bound)) == 5
    assert assert_alike(lambda ort: bound(ort, rows=3)) == "RuntimeError"
    assert_close(assert_alike(in_place)[0], X[0] + 3 * X[1])


def test_terminate_stops_an_endless_loop_that_runs_aside():
    endless = parse("""(float x) => (float y) {
        y = Loop("", yes, x) <body = b (int64 n, bool c, float v) => (bool on, float w) {
            w = Sin(v)
            on = Less(w, half) }> }""")
    session, options, ended = ours.InferenceSession(endless), ours.RunOptions(), threading.Event()
    messages = []

    def finish(results, data, message):
        data.append(message)
        ended.set()

    session.run_async(None, {"x": np.array(0, np.float32)}, finish, messages, options)
    assert not ended.wait(0.05)
    options.terminate = True
    assert ended.wait(60) and messages[0]


def test_an_unchanged_program_and_its_children_run_on_it(recurrent):
    script = recurrent.with_name("script.py")
    script.write_text("""import multiprocessing, sys
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

def work(path):
    session = onnxruntime.InferenceSession(path)
    try:
        session.run(None, {"x": [1], "h": [1]})
    except InvalidArgument:
        return type(session).__module__

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(work(sys.argv[1]), pool.apply(work, sys.argv[1:]))
    sys.exit(3)""")
    printed = run(sys.executable, "-m", "cinter.onnxruntime", script, recurrent, status=3).stdout
    assert printed.split() == ["cinter.onnxruntime._session"] * 2
    later = "import onnxruntime, cinter.onnxruntime as ort; ort.install(); import onnxruntime"
    run(sys.executable, "-c", f"{later}; assert onnxruntime is ort")
