// Resampling a tensor to other sizes, one axis after another. The names and formulas are ONNX's.
#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

struct ResizedAxis {
  int64_t axis;
  Dim size;
  /// New elements for each old one, if that is not the ratio of the sizes.
  std::optional<double> scale = {};
  /// For `crop`: the part of the axis, from 0 to 1, that the result spans.
  double start = 0, end = 1;
};

struct Resampling {
  enum class Filter { nearest, linear, cubic };
  /// Where position `i` of the result lies in the input.
  enum class Grid {
    /// `(i + 0.5) / scale - 0.5`.
    half_pixel,
    /// The same, centred if `scale` gives no whole size.
    half_pixel_symmetric,
    /// The same, but 0 for a single element.
    pytorch_half_pixel,
    /// `(i + 0.5) / scale`.
    pixel_centre,
    /// `i / scale`.
    asymmetric,
    /// The first and last elements stay where they are.
    align_corners,
    /// As `align_corners`, between the axis's `start` and `end`.
    crop,
  };
  /// `by_scale` is `ceil` for an axis that shrinks, and otherwise `floor`.
  enum class Rounding { floor, ceil, half_down, half_up, by_scale };
  /// How those formulas are computed. Many positions lie just at the edge between two elements, so
  /// a model gets the pixels that it was trained on only by the same roundings.
  enum class Arithmetic {
    exact,
    /// As ONNX Runtime: a float32 division by the scale, and a tie is whatever is within 1e-6.
    divided,
    /// As Paddle: a float32 product with the inverse scale, which is 0 for a single element.
    multiplied,
  };

  Filter filter = Filter::nearest;
  Grid grid = Grid::half_pixel;
  /// For `nearest`.
  Rounding rounding = Rounding::half_down;
  Arithmetic arithmetic = Arithmetic::exact;
  double cubic_coefficient = -0.75;
  /// Taps beyond the input get no weight. Otherwise they repeat its edge.
  bool exclude_outside = false;
  /// The filter widens when it shrinks an axis.
  bool antialias = false;
  /// For `crop`: the result where it lies beyond the input.
  double outside = 0;
};

/// Integers are interpolated in float64, and then rounded to the nearest that their dtype has. If
/// no size changes, neither does any element, whatever the scales are.
Value resize(const Value& x, const std::vector<ResizedAxis>& axes, const Resampling& how);

/// `floor(size * scale)`, in float32 if the scale is one. It stays symbolic for scales such as 2
/// and 0.25.
Dim scaled_size(const Dim& size, double scale);

/// The weight of a tap at `distance`, which is not negative.
Value cubic_weight(const Value& distance, double coefficient);

}  // namespace cinter::hlir
