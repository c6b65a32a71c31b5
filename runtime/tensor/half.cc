#include "runtime/tensor/half.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace cinter::runtime {
namespace {

struct Format {
  int fraction_bits;
  int bias;

  explicit Format(DType dtype)
      : fraction_bits(dtype == DType::f16 ? 10 : 7), bias(dtype == DType::f16 ? 15 : 127) {}
  int infinity() const { return (2 * bias + 1) << fraction_bits; }
};

constexpr int kSign = 0x8000;

}  // namespace

uint16_t to_half(double value, DType format) {
  const Format f(format);
  const int sign = std::signbit(value) ? kSign : 0;
  if (std::isnan(value)) return sign | f.infinity() | (1 << (f.fraction_bits - 1));
  const int exponent = std::max(std::ilogb(value), 1 - f.bias);
  if (exponent > f.bias) return sign | f.infinity();
  // The significand's leading bit adds one to the exponent field, and so does a rounding carry.
  const auto significand = std::lrint(std::ldexp(std::abs(value), f.fraction_bits - exponent));
  return sign | (((exponent + f.bias - 1) << f.fraction_bits) + significand);
}

double from_half(uint16_t bits, DType format) {
  const Format f(format);
  const int magnitude = bits & ~kSign;
  const double sign = (bits & kSign) != 0 ? -1 : 1;
  if (magnitude > f.infinity()) return std::numeric_limits<double>::quiet_NaN();
  if (magnitude == f.infinity()) return sign * std::numeric_limits<double>::infinity();
  const int field = std::max(magnitude >> f.fraction_bits, 1);
  const int significand = magnitude - ((field - 1) << f.fraction_bits);
  return sign * std::ldexp(significand, field - f.bias - f.fraction_bits);
}

}  // namespace cinter::runtime
