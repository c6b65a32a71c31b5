import ctypes
import json
import platform
import re

import cinter
import numpy as np
import pytest
from graphs import parse
from support import (
    assert_close,
    command,
    normal,
    read_case,
    recurrent_model,
    recurrent_step,
    run,
    summing_model,
    write_model,
)

STRICT_C = ["cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]


class Exported:
    """A model's shared library. Integers are passed as int64, and arrays as pointers."""

    def __init__(self, model, folder, *options, name="net"):
        command("export", model, "--name", name, "--output-dir", folder, *options)
        self.library, self.name = ctypes.CDLL(str(folder / f"lib{name}.so")), name
        self.context = ctypes.c_void_p()
        assert self.function("create")(ctypes.byref(self.context), 2) is None

    def function(self, verb, result=ctypes.c_char_p):
        function = getattr(self.library, f"{self.name}_{verb}")
        function.restype = result
        return function

    def call(self, verb, *arguments):
        words = [ctypes.c_int64(x) if isinstance(x, int) else x.ctypes for x in arguments]
        return (self.function(verb)(self.context, *words) or b"").decode()

    def output_count(self, output):
        return self.function("output_count", ctypes.c_int64)(self.context, output)


def test_open_sizes_are_arguments(recurrent, tmp_path):
    net = Exported(recurrent, tmp_path, "--isa", "portable")
    for batch in (1, 17, 0):
        x, h = normal(batch, 8, seed=2), normal(batch, 8, seed=3)
        assert net.call("plan", batch) == ""
        assert net.output_count(1) == x.size
        y, h_next = np.empty_like(x), np.empty_like(x)
        assert net.call("run", batch, x, h, y, h_next) == ""
        assert_close(h_next, recurrent_step(x, h))
    x, h, y = normal(3, 1, 8)
    assert 'output "h_next" overlaps' in net.call("run", 1, x, h, y, h)
    assert 'input "x" is NULL' in net.call("run", 1, 0, h, y, x)
    assert "batch cannot be -1" in net.call("plan", -1)
    assert "limit" in net.call("plan", 1 << 39)


def test_two_models_link_into_one_c_program(tmp_path):
    for name, seed in ("one", 1), ("two", 5):
        model = recurrent_model(tmp_path / f"{name}.onnx", seed)
        command("export", model, "--name", name, "--output-dir", tmp_path)
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "one.h"
        #include "two.h"
        int main(void) {
          float x[8] = {1, -1, 2}, h[8] = {0}, y[8], g[8];
          one_context* one;
          two_context* two;
          if (one_create(&one, 1) || two_create(&two, 2)) return 1;
          if (one_run(one, 1, x, h, y, g) || two_run(two, 1, x, g, y, h)) return 2;
          for (int n = 0; n < 8; ++n) printf("%.8f ", h[n]);
          one_destroy(one);
          two_destroy(two);
          return 0;
        }""")
    run(*STRICT_C, "main.c", "libone.a", "libtwo.a", "-pthread", "-lm", cwd=tmp_path)
    x = np.array([1, -1, 2, 0, 0, 0, 0, 0])
    got = np.array(run(tmp_path / "a.out").stdout.split(), float)
    assert_close(got, recurrent_step(x, recurrent_step(x, 0), seed=5))
    symbols = run("nm", "-Dj", "--defined-only", tmp_path / "libone.so").stdout.split()
    assert symbols and all(symbol.startswith("one_") for symbol in symbols)


def test_a_specialised_input_must_be_given_and_is_fixed(tmp_path):
    model = summing_model(tmp_path / "sum.onnx")
    refusal = command("export", model, "--name", "net", "--output-dir", tmp_path / "out", status=1)
    assert "--input axes=" in refusal.stderr
    assert not (tmp_path / "out").exists()
    np.save(tmp_path / "axes.npy", [0])
    net = Exported(model, tmp_path, "--input", f"axes={tmp_path}/axes.npy")
    x, y = normal(5, 3), normal(3)
    assert net.call("run", 5, x, y) == ""
    assert_close(y, x.sum(0))


def test_failed_checks_and_guards_are_reported(tmp_path):
    inputs = {"ids": ("int64", ["n"]), "bias": ("float32", ["m"])}
    nodes = [("Gather", ["table", "ids"], "rows"), ("Add", ["rows", "bias"], "y")]
    table = normal(4)
    net = Exported(
        write_model(tmp_path / "m.onnx", nodes, inputs, ["y"], {"table": table}), tmp_path
    )
    bias, y = normal(2, 2, seed=1)
    assert "77" in net.call("run", 2, 2, np.array([1, 77]), bias, y)
    assert "must equal" in net.call("plan", 2, 3)
    assert net.call("run", 2, 2, np.array([3, 1]), bias, y) == ""
    assert_close(y, table[[3, 1]] + bias)


def test_the_sample_rate_of_silero_vad_is_fixed(models, tmp_path):
    folder, shape = models / "silero_vad", ["--shape", "input=1x576"]
    words = ["export", folder / "model.onnx", "--name", "net", "--output-dir", tmp_path, *shape]
    assert "--input sr=" in command(*words, status=1).stderr
    net = Exported(folder / "model.onnx", tmp_path, *shape, "--input", f"sr={folder}/input_sr.npy")
    header = (tmp_path / "net.h").read_text()
    assert 'Input "sr" is fixed at 16000' in header
    names = re.findall(r"int64_t n_(\w+)", header.split("net_plan")[1])
    sizes = [576 if name == "input_1" else 1 for name in names]
    inputs, expected, _ = read_case(folder)
    outputs = [np.empty_like(array) for array in expected.values()]
    assert net.call("run", *sizes, inputs["input"], inputs["state"], *outputs) == ""
    assert net.function("output_shape", ctypes.POINTER(ctypes.c_int64))(net.context, 1)[2] == 128
    for got, array in zip(outputs, expected.values(), strict=True):
        assert_close(got, array, 1e-4)


def test_the_models_names_stay_data(tmp_path):
    first, second, size = 'a */ "\n#error x\\', 'a??/ "\n#error x\\', "{name}%s\n#error é"
    inputs = dict.fromkeys([first, second], ("float32", [size]))
    model = write_model(
        tmp_path / "m.onnx", [("Sub", [first, second], "../int")], inputs, ["../int"]
    )
    net = Exported(model, tmp_path / "out")
    assert {file.name for file in (tmp_path / "out").iterdir()} == {
        "net.h",
        "libnet.a",
        "libnet.so",
    }
    run(*STRICT_C, "-fsyntax-only", tmp_path / "out/net.h")
    a, b, y = normal(3, 4)
    assert net.call("run", 4, a, b, y) == ""
    assert_close(y, a - b)
    assert size in net.call("plan", -1)


@pytest.mark.parametrize("option", [["--name", "a b"], ["--name", "net", "--gemm", "onednn"]])
def test_wrong_usage(recurrent, tmp_path, option):
    command("export", recurrent, "--output-dir", tmp_path, *option, status=2)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the ISAs are those of x86")
def test_the_cpu_is_checked(recurrent, tmp_path):
    command("export", recurrent, "--name", "net", "--output-dir", tmp_path, "--isa", "avx2")
    # The compiler's runtime keeps the CPU's features in this variable. Clearing it hides them all.
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "net.h"
        extern unsigned __cpu_model[4];
        int main(void) {
          net_context* net;
          __cpu_model[3] = 0;
          return puts(net_create(&net, 1)) < 0 || net != NULL;
        }""")
    run(*STRICT_C, "main.c", "libnet.a", "-pthread", "-lm", cwd=tmp_path)
    assert "avx2, which this CPU lacks" in run(tmp_path / "a.out").stdout


