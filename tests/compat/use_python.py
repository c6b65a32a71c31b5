"""A user of the Python package of release 0.1.0. It runs in the folder that models.py has filled.

The files in pickles/ were written by that release, with `--write-pickles`. Do not write them again:
they stand for the pickles that users have stored.
"""

import json
import pickle
import sys
import unittest
from pathlib import Path

import cinter
import numpy as np
from models import B, W, cell, close

PICKLES = Path(__file__).parent / "pickles"
X = np.sin(np.arange(1, 41, dtype=np.float32)).reshape(5, 8)
H = np.cos(3 * np.arange(40, dtype=np.float32)).reshape(5, 8)
WX, WH = np.hstack([W, W.T[:, :4]]), np.vstack([W, -W.T]).ravel()[:48].reshape(4, 12)
SEQUENCES = [X[:3], X[3:4], X[4:]]


def tagger():
    """Its pickle holds every kind of argument that a builder records."""
    b = cinter.NetBuilder("tagger")
    rows = b.create_input("float32", ["rows", 8], "rows")
    options = cinter.GruOptions(is_reverse=True, activation=cinter.Activation("clip", -0.5, 0.5))
    hidden = b.gru(rows @ WX + 0.5, b.constant(WH), options=options)

    def step(inputs, states):
        decayed = 0.5 * states[0] + inputs[0]
        return [decayed], [decayed]

    (last,), (smooth,) = b.scan([hidden], [b.fill_constant([1, 4], 0.25, dtype="float32")], step)
    dense = b.fc(rows, b.constant(W), b.constant(B), activation="mish")
    return b.build(
        {
            "smooth": smooth,
            "last": last,
            "total": b.reduce_sum(b.concat([dense, hidden], axis=1), [0]),
        }
    )


def plain_tagger(sequences):
    gate_weights, candidate_weights = WH.ravel()[:32].reshape(4, 8), WH.ravel()[32:].reshape(4, 4)
    smooth, last, total = [], [], np.zeros(12)
    for rows in sequences:
        h, hidden, state = np.zeros(4), [], np.full(4, 0.25)
        for row in rows[::-1].astype(np.float64) @ WX + 0.5:
            update, reset = np.split(1 / (1 + np.exp(-row[:8] - h @ gate_weights)), 2)
            h = h + update * (np.clip(row[8:] + (reset * h) @ candidate_weights, -0.5, 0.5) - h)
            hidden.insert(0, h)
        smooth += [state := 0.5 * state + each for each in hidden]
        last.append(state)
        dense = rows.astype(np.float64) @ W + B
        total += np.hstack([dense * np.tanh(np.log1p(np.exp(dense))), hidden]).sum(0)
    return {"smooth": np.array(smooth), "last": np.array(last), "total": total}


def pickled():
    """By file: how to make the object, its inputs, and what NumPy computes for them."""
    pooled = {"pooled": np.array([(rows @ W).sum(0) for rows in SEQUENCES])}
    stepped = {name: cell(X, H)[name] for name in ("y", "inner")}
    tagged, rows = plain_tagger(SEQUENCES), {"rows": SEQUENCES}
    return {
        "built_program": (tagger, rows, tagged),
        "built_model": (
            lambda: tagger().compile(threads=1, passes=["fc_gru_fuse_pass"]),
            rows,
            tagged,
        ),
        "onnx_model": (
            lambda: cinter.load("cell.onnx", outputs=["y", "inner"], threads=1),
            {"x": X, "h": H},
            stepped,
        ),
        "paddle_program": (lambda: cinter.read("pool", params="pool.params"), rows, pooled),
    }


def write_pickles():
    PICKLES.mkdir(exist_ok=True)
    values = {}
    for name, (make, _, expected) in pickled().items():
        (PICKLES / f"{name}.pickle").write_bytes(pickle.dumps(make(), protocol=4))
        values[name] = {output: array.round(7).tolist() for output, array in expected.items()}
    (PICKLES / "expected.json").write_text(json.dumps(values) + "\n")


