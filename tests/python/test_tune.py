"""`cinter tune`. Which layers gain depends on the machine, so only errors are asserted."""

import json
import pickle

import cinter
import numpy as np
import pytest
from support import command, normal, read_case, write_model

WIDTH = 512


def distance(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def two_layers(path, seed=1):
    """One huge weight in each column of "rough" meets a zero, and costs the others their bits."""
    rough = normal(WIDTH, WIDTH, seed=seed)
    rough[0] = 60
    smooth = normal(WIDTH, WIDTH, seed=2) / WIDTH**0.5
    nodes = [("MatMul", ["x", "rough"], "h"), ("MatMul", ["h", "smooth"], "y")]
    weights = {"rough": rough, "smooth": smooth}
    return write_model(path, nodes, {"x": ("float32", ["n", WIDTH])}, ["y"], weights)


def sample(seed):
    x = normal(1, WIDTH, seed=seed)
    x[:, 0] = 0
    return {"x": x}


@pytest.fixture
def model(tmp_path):
    return two_layers(tmp_path / "model.onnx")


@pytest.fixture
def by_hand(tmp_path, model):
    """A file that puts only the second layer in int8."""
    path = tmp_path / "tuning.json"
    command("tune", model, "--output", path)
    file = json.loads(path.read_text())
    assert file["cinter_tuning"] == 1 and file["precisions"] == {}
    path.write_text(json.dumps(file | {"precisions": {"MatMul_1": "int8"}}))
    return path


@pytest.mark.parametrize("budget", [1e-5, 0.005, 0.03])
def test_it_keeps_to_the_error_on_samples_that_it_has_not_seen(model, budget):
    tuning = cinter.tune(model, map(sample, range(5)), max_error=budget, threads=1)
    assert tuning.precisions.keys() == {"MatMul_0", "MatMul_1"}
    assert tuning.precisions["MatMul_0"] != "int8"
    assert tuning.error <= budget and tuning.speed_up >= 1
    got, exact = (cinter.load(model, tuning=x).run(sample(9))["y"] for x in (tuning, None))
    assert distance(got, exact) <= budget
    assert (tuning.error > 0) == (set(tuning.precisions.values()) != {"f32"})


def test_the_command_reads_archives_and_reports_what_it_reached(tmp_path, model):
    np.savez(tmp_path / "1.npz", **sample(1))
    np.savez_compressed(tmp_path / "2.npz", x=sample(2)["x"].astype(np.float64))
    (tmp_path / "._1.npz").write_bytes(b"what macOS leaves")
    words = ["tune", model, "--samples", tmp_path, "--max-error", 0.03, "--output"]
    report = command(*words, tmp_path / "tuning.json").stdout
    assert "% on 2 samples, speed-up" in report
    for layer, precision in json.loads((tmp_path / "tuning.json").read_text())[
        "precisions"
    ].items():
        assert f"{precision:5} {layer}" in report
    (tmp_path / "3.npz").write_bytes((tmp_path / "1.npz").read_bytes()[:900])
    assert "3.npz: it cannot be read" in command(*words, tmp_path / "no.json", status=1).stderr
    np.savez(tmp_path / "3.npz", sample(1)["x"])
    assert 'unknown input "arr_0"' in command(*words, tmp_path / "no.json", status=1).stderr
    assert "needs real inputs" in command(*words[:2], *words[4:], "no.json", status=2).stderr
    assert not (tmp_path / "no.json").exists()


def test_a_file_sets_each_layer_in_every_interface(tmp_path, model, by_hand):
    x = sample(0)
    exact, all_int8 = (cinter.load(model, precision=p).run(x)["y"] for p in ("f32", "int8"))
    tuned = cinter.load(model.read_bytes(), tuning=by_hand)
    y = tuned.run(x)["y"]
    assert 1e-3 < distance(y, exact) < 0.02 < distance(all_int8, exact)
    by_hand.write_bytes(b"\xef\xbb\xbf" + by_hand.read_bytes() + b"\r\n")
    np.save(tmp_path / "x.npy", x["x"])
    given = ["--tuning", by_hand, "--input", f"x={tmp_path}/x.npy"]
    command("run", model, *given, "--output-dir", tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), y)
    assert command("explain", model, *given, "--stage", "primitives").stdout.count(": int8[") == 1
    by_hand.unlink()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(tuned)).run(x)["y"], y)


