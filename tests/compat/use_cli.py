"""A user of the command line of release 0.1.0.

Run as `use_cli.py PROGRAM`, in the folder that models.py has filled.
"""

import json
import os
import shlex
import subprocess
import sys
import unittest
from pathlib import Path

import numpy as np
from models import W, cell, close, onnx_tensor

PROGRAM = sys.argv.pop(1)
X = np.sin(np.arange(1, 25, dtype=np.float32)).reshape(3, 8)
H = np.cos(3 * np.arange(24, dtype=np.float32)).reshape(3, 8)
EXPECTED, POOLED = cell(X, H), np.array([X[0] @ W, (X[1] + X[2]) @ W])
CELL = "cell.onnx --threads 1 --input x=x.npy --input h=h.pb"
POOL = "pool --threads 1 --params pool.params --input rows=x.npy --lod rows=0,1,3"

# The declarations after the headers stop the build if a signature changes.
CALLER = r"""
#include <math.h>
#include <stdio.h>
#include "cell.h"
#include "pool.h"
const char* cell_create(cell_context**, int);
void cell_destroy(cell_context*);
const char* cell_plan(cell_context*, int64_t);
const char* cell_run(cell_context*, int64_t, const float*, const float*, float*, float*);
const int64_t* cell_output_shape(const cell_context*, int);
int64_t cell_output_count(const cell_context*, int);
const char* pool_run(pool_context*, int64_t, int64_t, const float*, const int64_t*, float*);

int main(void) {
  float x[24], h[24], y[24], h_next[24], pooled[16];
  const int64_t offsets[] = {0, 1, 3}, wrong[] = {0, 1, 9};
  for (int n = 0; n < 24; ++n) x[n] = sinf(n + 1), h[n] = cosf(3 * n);
  cell_context* cell;
  pool_context* pool;
  if (cell_create(&cell, 1) || pool_create(&pool, 1) || cell_plan(cell, 5)) return 1;
  if (cell_output_shape(cell, 1)[0] != 5 || cell_output_count(cell, 0) != 40) return 2;
  if (cell_run(cell, 3, x, h, y, h_next)) return 3;
  if (!pool_run(pool, 3, 2, x, wrong, pooled) || pool_run(pool, 3, 2, x, offsets, pooled)) return 4;
  for (int n = 0; n < 64; ++n)
    printf("%.9g\n", n < 24 ? y[n] : n < 48 ? h_next[n - 24] : pooled[n - 48]);
  cell_destroy(cell);
  pool_destroy(pool);
  return 0;
}
"""


def execute(words, status=0):
    done = subprocess.run(words, capture_output=True, text=True, timeout=100)
    assert done.returncode == status, (
        f"{words} ended with {done.returncode}, not {status}: {done.stderr}"
    )
    return done.stdout if status == 0 else done.stderr


def cinter(line, status=0):
    return execute([PROGRAM, *line.split()], status)


def setUpModule():
    np.save("x.npy", X)
    np.save("wide.npy", X.astype(np.float64))
    Path("h.pb").write_bytes(onnx_tensor("h", H))


