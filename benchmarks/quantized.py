#!/usr/bin/env python3
"""Times one case in one of the ways to run it in 8 bits, on one thread and from Python.

    quantized.py WAY CASE.json SECONDS RESULT.npy

It prints the time as JSON, and saves the first output. Peers that need calibrating get the case's
own inputs for that, which favours them.
"""

from __future__ import annotations

import json
import logging
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from runtimes import Call, Case, median_us


def cinter_call(case: Case, model: Path | bytes | None = None, precision: Any = "f32") -> Call:
    import cinter

    inputs = case.inputs()
    for name, (offsets,) in case.spec.get("lod", {}).items():
        inputs[name] = np.split(inputs[name], offsets[1:-1])
    loaded = cinter.load(model or case.model, threads=1, precision=precision)
    return lambda: loaded.run(inputs)[loaded.output_names[0]]


def onnxruntime_call(case: Case, model: Path | bytes | None = None) -> Call:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session, inputs = ort.InferenceSession(model or case.model, options), case.inputs()
    return lambda: session.run(None, inputs)[0]


def on_quantized_file(call: Callable[[Case, bytes], Call], case: Case) -> Call:
    """With seven-bit weights, since ONNX Runtime's sums saturate without VNNI."""
    from onnxruntime.quantization import QuantType, quantize_dynamic

    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        quantize_dynamic(case.model, path, weight_type=QuantType.QInt8, reduce_range=True)
        return call(case, path.read_bytes())


def openvino_call(case: Case) -> Call:
    import nncf
    import openvino as ov

    inputs = case.inputs()
    model = nncf.quantize(ov.Core().read_model(case.model), nncf.Dataset([inputs]), subset_size=1)
    config = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    request = ov.Core().compile_model(model, "CPU", config).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True)[0]


def paddle_call(case: Case) -> Call:
    """Paddle 3 no longer has the quantiser for GRUs, so this needs Paddle 2."""
    from paddle import inference
    from paddle.base.core import PaddleTensor

    ((name, ids),), lod = case.inputs().items(), case.spec["lod"]
    config = inference.Config(str(case.file.parent))
    config.enable_mkldnn()
    config.set_cpu_math_library_num_threads(1)
    config.enable_quantizer()
    config.quantizer_config().set_quant_data([PaddleTensor(ids, name, lod[name])])
    config.quantizer_config().set_quant_batch_size(1)
    predictor = inference.create_predictor(config)

    def call() -> Any:
        predictor.get_input_handle(name).copy_from_cpu(ids)
        predictor.get_input_handle(name).set_lod(lod[name])
        predictor.run()
        return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()

    return call


WAYS: dict[str, Callable[[Case], Call]] = {
    "f32": cinter_call,
    "int8": partial(cinter_call, precision="int8"),
    "file": partial(on_quantized_file, cinter_call),
    "onnxruntime_f32": onnxruntime_call,
    "onnxruntime": partial(on_quantized_file, onnxruntime_call),
    "openvino": openvino_call,
    "paddle": paddle_call,
}


def main(way: str, file: str, seconds: str, result: str) -> None:
    call = WAYS[way](Case(Path(file)))
    output: Any = call()
    np.save(result, np.concatenate(output) if isinstance(output, list) else output)
    median_us(call, float(seconds) / 5)
    print(json.dumps({"median_us": median_us(call, float(seconds))}))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 5 else sys.exit(__doc__)
