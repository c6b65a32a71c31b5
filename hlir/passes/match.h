// The pieces that several patterns look for. They match wiring, axes and constants, so that they
// hold for any model format.
#pragma once

#include "hlir/passes/patterns.h"

namespace cinter::hlir {

/// A `mul` or a `matmul`, perhaps with an addend.
struct Projection {
  Value x, weight;
  /// How many leading dims of x are rows.
  int row_dims;
  /// One value for each column. Absent without an addend, or if `obstacle` is set.
  Value bias;
  /// Why this is not a fully connected layer, if it is not.
  std::string obstacle;
};

std::optional<Projection> match_product(const Value& root);
/// A product plus something, in either order.
std::optional<Projection> match_product_plus_bias(const Value& root, const Uses& uses);

}  // namespace cinter::hlir
