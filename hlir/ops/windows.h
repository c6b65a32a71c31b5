// Windows that slide over the spatial dims of [batch, channels, spatial...], as convolution and
// pooling use them. For channels last, use `move_axis` before and after: it costs nothing.
#pragma once

#include "hlir/ops/slicing.h"

namespace cinter::hlir {

/// A list that is empty stands for strides and dilations of 1, and pads of 0.
struct Window {
  enum class Padding {
    given,
    /// As much as gives `ceil(size / stride)` windows, with the odd element last or first.
    same_upper,
    same_lower,
  };
  enum class Rounding {
    down,
    /// A last window that reaches past the padding counts too.
    up,
    /// But not if it starts past the input, as in ONNX and PyTorch.
    up_inside,
  };

  Ints strides = {}, dilations = {};
  Ints pads_before = {}, pads_after = {};
  Padding padding = Padding::given;
  Rounding rounding = Rounding::down;

  /// With an entry for each of `dims` in every list. Throws if one does not fit.
  Window completed(size_t dims) const;
};

/// Tap `k` of window `n` is element `n * stride + k * dilation - margin.before` of a dim.
struct WindowAxis {
  Dim taps, count;
  int64_t stride, dilation;
  Margin margin;

  /// From the first tap to the last.
  Dim span() const { return (taps - 1) * dilation + 1; }
};
using WindowAxes = std::vector<WindowAxis>;

/// How many dims follow the batch and the channels. Throws if there is none.
size_t spatial_rank(const Value& x);

/// Where windows of `taps` elements lie in each spatial dim. Throws if not even one fits.
WindowAxes place_windows(const Value& x, const Shape& taps, const Window& window);

/// [batch, channels, windows..., taps...], with `outside` for the taps that miss x.
Value sliding_windows(const Value& x, const WindowAxes& axes, const Operand& outside);

}  // namespace cinter::hlir
