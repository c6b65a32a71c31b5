// The bits of the types that C++ lacks: the half floats and the tiny types.
#pragma once

#include "cinter/dtype.h"

namespace cinter::runtime {

constexpr bool is_encoded(DType dtype) { return is_half(dtype) || is_tiny(dtype); }

/// How many bits of an element are in use.
int bits_in(DType dtype);

/// A sign, an exponent and a fraction, with denormals. `f8e8m0` is an exponent alone, and has none.
struct FloatFormat {
  int fraction_bits, bias;
  /// The bits of the largest finite number. Those above it are infinity, if it has one, and NaN.
  int largest;
  bool has_infinity;
  /// What NaN is stored as. In some formats that is the negative zero, which they then lack.
  int nan;
  int sign;

  static const FloatFormat& of(DType dtype);

  bool has_negative_zero() const { return nan != sign || !has_nan(); }
  bool has_nan() const { return sign >= 0x80; }
  /// What becomes of a magnitude that rounds past the largest.
  int overflow() const { return has_nan() ? largest + 1 : largest; }
};

/// `value` as one of these types. Floats round to nearest even, and integers wrap.
uint16_t encode(const Scalar& value, DType dtype);
double decode(uint16_t bits, DType dtype);

}  // namespace cinter::runtime
