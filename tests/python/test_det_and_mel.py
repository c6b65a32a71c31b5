"""Det and MelWeightMatrix, against NumPy in float64."""

import cinter
import numpy as np
import pytest
from one_node import Node, assert_refused, normal, wide


def test_det():
    node = Node("Det", [["b", "n", "n"]])
    for shape in (3, 1, 1), (4, 2, 2), (2, 9, 9), (0, 3, 3), (2, 0, 0):
        x = normal(*shape)
        node.check([x], np.linalg.det(wide(x)[0]))
    # A pivot of 0, a tiny one, and two singular matrices.
    x = np.array([[[0, 2], [3, 0]], [[1e-30, 1], [1, 1]], [[1, 2], [2, 4]], [[0, 1], [0, 1]]])
    node.check([x], [-6, -1, 0, 0])
    assert np.isnan(node.run([[[0, 1], [np.nan, 1]]])[0])
    assert_refused("square", "Det", [[2, 3]])


def test_a_determinant_whose_partial_product_is_out_of_range():
    Node("Det", [("float64", [4, 4])]).check([np.diag([1e200, 1e200, 1e-200, 1e-200])], 1)


def test_mel_weight_matrix():
    for bands, length, rate, low, high in (20, 400, 16000, 20, 7600), (12, 31, 8000, 0, 3900):
        node = Node("MelWeightMatrix", [("int64", [])] * 3 + [[], []])
        mels = np.linspace(*np.log10(1 + np.array([low, high]) / 700), bands + 2, endpoint=False)
        corners = np.floor((length + 1) * 700 * (10**mels - 1) / rate)
        bins = np.arange(length // 2 + 1)
        # Half a bin more keeps apart corners that coincide.
        triangles = [
            np.interp(bins, [min(a, b - 0.5), b, max(c, b + 0.5)], [0, 1, 0])
            for a, b, c in np.lib.stride_tricks.sliding_window_view(corners, 3)
        ]
        node.check([bands, length, rate, low, high], np.transpose(triangles))
    with pytest.raises(cinter.Error, match="outside the spectrum"):
        node.run(8, 16, 8000, 0, 6000)
    with pytest.raises(cinter.Error, match="above the upper"):
        node.run(8, 16, 8000, 3000, 1000)
