"""Models of a single ONNX node whose inputs have open sizes."""

import cinter
import numpy as np
import pytest
from onnx import helper
from support import assert_close

RANDOM = np.random.default_rng(0)


def normal(*shape):
    """Other numbers at each call."""
    return RANDOM.standard_normal(shape).astype(np.float32)


def assert_refused(message, op, inputs, **attributes):
    """Some faults show only in a run, so open sizes are 1 and all inputs are zeros."""
    shapes = [each[1] if isinstance(each, tuple) else each or [] for each in inputs]
    arrays = [np.zeros([1 if isinstance(d, str) else d for d in shape]) for shape in shapes]
    with pytest.raises(cinter.Error, match=message):
        Node(op, inputs, **attributes).run(*arrays)


def wide(*arrays):
    return [None if x is None else x.astype(np.float64) for x in arrays]


class Node:
    """`inputs` has for each a shape of float32, a dtype and a shape, or None if it is absent.

    The nodes `before` it may compute some of its inputs, x0, x1 and so on, which are then not fed.
    """

    def __init__(self, op, inputs, outputs=1, opset=22, before=(), **attributes):
        domain, _, op = op.rpartition(".")
        names = ["" if each is None else f"x{n}" for n, each in enumerate(inputs)]
        results = [f"y{n}" for n in range(outputs)]
        computed = {name for node in before for name in node.output}
        declared = []
        for name, each in zip(names, inputs, strict=True):
            if name and name not in computed:
                dtype, shape = each if isinstance(each, tuple) else ("float32", each)
                code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
                declared.append(helper.make_tensor_value_info(name, code, shape))
        graph = helper.make_graph(
            [*before, helper.make_node(op, names, results, domain=domain, **attributes)],
            "test",
            declared,
            [helper.make_empty_tensor_value_info(name) for name in results],
        )
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
        self.file = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        self.model = cinter.load(self.file.SerializeToString())

    def feed(self, arrays):
        return {
            each.name: np.asarray(
                arrays[int(each.name[1:])],
                helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type),
            )
            for each in self.file.graph.input
        }

    def run(self, *arrays):
        return list(self.model.run(self.feed(arrays)).values())

    def check(self, arrays, *expected, tolerance=2e-5):
        """Also that one compilation has served all runs."""
        for got, wanted in zip(self.run(*arrays), expected, strict=True):
            assert_close(got, wanted, tolerance)
        assert self.model.compilations == 1
