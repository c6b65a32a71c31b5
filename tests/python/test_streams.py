import ctypes
import pickle
import sys

import cinter
import numpy as np
import onnxruntime
import pytest
from graphs import agree, normal, parse
from support import assert_close, read_case, recurrent_step, run

TIES = {"h_next": "h"}


def peer_of(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options)


def follow(model, ties, initial, ticks, tolerance=1e-4, count=None, **options):
    """Holds each stream to its own runs in ONNX Runtime. A tick is frames and who gets them."""
    peer, compiled = peer_of(model), cinter.load(model, **options)
    streams = compiled.streams(count or len(next(iter(ticks[0][0].values()))), ties, initial)
    states = [streams.state(n) for n in range(len(streams))]
    for frames, active in ticks:
        outputs = streams.run(frames, active)
        for place, n in enumerate(active or range(len(streams))):
            feed = states[n] | {name: np.asarray(x[place]) for name, x in frames.items()}
            theirs = dict(zip(compiled.output_names, peer.run(None, feed), strict=True))
            states[n] |= {tied: theirs.pop(output) for output, tied in ties.items()}
            assert list(outputs) == list(theirs)
            for name, expected in theirs.items():
                assert_close(outputs[name][place], expected, tolerance)
    return compiled, streams


@pytest.mark.parametrize("name", ["gtcrn", "plc_nsnet2", "silero_vad"])
@pytest.mark.parametrize("threads", [1, 2])
def test_trained_models_stay_with_onnx_runtime(models, name, threads):
    inputs, _, ties = read_case(models / name)
    source = next(iter(inputs))
    recorded, random = inputs.pop(source), np.random.default_rng(0)
    ticks = []
    for active in None, None, [50, 3, 4, 5], list(range(0, 53, 2)), None:
        noise = normal(len(active or range(53)), *recorded.shape) * recorded.std()
        ticks.append(({source: recorded * np.float32(random.uniform(0, 2)) + noise / 5}, active))
    _, streams = follow(models / name / "model.onnx", ties, inputs, ticks, 1e-3, threads=threads)
    assert streams.why_apart == ""


def test_sample_rates_mix_in_one_set(models):
    model, ties = cinter.load(models / "silero_vad/model.onnx"), {"stateN": "state"}
    streams, frames = model.streams(4, ties, {"sr": 16000}), normal(4, 1, 288) / 10
    for n in 1, 3:
        streams.restore(n, {"sr": 8000})
    got = streams.run({"input": frames[:2]}, [1, 3])["output"]
    feed = {"state": np.zeros((2, 1, 128), np.float32), "sr": np.array(8000)}
    for n in 0, 1:
        expected = peer_of(models / "silero_vad/model.onnx").run(None, feed | {"input": frames[n]})
        assert_close(got[n], expected[0], 1e-4)
    assert streams.run({"input": normal(2, 1, 576)}, [0, 2])["output"].shape == (2, 1, 1)


@pytest.mark.parametrize("precision", ["f32", "int8"])
@pytest.mark.parametrize("name", ["gtcrn", "silero_vad"])
def test_one_streams_nan_leaves_the_others_bits_alone(models, name, precision):
    inputs, _, ties = read_case(models / name)
    source = next(iter(inputs))
    frames = np.stack([inputs.pop(source)] * 30)
    model = cinter.load(models / name / "model.onnx", precision=precision)
    clean, spoiled = (model.streams(30, ties, inputs) for _ in range(2))
    bad = frames.copy()
    bad[7], bad[24] = np.nan, 1e30
    for streams, first in (clean, frames), (spoiled, bad):
        streams.run({source: first})
        streams.run({source: frames})
    for n in range(30):
        states = zip(clean.state(n).values(), spoiled.state(n).values(), strict=True)
        assert all(np.array_equal(a, b) for a, b in states) == (n not in (7, 24))


def test_a_frame_of_several_steps_in_both_directions():
    graph = """(float[T, 1, 5] x, float[2, 1, 3] h)
        => (float[T, 2, 1, 3] y, float[2, 1, 3] h_next) {
        y, h_next = GRU<hidden_size=3, direction="bidirectional">(x, w, r, "", "", h) }"""
    model = parse(graph, w=normal(2, 9, 5), r=normal(2, 9, 3))
    ticks = [({"x": normal(19, steps, 1, 5)}, None) for steps in (4, 4, 1, 2, 3, 5, 6, 7, 1)]
    compiled, streams = follow(model, TIES, {}, ticks)
    assert streams.why_apart == ""
    assert compiled.compilations <= 5  # The model's own, three of fixed sizes, and an open one.


