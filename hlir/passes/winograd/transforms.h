// The three transforms of Winograd's F(outputs, taps) in one dim.
//
// A tile of `outputs + taps - 1` inputs and the taps are each evaluated at that many points. The
// products at those points then give all outputs of the tile. The points are 0, infinity, and pairs
// of opposite sign, which share half of their work.
#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

class WinogradTransforms {
 public:
  /// An even number from 4 to `kMaxPoints`, which is larger than `taps`.
  WinogradTransforms(int64_t points, int64_t taps);
  static constexpr int64_t kMaxPoints = 10;

  /// From the inputs along `dim` to the points, and from the products there to the outputs.
  Value of_inputs(const Value& tiles, int dim) const;
  Value to_outputs(const Value& products, int dim) const;
  /// From the taps along `dim` of a float32 tensor to the points.
  Tensor of_weights(const Tensor& weights, int dim) const;

 private:
  /// The coefficients of the polynomial whose roots are the finite points, but for one.
  std::vector<double> vanishing_but_at(size_t spared) const;

  /// 0, and then each positive one before its opposite.
  std::vector<double> finite_;
  int64_t taps_;
};

}  // namespace cinter::hlir