def test_a_c_program_reproduces_gtcrn(models, tmp_path):
    inputs, expected, _ = read_case(models / "gtcrn")
    command("export", models / "gtcrn/model.onnx", "--name", "gtcrn", "--output-dir", tmp_path)
    arrays = inputs | expected
    for name, array in inputs.items():
        array.tofile(tmp_path / name)
    lines = [f"static float {name}[{array.size}];" for name, array in arrays.items()]
    lines += [f'if (!fread({x}, sizeof {x}, 1, fopen("{x}", "rb"))) return 1;' for x in inputs]
    lines += [f"if (gtcrn_create(&net, 1) || gtcrn_run(net, {', '.join(arrays)})) return 2;"]
    lines += [f'fwrite({y}, sizeof {y}, 1, fopen("{y}", "wb"));' for y in expected]
    start = '#include <stdio.h>\n#include "gtcrn.h"\nint main(void) { gtcrn_context* net;'
    (tmp_path / "main.c").write_text("\n".join([start, *lines, "}\n"]))
    run(*STRICT_C, "main.c", "-L.", "-lgtcrn", "-Wl,-rpath,$ORIGIN", cwd=tmp_path)
    run("./a.out", cwd=tmp_path)
    for name, array in expected.items():
        assert_close(np.fromfile(tmp_path / name, np.float32).reshape(array.shape), array, 1e-4)
    libraries = run("ldd", tmp_path / "a.out").stdout
    assert "libgtcrn" in libraries
    assert not any(name in libraries for name in ("LLVM", "libisl", "dnnl", "stdc++", "libcinter"))


def test_a_ragged_batch_takes_offsets(models, tmp_path):
    folder = models / "lac_seg"
    net = Exported(folder, tmp_path)
    words = np.load(folder / "input_batch_words.npy")
    offsets = np.array(json.loads((folder / "case_batch.json").read_text())["lod"]["words"][0])
    tags = np.empty_like(words)
    assert net.call("run", len(words), len(offsets) - 1, words, offsets, tags) == ""
    assert_close(tags, np.load(folder / "expected_batch_save_infer_model_scale_0.npy"), 0)
    assert "offsets" in net.call("run", len(words), len(offsets) - 1, words, offsets + 1, tags)


