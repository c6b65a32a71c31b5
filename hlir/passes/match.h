// The pieces that several patterns look for. They match wiring, axes and constants, so that they
// hold for any model format.
#pragma once

#include "cinter/attributes.h"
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
/// That, or an `fc`.
std::optional<Projection> match_layer(const Value& root, const Uses& uses);

struct ActivatedFc {
  Value fc;
  Activation activation;
  /// The result of the fc, or a step of the activation, has another reader.
  bool is_shared;
};

/// An activation of an `fc`: the named op, or mish, GELU or swish spelled out.
std::optional<ActivatedFc> match_activated_fc(const Value& root, const Uses& uses);

/// Whether two values are sure to hold the same elements.
bool same_elements(const Value& a, const Value& b);

}  // namespace cinter::hlir
