// Seeing the integers behind a value.
#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

/// `(q - zero) * scale`. All have one shape, so the parameters are mostly views of a few numbers.
struct Quantized {
  Value q, zero;
  /// Absent if the value is an integer itself.
  Value scale;

  /// All three through the same view.
  Quantized viewed(const std::function<Value(const Value&)>& view) const {
    return {view(q), view(zero), scale ? view(scale) : scale};
  }
};

/// What `x` is, if it was dequantised from 8 bits or fewer, and since then only viewed or padded.
std::optional<Quantized> as_quantized(const Value& x);

/// `of`, seen as `view` sees its own operand.
Value same_view(const Value& view, const Value& of);

/// The views of `x`, over `function` of what lies behind them.
Value under_views(const Value& x, const std::function<Value(const Value&)>& function);

/// If `x` is another value with zeros around it, that one.
Value behind_padding(const Value& x);

/// `inner`, padded as `x` is. Zeros around values are zero points around integers, so it gives
/// nothing if a parameter changes along a padded dim.
std::optional<Quantized> padded_like(const Value& x, const Quantized& inner);

/// The elements of `x`, if no run can change them.
std::optional<Tensor> fixed_elements(const Value& x);

}  // namespace cinter::hlir