def test_a_library_may_flush_denormals(tmp_path):
    inputs = {"x": ("float32", [3])}
    model = write_model(tmp_path / "m.onnx", [("Add", ["x", "x"], "y")], inputs, ["y"])
    x, y = np.full((2, 3), 1e-40, np.float32)
    assert Exported(model, tmp_path, "--flush-denormals", name="flushing").call("run", x, y) == ""
    assert not y.any()
    assert Exported(model, tmp_path, name="keeping").call("run", x, y) == ""
    assert y.all()


def test_a_default_is_an_argument_only_if_it_was_given(tmp_path):
    inputs = dict.fromkeys(["x", "gain"], ("float32", [3]))
    gain = {"gain": np.float32([1, 2, 4])}
    model = write_model(tmp_path / "m.onnx", [("Mul", ["x", "gain"], "y")], inputs, ["y"], gain)
    x, y = np.full((2, 3), 3, np.float32)
    assert Exported(model, tmp_path, name="fixed").call("run", x, y) == ""
    assert y.tolist() == [3, 6, 12]
    assert Exported(model, tmp_path, "--shape", "gain=3", name="open").call("run", x, x, y) == ""
    assert y.tolist() == [9, 9, 9]


def test_a_library_in_int8_gives_the_results_of_a_run(tmp_path):
    weights = {"w": normal(40, 24)}
    inputs = {"x": ("float32", ["n", 40])}
    model = write_model(tmp_path / "m.onnx", [("MatMul", ["x", "w"], "y")], inputs, ["y"], weights)
    x, y = normal(3, 40, seed=1), np.empty((3, 24), np.float32)
    assert Exported(model, tmp_path, "--precision", "int8").call("run", 3, x, y) == ""
    np.testing.assert_array_equal(y, cinter.load(model, precision="int8").run({"x": x})["y"])
    assert 1e-3 < np.abs(y - x @ weights["w"]).max() < 0.3


def test_an_output_of_computed_size_is_the_librarys_memory(tmp_path):
    (tmp_path / "m.onnx").write_bytes(
        parse("""(float[n] x) => (float[] kept, float[] y) {
        keep = Greater(x, half)  kept = Compress(x, keep)
        y = Loop(, yes, x) <body = b (int64 t, bool c, float[] p) => (bool d, float[] q) {
          q = Mul(p, half)  top = ReduceMax<keepdims = 0>(q)  d = Greater(top, half) }> }""")
    )
    command("export", tmp_path / "m.onnx", "--name", "net", "--output-dir", tmp_path)
    (tmp_path / "main.c").write_text("""
        #include <math.h>
        #include <signal.h>
        #include <stdio.h>
        #include <unistd.h>
        #include "net.h"
        static net_context* net;
        static void stop(int number) { signal(number, stop); net_cancel(net); alarm(1); }
        int main(void) {
          float x[3] = {4, 0, 2}, y[3], *kept;
          if (net_create(&net, 1) || !net_run(net, 3, x, NULL, y)) return 1;
          x[1] = INFINITY;
          stop(SIGALRM);
          puts(net_run(net, 3, x, &kept, y));
          x[1] = 0;
          if (net_run(net, 3, x, &kept, y)) return 2;
          printf("%d %g %g %g", (int)net_output_count(net, 0), kept[0], kept[1], y[2]);
          net_destroy(net);
          return 0;
        }""")
    run(*STRICT_C, "main.c", "libnet.a", "-pthread", "-lm", cwd=tmp_path)
    assert run(tmp_path / "a.out").stdout == "the run was cancelled\n2 4 2 0.25"


def test_a_shape_that_is_given_stays_fixed(tmp_path):
    inputs = {"x": ("float32", [6]), "shape": ("int64", [2])}
    model = write_model(tmp_path / "m.onnx", [("Reshape", ["x", "shape"], "y")], inputs, ["y"])
    np.save(tmp_path / "shape.npy", [2, 3])
    x, y = normal(2, 6)
    assert (
        Exported(model, tmp_path, "--input", f"shape={tmp_path}/shape.npy").call("run", x, y) == ""
    )
    assert_close(y, x)
    free, pointer = Exported(model, tmp_path, name="free"), np.zeros(1, np.intp)
    assert free.call("run", x, np.array([-1, 2]), pointer) == ""
    assert free.function("output_shape", ctypes.POINTER(ctypes.c_int64))(free.context, 0)[0] == 3
    assert ctypes.string_at(int(pointer[0]), x.nbytes) == x.tobytes()


def test_a_library_with_a_seed_draws_as_a_model_does(tmp_path):
    inputs = {"x": ("float32", [9])}
    path = write_model(tmp_path / "m.onnx", [("RandomUniformLike", ["x"], "y")], inputs, ["y"])
    net, model = Exported(path, tmp_path, "--seed", 4), cinter.load(path, seed=4)
    x, y = normal(2, 9)
    for _ in range(2):
        assert net.call("run", x, y) == ""
        np.testing.assert_array_equal(y, model.run({"x": x})["y"])
