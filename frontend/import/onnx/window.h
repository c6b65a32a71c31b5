// The attributes that ONNX's convolutions and pools share.
#pragma once

#include "frontend/import/onnx/node.h"
#include "hlir/ops/convolution.h"

namespace cinter::onnx {

/// From `auto_pad`, `ceil_mode`, `dilations`, `pads` and `strides`.
hlir::Window window_of(const OpNode& n);

/// From those and `group`. Throws if `kernel_shape` is not the weight's.
hlir::Conv conv_of(const OpNode& n, const Value& weight);

}  // namespace cinter::onnx
