"""Models in ONNX's text form, against ONNX Runtime."""

import cinter
import numpy as np
import onnxruntime
from onnx import numpy_helper, parser
from support import assert_close

RANDOM = np.random.default_rng(0)
# Every graph may use these by name.
CONSTANTS = {
    "zero": 0,
    "one": 1,
    "two": 2,
    "minus": -1,
    "zeros": [0],
    "ones": [1],
    "last": [-1],
    "half": np.float32(0.5),
    "yes": True,
}


def normal(*shape):
    """Other numbers at each call."""
    return RANDOM.standard_normal(shape).astype(np.float32)


def parse(graph, opset=18, **weights):
    model = parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> g {graph}')
    for name, value in (CONSTANTS | weights).items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return model.SerializeToString()


def agree(data, *feeds, compilations=1, **options):
    """Runs each feed on both. Returns the model."""
    quiet = onnxruntime.SessionOptions()
    quiet.log_severity_level, quiet.intra_op_num_threads = 3, 1
    peer = onnxruntime.InferenceSession(data, quiet)
    model = cinter.load(data, **options)
    for feed in feeds:
        feed = {name: np.asarray(value) for name, value in feed.items()}
        for got, expected in zip(model.run(feed).values(), peer.run(None, feed), strict=True):
            assert got.dtype == expected.dtype
            assert_close(got, expected, 1e-4)
    assert model.compilations == compilations
    return model
