// Pooling and convolution of [batch, channels, spatial...] at positions that data decides, and that
// lie between the pixels. f16 and bf16 are computed in float32.
#pragma once

#include "hlir/ops/convolution.h"

namespace cinter::hlir {

struct RoiAlign {
  /// The bins of each box.
  int64_t height = 1, width = 1;
  /// Along each side of a bin. 0 takes as many as the side has pixels, rounded up.
  int64_t samples = 0;
  /// From the coordinates of the boxes to pixels.
  double scale = 1;
  /// Whether pixel 0 is centred on 0.5. If not, a box is at least one pixel high and wide.
  bool half_pixel = true;
  /// Instead of the mean of the samples, the largest of their weighted pixels, as ONNX has it.
  bool takes_largest = false;
};

/// [boxes, channels, height, width]. A row of `boxes` is left, top, right and bottom, and `images`
/// says which of the batch it lies in. A sample more than a pixel outside the image is 0.
Value roi_align(const Value& x, const Value& boxes, const Value& images, const RoiAlign& how);

/// A convolution whose taps each move by `offsets`, [batch, offset groups * taps * spatial dims,
/// windows...], and are scaled by `mask`, [batch, offset groups * taps, windows...]. Pixels outside
/// x are 0. `bias` and `mask` may be absent.
Value deform_conv(const Value& x, const Value& weight, const Value& bias, const Value& offsets,
                  const Value& mask, const Conv& how, int64_t offset_groups);

}  // namespace cinter::hlir