class CommandLine(unittest.TestCase):
    def test_version_and_help(self):
        self.assertRegex(cinter("--version"), r"^cinter \d+\.\d+\.\d+")
        for command in ("run", "bench", "explain", "check", "export"):
            self.assertIn(command, cinter("--help"))

    def test_run(self):
        self.assertIn("y: float32[3,8]", cinter(f"run {CELL}"))
        cinter(f"run {CELL} --output-dir every --output inner=inner.npy")
        for file, name in (
            ("every/y.npy", "y"),
            ("every/h_next.npy", "h_next"),
            ("inner.npy", "inner"),
        ):
            close(np.load(file), EXPECTED[name])
        cinter("run cell.onnx --threads 1 --input x=wide.npy --input h=h.pb --output y=y.npy")
        close(np.load("y.npy"), EXPECTED["y"])
        cinter(f"run {POOL} --output pooled=pooled.npy")
        close(np.load("pooled.npy"), POOLED)

    def test_options(self):
        for options, tolerance in [
            ("--isa portable --gemm jit --precision f32 --passes none --no-cache", 1e-5),
            ("--isa native --gemm onednn --passes fc_fuse_pass,fc_act_mkldnn_fuse_pass", 1e-5),
            ("--gemm auto --precision bf16", 2e-2),
        ]:
            Path("tuned.npy").unlink(missing_ok=True)
            cinter(f"run {CELL} {options} --output y=tuned.npy")
            close(np.load("tuned.npy"), EXPECTED["y"], tolerance)
        for isa in ("avx2", "avx512", "avx512_bf16"):
            cinter(f"explain cell.onnx --isa {isa}")

    def test_bench(self):
        line = "bench cell.onnx --threads 1 --shape x=4x8 --shape h=4x8 --seconds 0.01"
        self.assertIn("median", cinter(line))
        report = json.loads(cinter(f"{line} --json"))
        for key in ("median_us", "min_us", "p99_us", "runs", "compile_ms"):
            self.assertGreater(report[key], 0, key)
        self.assertTrue(report["min_us"] <= report["median_us"] <= report["p99_us"])
        self.assertIs(report["cached"], True)
        self.assertEqual(report["threads"], 1)
        self.assertIsInstance(report["isa"], str)
        self.assertIsInstance(report["workspace_bytes"], int)
        report = json.loads(cinter(f"{line} --json --profile --no-cache"))
        self.assertIs(report["cached"], False)
        self.assertLessEqual({"kernel", "us"}, set(report["profile"][0]))

    def test_explain(self):
        self.assertIn("fc_fuse_pass fired", cinter("explain cell.onnx"))
        report = json.loads(cinter("explain cell.onnx --json"))
        self.assertEqual(report["ops"][0], "fc")
        self.assertLessEqual({"name", "backend", "computes"}, set(report["kernels"][0]))
        self.assertNotIn("fc", json.loads(cinter("explain cell.onnx --json --passes none"))["ops"])
        self.assertTrue(cinter("explain cell.onnx --dot").startswith("digraph"))
        stages = ("graph", "fused", "primitives", "loops", "llvm", "asm")
        self.assertEqual(
            len({cinter(f"explain cell.onnx --stage {stage}") for stage in stages} - {""}),
            len(stages),
        )

    def test_check(self):
        cinter("check cell.onnx --threads 1 --shape x=17x8 --shape h=17x8")
        cinter(f"check {POOL} --tolerance 1e-4")
        cinter(f"check {CELL} --tolerance 0", status=1)

    def test_export(self):
        cinter("export cell.onnx --name cell --output-dir out --isa portable")
        cinter("export pool --params pool.params --name pool --output-dir out")
        Path("caller.c").write_text(CALLER)
        compiler = [*shlex.split(os.environ.get("CC", "cc")), "caller.c", "-Iout", "-o", "caller"]
        for libraries in (
            "out/libcell.a out/libpool.a -lgomp -lm",
            "-Lout -lcell -lpool -Wl,-rpath,$ORIGIN/out -lm",
        ):
            execute(compiler + libraries.split())
            got = np.array(execute(["./caller"]).split(), float).reshape(8, 8)
            close(got, np.vstack([EXPECTED["y"], EXPECTED["h_next"], POOLED]))

    def test_exit_status(self):
        self.assertIn("missing.onnx", cinter("run missing.onnx", status=1))
        self.assertIn("NoSuchOperator", cinter("explain alien.onnx", status=1))
        cinter("run cell.onnx --input x=x.npy --output y=partial.npy", status=1)
        self.assertFalse(Path("partial.npy").exists())
        for line in (
            "",
            "run",
            "run cell.onnx --no-such-flag",
            "run cell.onnx --isa abacus",
            "export cell.onnx",
        ):
            cinter(line, status=2)


if __name__ == "__main__":
    unittest.main()
