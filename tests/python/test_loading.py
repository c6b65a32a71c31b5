"""Models from bytes, inputs with defaults, and denormals, in Python and on the command line."""

import pickle

import cinter
import numpy as np
import pytest
from support import assert_close, command, normal, recurrent_model, recurrent_step, write_model

X, H = normal(3, 8, seed=2), normal(3, 8, seed=3)
TINY = np.full(3, 1e-40, np.float32)


@pytest.fixture
def amplifier(tmp_path):
    """y = x * gain, where gain has a default."""
    inputs = dict.fromkeys(["x", "gain"], ("float32", [3]))
    gain = {"gain": np.float32([1, 2, 4])}
    return write_model(tmp_path / "gain.onnx", [("Mul", ["x", "gain"], "y")], inputs, ["y"], gain)


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_a_model_loads_from_bytes_and_pickles(recurrent, kind):
    model = cinter.load(kind(recurrent.read_bytes()), outputs=["h_next"], threads=1)
    recurrent.unlink()
    for each in model, pickle.loads(pickle.dumps(model)):
        assert each.output_names == ["h_next"]
        assert_close(each.run({"x": X, "h": H})["h_next"], recurrent_step(X, H))


def test_bytes_cannot_lead_to_external_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saving = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    path = recurrent_model(tmp_path / "model.onnx", **saving)
    with pytest.raises(cinter.FileError, match='"w": its data is in another file'):
        cinter.load(path.read_bytes())


def test_a_paddle_model_loads_from_bytes(models):
    folder = models / "ppocr_cls"
    program, params = (folder / f"inference.{kind}" for kind in ("pdmodel", "pdiparams"))
    model = cinter.load(program.read_bytes(), params=params.read_bytes())
    (got,) = model.run({"x": np.load(folder / "input_x.npy")}).values()
    assert_close(got, np.load(next(folder.glob("expected_*.npy"))), 1e-4)
    assert cinter.read(program.read_bytes(), params=params).inputs == model.inputs
    with pytest.raises(cinter.FileError, match="missing"):
        cinter.read(program.read_bytes(), params=folder / "missing")


def test_the_command_line_reads_standard_input(amplifier, tmp_path):
    np.save(tmp_path / "x.npy", np.float32([1, -1, 3]))
    with amplifier.open("rb") as pipe:
        printed = command("run", "-", "--input", "x=x.npy", stdin=pipe, cwd=tmp_path).stdout
    assert "[1, -2, 12]" in printed


def test_a_default_may_be_replaced(amplifier, tmp_path):
    model, x = cinter.load(amplifier), np.float32([1, -1, 3])
    assert [info.name for info in model.inputs] == ["x"]
    model.defaults["gain"][:] = 0  # A copy.
    assert model.defaults["gain"].tolist() == [1, 2, 4]
    assert model.run({"x": x, "gain": [5, 5, 5]})["y"].tolist() == [5, -5, 15]
    assert model.run({"x": x})["y"].tolist() == [1, -2, 12]
    np.save(tmp_path / "x.npy", x)
    given = "--input", "x=x.npy", "--input", "gain=x.npy"
    assert "[1, 1, 9]" in command("run", amplifier, *given, cwd=tmp_path).stdout


def test_winograd_can_be_turned_off(tmp_path):
    x, w = normal(1, 96, 2000), normal(96, 96, 5, seed=1)
    nodes, inputs = [("Conv", ["x", "w"], "y")], {"x": ("float32", x.shape)}
    path = write_model(tmp_path / "conv.onnx", nodes, inputs, ["y"], {"w": w})
    assert "joint" in command("explain", path, "--stage", "primitives").stdout
    assert "joint" not in command("explain", path, "--stage", "primitives", "--no-winograd").stdout
    x[0, 0, 1000] = np.nan
    direct = pickle.loads(pickle.dumps(cinter.load(path, winograd=False)))
    assert np.isnan(direct.run({"x": x})["y"][0, 0]).nonzero()[0].tolist() == [*range(996, 1001)]


def test_denormals_are_flushed_only_if_asked(amplifier, tmp_path):
    flushing = pickle.loads(pickle.dumps(cinter.load(amplifier, flush_denormals=True)))
    assert flushing.run({"x": TINY})["y"].tolist() == [0, 0, 0]
    assert flushing.stream({}).run({"x": TINY})["y"].tolist() == [0, 0, 0]
    assert cinter.load(amplifier).run({"x": TINY})["y"].all()
    assert (TINY * 2).all()
    np.save(tmp_path / "x.npy", TINY)
    words = "run", amplifier, "--input", "x=x.npy"
    assert "[0, 0, 0]" in command(*words, "--flush-denormals", cwd=tmp_path).stdout
    assert "e-40" in command(*words, cwd=tmp_path).stdout
