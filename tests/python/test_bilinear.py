"""RoiAlign and DeformConv, against NumPy in float64."""

import itertools
import math

import cinter
import numpy as np
import pytest
from one_node import RANDOM, Node, normal, wide

ROI_INPUTS = [["n", 3, "h", "w"], ["r", 4], ("int64", ["r"])]


def weighted_corners(image, point):
    """[corners, channels], with zeros for those outside."""
    terms = []
    for corner in itertools.product(*((math.floor(p), math.floor(p) + 1) for p in point)):
        is_inside = all(0 <= c < size for c, size in zip(corner, image.shape[1:], strict=True))
        weight = np.prod(1 - np.abs(np.subtract(corner, point)))
        terms.append(weight * image[(..., *corner)] if is_inside else np.zeros(len(image)))
    return np.array(terms)


def pooled_box(image, box, bins, ratio, mode, half_pixel):
    low, high = box[[[1, 0], [3, 2]],] - half_pixel / 2
    side = (high - low if half_pixel else np.maximum(high - low, 1)) / bins
    counts = np.full(2, ratio) if ratio else np.maximum(np.ceil(side), 0).astype(int)
    size = np.array(image.shape[1:])
    y = np.zeros((len(image), *bins))
    for at in np.ndindex(*bins) if counts.all() else ():
        points = low + side * (at + (np.array(list(np.ndindex(*counts))) + 0.5) / counts)
        terms = [
            weighted_corners(image, np.clip(p, 0, size - 1)) * np.all((p >= -1) & (p <= size))
            for p in points
        ]
        y[(..., *at)] = np.max(terms, (0, 1)) if mode == "max" else np.sum(terms, 1).mean(0)
    return y


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize(("ratio", "opset"), [(0, 10), (0, 16), (2, 16)])
def test_roi_align(ratio, opset, mode):
    how = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "sampling_ratio": ratio}
    node = Node("RoiAlign", ROI_INPUTS, opset=opset, mode=mode, **how)
    # Far larger than the image, wholly outside it, tiny, and empty.
    odd = [[-91.3, -5.2, 80.1, 9.7], [40, 41, 50, 52], [3.1, 3.2, 3.4, 3.3], [4, 1, 4, 5]]
    for shape, count, more in ((2, 3, 6, 9), 5, odd), ((1, 3, 1, 2), 1, odd), ((1, 3, 4, 4), 0, []):
        x = normal(*shape)
        corners = np.sort(RANDOM.uniform(-5, 22, (count, 2, 2)), 1).reshape(-1, 4)
        boxes = np.float32([*corners, *more]).reshape(-1, 4)
        images = RANDOM.integers(0, len(x), len(boxes))
        y = [
            pooled_box(wide(x)[0][n], box / 2, (2, 3), ratio, mode, opset >= 16)
            for n, box in zip(images, wide(boxes)[0], strict=True)
        ]
        node.check([x, boxes, images], np.reshape(y, (-1, 3, 2, 3)))


def test_bad_boxes():
    node = Node("RoiAlign", ROI_INPUTS)
    x = normal(2, 3, 4, 4)
    with pytest.raises(cinter.Error, match="a box lies in image 2"):
        node.run(x, [[0, 0, 1, 1]], [2])
    boxes = [[0, 0, np.nan, 1], [-np.inf, 0, np.inf, 1], [-1e30, -1e30, 1e30, 1e30], [0, 0, 1, 1]]
    np.testing.assert_allclose(node.run(x, boxes, [0] * 4)[0][3, :, 0, 0], x[0, :, 0, 0])


@pytest.mark.parametrize(
    ("taps", "groups", "offset_groups", "masked"),
    [((3, 2), 1, 1, False), ((2, 3), 2, 3, True), ((3,), 3, 2, True), ((2, 1, 2), 1, 1, False)],
)
def test_deform_conv(taps, groups, offset_groups, masked):
    dims, count = len(taps), math.prod(taps)
    strides, dilations, pads = np.array([[2, 1, 1], [1, 2, 1], [1, 0, 1]])[:, :dims]
    w, bias = normal(6, 6 // groups, *taps) / 3, normal(6)
    sizes, windows = list("hwd"[:dims]), list("ijk"[:dims])
    inputs = [["n", 6, *sizes], list(w.shape), ["n", offset_groups * count * dims, *windows]]
    inputs += [[6], ["n", offset_groups * count, *windows]] if masked else []
    how = {"strides": strides, "dilations": dilations, "pads": [*pads, *[2] * dims]}
    node = Node("DeformConv", inputs, group=groups, offset_group=offset_groups, **how)
    for n, size in (2, np.array([3, 4, 1][:dims])), (1, np.array([1, 5, 2][:dims])):
        out = (size + pads + 2 - (np.array(taps) - 1) * dilations - 1) // strides + 1
        x, offsets = normal(n, 6, *size), normal(n, offset_groups, count, dims, *out)
        mask = normal(n, offset_groups, count, *out)
        columns = np.zeros((n, offset_groups, 6 // offset_groups, count, *out))
        for b, g, k, *at in np.ndindex(mask.shape):
            point = at * strides + np.unravel_index(k, taps) * dilations - pads
            image = np.split(wide(x)[0][b], offset_groups)[g]
            sample = weighted_corners(image, point + offsets[(b, g, k, ..., *at)]).sum(0)
            columns[(b, g, ..., k, *at)] = sample * (mask[(b, g, k, *at)] if masked else 1)
        y = w.reshape(groups, 6 // groups, -1) @ columns.reshape(n, groups, -1, out.prod())
        y = y.reshape(n, 6, -1) + bias[:, None] * masked
        arrays = [x, w, offsets.reshape(n, -1, *out), bias, mask.reshape(n, -1, *out)]
        node.check(arrays, y.reshape(n, 6, *out))
    with pytest.raises(cinter.Error, match="the offsets must have shape"):
        node.run(x, w, arrays[2][..., 1:], bias, arrays[4][..., 1:])