class Python(unittest.TestCase):
    def assert_computes(self, thing, inputs, expected):
        model = thing.compile(threads=1) if isinstance(thing, cinter.Program) else thing
        self.assertIsInstance(model, cinter.Model)
        got = model.run(inputs)
        self.assertEqual(list(got), list(expected))
        for name, value in got.items():
            close(np.concatenate(value) if isinstance(value, list) else value, expected[name])

    def test_stored_pickles(self):
        stored = json.loads((PICKLES / "expected.json").read_text())
        for name, (_, inputs, _) in pickled().items():
            with self.subTest(name):
                thing = pickle.loads((PICKLES / f"{name}.pickle").read_bytes())
                self.assertIsInstance(
                    thing, cinter.Model if name.endswith("model") else cinter.Program
                )
                self.assert_computes(thing, inputs, stored[name])

    def test_new_pickles(self):
        for name, (make, inputs, expected) in pickled().items():
            with self.subTest(name):
                self.assert_computes(pickle.loads(pickle.dumps(make())), inputs, expected)

    def test_load_and_run(self):
        model = cinter.load(Path("cell.onnx"), threads=1)
        self.assertEqual(
            [(x.name, x.dtype, x.shape) for x in model.inputs][1], ("h", "float32", ("batch", 8))
        )
        self.assertIsInstance(model.inputs[0], cinter.TensorInfo)
        self.assertEqual(model.output_names, ["y", "h_next"])
        for x in (X, X.astype(np.float64), np.asfortranarray(X), X.tolist()):
            y = model.run({"x": x, "h": H})["y"]
            self.assertEqual(y.dtype, np.float32)
            close(y, cell(X, H)["y"])
        close(model.run({"x": X[:2], "h": H[:2]})["y"], cell(X, H)["y"][:2])
        self.assertEqual(model.compilations + model.cache_hits, 1)
        self.assertIn("fc", model.ops)
        options = dict(
            threads=1,
            isa="portable",
            precision="bf16",
            gemm="jit",
            passes=[],
            cache=False,
            progress=False,
        )
        plain = cinter.read("cell.onnx").compile(**options)
        close(plain.run({"x": X, "h": H})["y"], cell(X, H)["y"], 2e-2)
        self.assertNotIn("fc", plain.ops)

    def test_stream(self):
        model = cinter.load("cell.onnx", threads=1)
        stream, h = model.stream({"h_next": "h"}), np.zeros((1, 8))
        self.assertIsInstance(stream, cinter.Stream)
        for frame in X[:, None]:
            got, expected = stream.run({"x": frame}), cell(frame, h)
            self.assertEqual(list(got), ["y"])
            close(got["y"], expected["y"])
            h = expected["h_next"]
        close(
            model.stream({"h_next": "h"}, stream.state | {"x": X[:1]}).run({})["y"],
            cell(X[:1], h)["y"],
        )
        stream.reset()
        close(stream.run({"x": X[:1]})["y"], cell(X[:1], 0)["y"])

    def test_ragged_results_are_lists(self):
        got = tagger().compile(threads=1).run({"rows": SEQUENCES})
        self.assertEqual([each.shape for each in got["smooth"]], [(3, 4), (1, 4), (1, 4)])
        self.assertIsInstance(got["last"], np.ndarray)

    def test_operators_and_gradients(self):
        b = cinter.NetBuilder()
        x = b.create_input(dtype=np.float32, shape=["batch", 8], name="x")
        self.assertIsInstance(x, cinter.Value)
        self.assertEqual((x.dtype, x.shape), ("float32", ("batch", 8)))
        outputs = {
            "arithmetic": (1 - abs(-x)) ** 2 / 4 + x % 0.3,
            "chosen": b.select((x > 0) & ~(x >= 0.9), x, 2 * x),
            "best": b.argmax(x, axis=1),
            "softmax": b.softmax(b.reshape(x, [0, 2, -1])),
            "slope": b.gradients([b.reduce_sum(b.tanh(x @ W))], [x])[0],
            "filled": b.fill_constant([2], "1024", dtype="int64"),
        }
        powers = np.exp(X.reshape(5, 2, 4))
        expected = {
            "arithmetic": (1 - abs(X)) ** 2 / 4 + X % np.float32(0.3),
            "chosen": np.where((X > 0) & (X < 0.9), X, 2 * X),
            "best": X.argmax(1),
            "softmax": powers / powers.sum(2, keepdims=True),
            "slope": (1 - np.tanh(X @ W) ** 2) @ W.T,
            "filled": [1024, 1024],
        }
        self.assert_computes(b.build(outputs), {"x": X}, expected)

    def test_passes_and_version(self):
        self.assertIn("fc_gru_fuse_pass", cinter.pass_names())
        self.assertTrue(cinter.is_compatible("mul_gru_fuse_pass"))
        self.assertFalse(cinter.is_compatible("no_such_pass"))
        self.assertRegex(cinter.__version__, r"^\d+\.\d+\.\d+")

    def test_errors(self):
        model, b = cinter.load("cell.onnx", threads=1), cinter.NetBuilder()
        x = b.create_input("float32", [2, 3], "x")
        for kind, builtin, action in [
            (cinter.FileError, OSError, lambda: cinter.load("missing.onnx")),
            (cinter.UnsupportedError, NotImplementedError, lambda: cinter.load("alien.onnx")),
            (cinter.ShapeError, ValueError, lambda: x @ x),
            (cinter.InputError, ValueError, lambda: model.run({"x": X})),
            (cinter.InputError, ValueError, lambda: model.run({"x": X, "h": H, "other": H})),
            (cinter.InputError, ValueError, lambda: model.run({"x": X[:, :3], "h": H})),
            (cinter.InputError, ValueError, lambda: cinter.load("cell.onnx", isa="abacus")),
        ]:
            self.assertTrue(issubclass(kind, builtin) and issubclass(kind, cinter.Error))
            self.assertRaises(kind, action)


if __name__ == "__main__":
    write_pickles() if sys.argv[1:] == ["--write-pickles"] else unittest.main()
