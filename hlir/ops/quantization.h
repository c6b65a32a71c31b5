// Integers, or tiny floats, that stand for `(q - zero) * scale`.
#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

/// Each is one number, or one for each position or block of positions along `axis`.
struct Quantization {
  Value scale, zero;
  int64_t axis = 1;
  int64_t block = 0;
};

/// So many products of two 8-bit numbers, whatever their zero points, cannot overflow an int32.
constexpr int64_t kMostTerms = 1 << 15;

/// To the dtype of the zero point, with ties to even. It divides in the scale's. Integers always
/// saturate, and NaN becomes the lowest.
Value quantize(const Value& x, const Quantization& how, bool saturate = true);

/// Operands: q, an optional scale, an optional zero point. It has a name so that weights are not
/// folded into floats before `keep_quantized` has seen them.
struct Dequantize {
  int64_t axis, block;
  /// What the difference is computed in, if q holds integers.
  DType integers = DType::i32;

  static std::string name() { return "dequantize"; }
  Value expand(const Values& operands) const;
};

/// In the scale's dtype, or float32 for a narrower one. The zero point may be absent.
Value dequantize(const Value& q, const Quantization& how);

/// `q - zero`, as an operand of a product that sums `terms`: in int32, or int64 if that could
/// overflow. The zero point may be absent.
Value centred(const Value& q, const Quantization& how, const Dim& terms);

/// What fits the range of x along `axes`, and 0, into uint8. The axes are kept, with one position.
Quantization fit_to_uint8(const Value& x, const Ints& axes);

/// The integer sums of a product of `a` and `b`, as `result` stores them.
Value requantize(const Value& sums, const Quantization& a, const Quantization& b,
                 const Quantization& result);

/// `x + offset`, rounded to nearest even, in the low 16 bits of an int32. x is a float32 below 2^21
/// in magnitude. Unlike a cast, this is one instruction on every CPU.
Value round_to_low_bits(const Value& x, int offset = 0);

/// A cast to a tiny float that gives its largest number for all beyond that.
Value saturating_cast(const Value& x, DType to);

/// The fields of `bits` bits in the last axis of uint8 `bytes`, from the low ones up, as int32.
/// With `in_registers` they never get memory, and nor does what is computed from them and
/// constants.
Value unpack_fields(const Value& bytes, int bits, bool in_registers);

}  // namespace cinter::hlir
