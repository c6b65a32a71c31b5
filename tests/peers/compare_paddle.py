#!/usr/bin/env python3
"""Exports models with Paddle in both of its formats, and compares `cinter run` with Paddle.

Needs build/cinter and `pip install paddlepaddle==3.0.0`, which writes both formats. Paddle 2.6
writes only `--format pdmodel`, and 3.3 only `--format json`. Each model runs at two sets of sizes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

FORMATS = ("json", "pdmodel")
TOLERANCE = 1e-4


def predict(folder, inputs):
    """For a ProgramDesc with blocks, in which Paddle's executor loses the items of arrays."""
    from paddle import inference

    config = inference.Config()
    config.set_prog_file(str(folder / "model.pdmodel"))
    if (folder / "model.pdiparams").exists():
        config.set_params_file(str(folder / "model.pdiparams"))
    config.switch_ir_optim(False)
    config.disable_glog_info()
    config.disable_mkldnn()
    predictor = inference.create_predictor(config)
    for name in predictor.get_input_names():
        predictor.get_input_handle(name).copy_from_cpu(inputs[name])
    predictor.run()
    return [predictor.get_output_handle(y).copy_to_cpu() for y in predictor.get_output_names()]


def export(name, folder):
    """Saves the model, and what Paddle computes when it loads that file again."""
    import paddle
    from paddle_models import CASES, OFFSETS, build

    case = CASES[name]
    specs = [x.spec(f"x{n}") for n, x in enumerate(case.inputs)]
    with paddle.utils.unique_name.guard():
        # Clipping takes the scratch outputs off the 1.x ops, and Paddle then crashes on them.
        paddle.jit.save(
            build(case), str(folder / "model"), [specs], clip_extra="json" in case.formats
        )
    paddle.enable_static()
    try:
        with paddle.static.scope_guard(paddle.static.Scope()):
            executor = paddle.static.Executor(paddle.CPUPlace())
            program, _, fetches = paddle.static.load_inference_model(
                str(folder / "model"), executor
            )
            is_pir = (folder / "model.json").exists()
            names = [f"fetch_name_{n}" if is_pir else x.name for n, x in enumerate(fetches)]
            random = np.random.default_rng(2)
            for run, offsets in enumerate(OFFSETS):
                inputs = {f"x{n}": x.draw(random, run) for n, x in enumerate(case.inputs)}
                lod = {"offsets": offsets} if case.inputs[0].dims[0] == "r" else {}
                np.savez(folder / f"inputs{run}", **inputs, **lod)
                if lod:
                    lengths = [np.diff(offsets).tolist()]
                    place = paddle.CPUPlace()
                    inputs["x0"] = paddle.base.create_lod_tensor(inputs["x0"], lengths, place)
                if not is_pir and program.num_blocks > 1:
                    results = predict(folder, inputs)
                else:
                    results = executor.run(program, inputs, fetches, return_numpy=False)
                expected = dict(zip(names, map(np.array, results), strict=True))
                np.savez(folder / f"expected{run}", **expected)
    finally:
        paddle.disable_static()


def difference(got, expected):
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return f"{got.dtype}{list(got.shape)}, not {expected.dtype}{list(expected.shape)}"
    right = got == expected
    if got.dtype.kind == "f":
        right = np.isclose(got, expected, TOLERANCE, TOLERANCE)
    return None if right.all() else f"{got[~right][:3]}, not {expected[~right][:3]}"


def faults(cinter, model, run):
    expected = np.load(model.with_name(f"expected{run}.npz"))
    with tempfile.TemporaryDirectory() as scratch:
        command = [cinter, "run", model]
        for name, value in np.load(model.with_name(f"inputs{run}.npz")).items():
            if name == "offsets":
                command += ["--lod", "x0=" + ",".join(map(str, value))]
            else:
                np.save(f"{scratch}/{name}", value)
                command += ["--input", f"{name}={scratch}/{name}.npy"]
        for n, name in enumerate(expected):
            command += ["--output", f"{name}={scratch}/{n}.npy"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            return [done.stderr.strip() or f"exit status {done.returncode}"]
        found = {
            name: difference(np.load(f"{scratch}/{n}.npy"), value)
            for n, (name, value) in enumerate(expected.items())
        }
        return [f"{name}: {fault}" for name, fault in found.items() if fault]


def compare(arguments, root):
    # Paddle reads this once, when it is imported.
    os.environ.update(FLAGS_enable_pir_api=str(int(arguments.format == "json")))
    warnings.simplefilter("ignore")
    from paddle_models import CASES, SIZES

    failed = 0
    for name in arguments.models or CASES:
        if arguments.format not in CASES[name].formats:
            continue
        model = root / arguments.format / name / f"model.{arguments.format}"
        if not model.with_name(f"expected{len(SIZES) - 1}.npz").exists():
            export(name, model.parent)
        found = [
            f"\n  run {run}: {fault}"
            for run in range(len(SIZES))
            for fault in faults(arguments.cinter, model, run)
        ]
        print(f"{name}.{arguments.format}:{''.join(found) or ' right'}", flush=True)
        failed += bool(found)
    return failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="names from paddle_models/; by default all")
    parser.add_argument("--cinter", default=Path(__file__).parents[2] / "build" / "cinter")
    parser.add_argument("--format", choices=FORMATS, help="by default both")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the exports for later runs")
    arguments = parser.parse_args()
    if not arguments.format:
        return sum(
            subprocess.call([sys.executable, *sys.argv, "--format", f]) != 0 for f in FORMATS
        )
    with tempfile.TemporaryDirectory() as scratch:
        return compare(arguments, arguments.keep or Path(scratch))


if __name__ == "__main__":
    sys.exit(main() != 0)