def test_states_may_grow_at_their_own_pace():
    graph = """(float[1, 3] x, float[N, 3] h) => (float[1, 3] y, float[M, 3] h_next) {
        h_next = Concat<axis=0>(h, x)
        y = ReduceMean(h_next, zeros) }"""
    ticks = [
        ({"x": normal(len(active), 1, 3)}, active) for active in [[0, 2], [2], [0, 1, 2, 3]] * 4
    ]
    _, streams = follow(parse(graph), TIES, {"h": np.zeros((0, 3))}, ticks, count=4)
    assert [len(streams.state(n)["h"]) for n in range(4)] == [8, 4, 12, 4]


def test_a_branch_on_each_streams_data_takes_them_in_turn():
    graph = """(float[2] x, float[2] h) => (float[2] y, float[2] h_next) {
        top = ReduceMax<keepdims=0>(x)
        is_loud = Greater(top, half)
        h_next = If(is_loud) <then_branch = a () => (float[2] s) { s = Add(h, x) },
                              else_branch = b () => (float[2] d) { d = Mul(h, half) }>
        y = Neg(h_next) }"""
    _, streams = follow(parse(graph), TIES, {}, [({"x": normal(6, 2)}, None) for _ in range(4)])
    assert "(If): it cannot be batched" in streams.why_apart


def test_outputs_that_cannot_be_stacked_lose_no_state():
    graph = """(float[3] x, float[3] h) => (int64[1, K] y, float[3] h_next) {
        y = NonZero(x)
        h_next = Add(h, x) }"""
    streams = cinter.load(parse(graph)).streams(2, TIES)
    with pytest.raises(cinter.InputError, match='output "y": .* cannot run in one call'):
        streams.run({"x": [[1, 0, 0], [1, 1, 0]]})
    assert not streams.state(0)["h"].any()


def test_two_outputs_may_not_share_the_callers_array(recurrent):
    x, y = normal(3, 1, 8), normal(3, 1, 8)
    with pytest.raises(cinter.InputError, match="overlaps"):
        cinter.load(recurrent).streams(3, {}).run({"x": x, "h": x}, out={"y": y, "h_next": y})


def test_streams_draw_their_own_random_numbers():
    graph = "(float[64] x) => (float[64] y) { n = RandomNormalLike(x)\n y = Add(x, n) }"
    y = cinter.load(parse(graph)).streams(2, {}).run({"x": np.zeros((2, 64))})["y"]
    assert abs(np.corrcoef(y)[0, 1]) < 0.7


def test_a_stream_moves_to_another_process(recurrent):
    model, x = cinter.load(recurrent), normal(2, 3, 1, 8)
    streams, out = model.streams(3, TIES), {"y": np.empty((3, 1, 8), np.float32)}
    assert streams.run({"x": list(x[0])}, out=out)["y"] is out["y"]
    (recurrent.parent / "moved").write_bytes(pickle.dumps((model, streams.state(2), x[1, 2:])))
    script = """import pickle
model, state, x = pickle.load(open("moved", "rb"))
streams = model.streams(5, {"h_next": "h"})
streams.restore(4, state)
print(*streams.run({"x": x}, active=[4])["y"].flat)"""
    printed = run(sys.executable, "-c", script, cwd=recurrent.parent).stdout.split()
    expected = recurrent_step(x[1, 2], recurrent_step(x[0, 2], 0))
    assert_close(np.array(printed, float), np.maximum(expected[0], 0))
    with pytest.raises(TypeError, match="no mask"):
        streams.run({"x": x[0]}, np.ones(3, bool))


