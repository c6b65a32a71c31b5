// Convolutions of [batch, channels, spatial...], in any number of dims. f16 and bf16 accumulate in
// float32.
#pragma once

#include "hlir/ops/windows.h"

namespace cinter::hlir {

/// Operands: x, the weight [out, in / groups, taps...], and an optional bias [out].
struct Conv {
  Window window = {};
  int64_t groups = 1;

  static std::string name() { return "conv"; }
  Value expand(const Values& operands) const;
};

/// The gradient of `Conv` for its input, so the pads are cut off the result.
/// Operands: x, the weight [in, out / groups, taps...], and an optional bias [out].
struct ConvTranspose {
  /// `same_upper` and `same_lower` give `size * stride` elements.
  Window window = {};
  int64_t groups = 1;
  /// More elements at the end of each spatial dim. May be empty.
  Ints output_padding = {};
  /// The spatial dims of the result. May be empty. With given pads, the end is cut or extended to
  /// fit; otherwise both ends are.
  Shape output_size = {};
  /// Whether `same_upper` and `same_lower` give fewer elements where the taps do not reach so far.
  bool only_cuts = false;

  static std::string name() { return "conv_transpose"; }
  Value expand(const Values& operands) const;
};

Value conv(const Value& x, const Value& weight, const Value& bias, const Conv& how);
Value conv_transpose(const Value& x, const Value& weight, const Value& bias,
                     const ConvTranspose& how);

/// A vector with an entry for each channel of x, in a shape that broadcasts against x.
Value per_channel(const Value& vector, const Value& x, std::string_view what);

}  // namespace cinter::hlir
