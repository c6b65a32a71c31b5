// 8- and 16-bit integers that stand for `(q - zero) * scale`.
#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

/// Each is one number, or one for each position or block of positions along `axis`.
struct Quantization {
  Value scale, zero;
  int64_t axis = 1;
  int64_t block = 0;
};

/// To the dtype of the zero point, with ties to even and saturation. It divides in the scale's.
Value quantize(const Value& x, const Quantization& how);
/// In the scale's dtype, or float32 for a half float. The zero point may be absent.
Value dequantize(const Value& q, const Quantization& how);
/// What fits the range of x, and 0, into uint8.
Quantization fit_to_uint8(const Value& x);

/// `q - zero` in int32, as an operand of a product. The zero point may be absent.
Value centred(const Value& q, const Quantization& how);
/// The int32 sums of a product of `a` and `b`, as `result` stores them.
Value requantize(const Value& sums, const Quantization& a, const Quantization& b,
                 const Quantization& result);

}  // namespace cinter::hlir