@pytest.mark.parametrize("start", [0, 1, 2])
def test_nested_updates_of_a_cache(start):
    """The second update reads rows that the first has written, in part, or not at all."""
    graph = """(float[2, 4, 3] cache, float[2, 3] x) => (float[2, 4, 3] next, float[2, 3] y) {
        part = Gather(cache, one)
        first = ScatterND(part, top, x)
        old = Slice(first, begin, end, zeros)
        y = Add(old, x)
        second = ScatterND(first, bottom, y)
        whole = Unsqueeze(second, zeros)
        next = ScatterND(cache, place, whole) }"""
    places = {"top": [[0], [1]], "bottom": [[2], [3]], "begin": [start], "end": [start + 2]}
    feed = {"cache": normal(2, 4, 3), "x": normal(2, 3)}
    model = agree(parse(graph, place=[[1]], **places), feed)
    assert ("float32[4,3]" in model.explain("primitives")) == (start < 2)
    agree(parse(graph, place=[[0]], **places), feed)  # It goes back to another place.


class Exported:
    def __init__(self, folder, count):
        self.library, self.handle = ctypes.CDLL(str(folder / "libnet.so")), ctypes.c_void_p()
        assert self.library.net_create(ctypes.byref(self.handle), ctypes.c_int64(count), 2) == 0

    def call(self, verb, *arguments, result=ctypes.c_char_p):
        function = getattr(self.library, f"net_{verb}")
        function.restype = result
        words = [ctypes.c_int64(x) if isinstance(x, int) else x.ctypes for x in arguments]
        return function(self.handle, *words)

    def state(self, stream):
        pointer = self.call("state_h", stream, result=ctypes.POINTER(ctypes.c_float))
        return np.ctypeslib.as_array(pointer, [4])


def test_an_exported_library_keeps_many_streams(tmp_path):
    graph = """(int64 id, float[4] h, float gain) => (float[4] y, float[4] h_next) {
        row = Gather(table, id)
        scaled = Mul(row, gain)
        h_next = Add(h, scaled)
        y = Neg(h_next) }"""
    table, start, random = normal(5, 4), normal(4), np.random.default_rng(0)
    model = cinter.load(parse(graph, table=table))
    model.export("net", tmp_path, streams=TIES, inputs={"gain": 2, "h": start})
    run("cc", "-std=c99", "-Wall", "-Werror", "-pedantic", "-fsyntax-only", tmp_path / "net.h")
    net, states = Exported(tmp_path, 120), np.tile(start.astype(float), (120, 1))
    for active in None, random.permutation(120)[:70], np.arange(10, 115), None, np.arange(0):
        chosen = np.arange(120) if active is None else active
        ids, y = random.integers(0, 5, len(chosen)), np.empty((len(chosen), 4), np.float32)
        assert net.call("run", 0 if active is None else active, len(chosen), ids, y) is None
        states[chosen] += 2 * table[ids]
        assert_close(y, -states[chosen])
    assert net.call("reset", 3) is None
    net.state(4)[:] = net.state(5)
    states[3], states[4] = start, states[5]
    ids, y = np.zeros(120, np.int64), np.empty((120, 4), np.float32)
    ids[101] = 9
    assert net.call("run", 0, 120, ids, y).startswith(b"stream 101: ")
    assert b"twice" in net.call("run", np.array([1, 1]), 2, ids, y)
    assert b"no such stream" in net.call("run", np.array([120]), 1, ids, y)
    assert b"overlaps" in net.call("run", 0, 60, ids, ids)
    assert_close(np.array([net.state(n) for n in range(120)]), states)
    assert not net.call("state_h", 120, result=ctypes.c_void_p)
    net.call("destroy")


def test_an_exported_voice_detector(models, tmp_path):
    inputs, expected, ties = read_case(models / "silero_vad")
    frame = inputs.pop("input")
    program = cinter.read(models / "silero_vad/model.onnx")
    program.export("net", tmp_path, streams=ties, inputs=inputs, shapes={"input": frame.shape})
    speech = np.empty((3, 1, 1), np.float32)
    assert Exported(tmp_path, 3).call("run", 0, 3, np.stack([frame] * 3), speech) is None
    assert_close(speech, np.stack([expected["output"]] * 3), 1e-4)


def test_a_library_refuses_a_state_that_grows(tmp_path):
    graph = "(float[1] x, float[N] h) => (float[M] h_next) { h_next = Concat<axis=0>(h, x) }"
    with pytest.raises(cinter.InputError, match=r'"h" goes from float32\[1\] to float32\[2\]'):
        cinter.read(parse(graph)).export("net", tmp_path, streams=TIES)
