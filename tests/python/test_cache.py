import json
import os
import shutil
import subprocess
import sys

import cinter
import numpy as np
import pytest
from support import (
    BUILD,
    assert_close,
    command,
    normal,
    recurrent_model,
    recurrent_step,
    run,
    summing_model,
    write_model,
)

X, H = normal(3, 8, seed=2), normal(3, 8, seed=3)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.delenv("CINTER_CACHE_MB")
    monkeypatch.setenv("CINTER_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def compiles(path, seed=1, **options):
    """Whether loading the model generated code. Its result must be right either way."""
    model = cinter.load(path, **options)
    assert_close(model.run({"x": X, "h": H})["h_next"], recurrent_step(X, H, seed))
    assert model.compilations + model.cache_hits == 1
    return model.compilations == 1


def test_a_second_load_compiles_nothing(recurrent, tmp_path, folder):
    assert compiles(recurrent)
    assert not compiles(recurrent)
    assert not compiles(shutil.copy(recurrent, tmp_path / "copy.onnx"), threads=1)
    assert json.loads(command("bench", recurrent, "--json", "--seconds", 0).stdout)["cached"]
    assert cinter.load(recurrent).ops == cinter.load(recurrent, cache=False).ops != []
    assert folder.stat().st_mode & 0o077 == 0


def test_the_key_covers_options_outputs_and_weights(recurrent):
    changes = {"isa": "portable"}, {"passes": []}, {"gemm": "jit"}, {"outputs": ["h_next"]}
    for options in {}, *changes:
        assert compiles(recurrent, **options)
        assert not compiles(recurrent, **options)
    assert compiles(recurrent_model(recurrent, seed=5), seed=5)


def test_the_key_covers_the_build(recurrent, tmp_path, monkeypatch):
    def is_cached():
        return json.loads(command("bench", recurrent, "--json", "--seconds", 0).stdout)["cached"]

    assert not is_cached()
    library = bytearray((BUILD / "libcinter.so").read_bytes())
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "libcinter.so"))
    (tmp_path / "libcinter.so").write_bytes(library)
    assert is_cached()
    build_id_note = b"\3\0\0\0GNU\0"
    library[library.index(build_id_note) + len(build_id_note)] ^= 1
    (tmp_path / "libcinter.so").write_bytes(library)
    assert not is_cached()


def test_the_key_covers_external_weights(tmp_path):
    programs = set()
    for seed in (1, 5):
        (tmp_path / "weights").unlink(missing_ok=True)
        saving = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
        path = recurrent_model(tmp_path / "model.onnx", seed, **saving)
        programs.add(path.read_bytes())
        assert compiles(path, seed)
        assert not compiles(path, seed)
    assert len(programs) == 1


def test_variants_for_a_sample_are_found_by_what_they_serve(tmp_path):
    path = summing_model(tmp_path / "sum.onnx")
    for rows, axis, compilations in [(2, 0, 1), (2, 1, 1), (2, 0, 0), (5, 1, 0)]:
        model, x = cinter.load(path), normal(rows, 3)
        assert_close(model.run({"x": x, "axes": [axis]})["y"], x.sum(axis, keepdims=True))
        assert (model.compilations, model.cache_hits) == (compilations, 1 - compilations)


def test_a_variant_of_another_rank_is_passed_over(tmp_path):
    path = write_model(tmp_path / "m.onnx", [("Relu", ["x"], "y")], {"x": ("float32", None)}, ["y"])
    for x, cache_hits in (normal(4), 0), (normal(2, 3), 0), (normal(5), 1):
        model = cinter.load(path)
        assert_close(model.run({"x": x})["y"], np.maximum(x, 0))
        assert model.cache_hits == cache_hits


def test_a_built_program_is_keyed_by_its_attributes_and_constants():
    def build(slope, weight):
        b = cinter.NetBuilder()
        x = b.create_input("float32", ["rows", 8], "x")
        model = b.build({"y": b.leaky_relu(x * weight, slope)}).compile()
        product = X * weight
        assert_close(model.run({"x": X})["y"], np.where(product > 0, product, slope * product))
        return model.compilations

    counts = [build(0.1, H[0]), build(0.1, H[0]), build(0.2, H[0]), build(0.1, H[1])]
    assert counts == [1, 0, 1, 1]


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:999] + bytes([b[999] ^ 1]) + b[1000:]],
)
def test_a_damaged_entry_is_rebuilt(recurrent, folder, damage):
    assert compiles(recurrent)
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert compiles(recurrent)
    assert not compiles(recurrent)


def test_a_folder_that_cannot_be_made_is_no_error(recurrent, monkeypatch):
    monkeypatch.setenv("CINTER_CACHE_DIR", str(recurrent / "below a file"))
    assert compiles(recurrent)
    assert compiles(recurrent)


def test_a_read_only_folder_still_serves(recurrent, folder):
    # Root obeys permissions only in a process that has given up the right not to.
    obedient = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    assert compiles(recurrent)
    folder.chmod(0o500)
    bench = [*obedient, BUILD / "cinter", "bench", recurrent, "--json", "--seconds", 0]
    assert json.loads(run(*bench).stdout)["cached"]
    assert not json.loads(run(*bench, "--isa", "portable").stdout)["cached"]
    assert len(list(folder.iterdir())) == 1


def test_it_can_be_turned_off(recurrent, folder):
    assert compiles(recurrent, cache=False)
    command("bench", recurrent, "--seconds", 0, "--no-cache")
    assert not folder.exists()
    assert compiles(recurrent)
    assert compiles(recurrent, cache=False)


@pytest.mark.parametrize("bound", ["off", "-1", "0.5", "2G"])
def test_a_bound_that_is_no_number_is_refused(recurrent, monkeypatch, bound):
    monkeypatch.setenv("CINTER_CACHE_MB", bound)
    with pytest.raises(cinter.InputError, match="CINTER_CACHE_MB"):
        cinter.load(recurrent)


def test_processes_can_fill_it_at_once(recurrent, folder):
    words = [sys.executable, "-m", "cinter", "check", recurrent]
    assert [p.wait() for p in [subprocess.Popen(words) for _ in range(4)]] == [0] * 4
    assert len(list(folder.iterdir())) == 1
    assert not compiles(recurrent)


def test_the_entry_used_longest_ago_makes_room(folder, monkeypatch):
    def compilations(seed):
        b = cinter.NetBuilder()
        y = b.create_input("float32", [100_000], "x") + normal(100_000, seed=seed)
        return b.build({"y": y}).compile().compilations

    monkeypatch.setenv("CINTER_CACHE_MB", "1")  # Room for two.
    folder.mkdir()
    (folder / "notes.txt").write_text("not an entry")
    assert [compilations(seed) for seed in (1, 2, 1, 3, 1, 2)] == [1, 1, 0, 1, 0, 1]
    assert sum(file.stat().st_size for file in folder.iterdir()) <= 1 << 20
    assert (folder / "notes.txt").exists()