def test_a_file_that_does_not_fit_is_refused(tmp_path, model, by_hand):
    with pytest.raises(cinter.InputError, match="made for another model"):
        cinter.load(two_layers(tmp_path / "other.onnx", seed=5), tuning=by_hand)
    text = by_hand.read_text()
    for damaged, message in [
        (text.replace(": 1,", ": 2,"), "of version 2"),
        (text.replace("int8", "int7"), 'layer "MatMul_1": precision is "int7"'),
        (text[:-5], "no tuning file"),
        ("[]", "no tuning file"),
    ]:
        by_hand.write_text(damaged)
        with pytest.raises(cinter.FileError, match=message):
            cinter.load(model, tuning=by_hand)
    with pytest.raises(cinter.InputError, match="finite"):
        cinter.tune(model, sample(0), max_error=float("nan"))


def test_a_built_program_has_numbered_layers():
    net = cinter.NetBuilder()
    y = net.create_input("float32", ["n", WIDTH], "x")
    for seed in (1, 2):
        y = net.matmul(y, net.constant(normal(WIDTH, WIDTH, seed=seed)))
    program = net.build({"y": y})
    tuning = program.tune(sample(0), max_error=0.05, threads=1)
    assert tuning.precisions.keys() == {"matmul 1", "matmul 2"}
    got, exact = (program.compile(tuning=x).run(sample(0))["y"] for x in (tuning, None))
    assert distance(got, exact) == pytest.approx(tuning.error, rel=1e-3)


def test_a_streaming_model_keeps_to_the_error_over_a_long_stream(models):
    folder = models / "plc_nsnet2"
    inputs, _, ties = read_case(folder)

    def run(model, frames):
        state, runs = {name: inputs[name] for name in ties.values()}, []
        for frame in frames:
            outputs = model.run({"input": frame, **state})
            runs.append(({"input": frame, **state}, outputs["output"]))
            state = {name: outputs[output] for output, name in ties.items()}
        return runs

    frames = inputs["input"] + 0.3 * normal(600, *inputs["input"].shape)
    path, exact = folder / "model.onnx", cinter.load(folder / "model.onnx")
    samples = [given for given, _ in run(exact, frames[:100])]
    tuned = cinter.load(path, tuning=cinter.tune(path, samples, max_error=0.01, threads=1))
    got, expected = (np.stack([y for _, y in run(m, frames[100:])]) for m in (tuned, exact))
    assert distance(got, expected) < 0.01


def test_timed_plans_are_stored_and_keep_the_results(tmp_path, model):
    path = tmp_path / "plans.json"
    report = command("tune", model, "--shape", "x=9x512", "--seconds", 2, "--output", path).stdout
    assert "over the default" in report
    plans = json.loads(path.read_text()).get("plans", {})
    assert all(f"{stage}: {plan}" in report for stage, plan in plans.items())
    tuning = cinter.tune(model, sample(1), seconds=1, max_error=0.03, threads=1)
    assert tuning.speed_up >= 1 and tuning.precisions.keys() == {"MatMul_0", "MatMul_1"}
    got, usual = (cinter.load(model, tuning=x).run(sample(2))["y"] for x in (path, None))
    assert distance(got, usual) < 1e-6
    with pytest.raises(cinter.InputError, match="at least one sample"):
        cinter.tune(model, [], seconds=1)


def test_plans_from_another_machine_are_ignored_with_a_note(by_hand, model):
    foreign = {"machine": "an abacus", "plans": {"n x 512 #0": "no vectors"}}
    by_hand.write_text(json.dumps(json.loads(by_hand.read_text()) | foreign))
    done = command("explain", model, "--tuning", by_hand, "--stage", "primitives")
    assert "timed on an abacus" in done.stderr and "int8[" in done.stdout
    with pytest.warns(UserWarning, match="plans are ignored"):
        cinter.load(model, tuning=by_hand)
