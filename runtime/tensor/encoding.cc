#include "runtime/tensor/encoding.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

namespace cinter::runtime {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// The nearest power of two, with ties going up.
int encode_exponent(double value) {
  if (value <= 0 || !std::isfinite(value)) return 0xff;
  const int below = std::ilogb(value);
  return std::clamp(below + 127 + (std::ldexp(value, -below) >= 1.5 ? 1 : 0), 0, 0xff);
}

int encode_float(double value, const FloatFormat& f) {
  const int sign = std::signbit(value) ? f.sign : 0;
  if (std::isnan(value)) return sign | f.nan;
  if (std::isinf(value)) return sign | f.overflow();
  const int exponent = std::max(std::ilogb(value), 1 - f.bias);
  // The significand's leading bit adds one to the exponent field, and so does a rounding carry.
  const auto significand = std::lrint(std::ldexp(std::abs(value), f.fraction_bits - exponent));
  const int magnitude =
      ((exponent + f.bias - 1) << f.fraction_bits) + static_cast<int>(significand);
  if (magnitude == 0 && !f.has_negative_zero()) return 0;
  return sign | std::min(magnitude, f.overflow());
}

double decode_float(int bits, const FloatFormat& f) {
  const int magnitude = bits & (f.sign - 1);
  const double sign = (bits & f.sign) != 0 ? -1 : 1;
  if (f.has_infinity && magnitude == f.largest + 1)
    return sign * std::numeric_limits<double>::infinity();
  if (magnitude > f.largest || (bits == f.sign && !f.has_negative_zero())) return kNan;
  const int field = std::max(magnitude >> f.fraction_bits, 1);
  const int significand = magnitude - ((field - 1) << f.fraction_bits);
  return sign * std::ldexp(significand, field - f.bias - f.fraction_bits);
}

}  // namespace

int bits_in(DType dtype) {
  if (dtype == DType::i2 || dtype == DType::u2) return 2;
  return dtype >= DType::f4e2m1 ? 4 : static_cast<int>(8 * size_of(dtype));
}

const FloatFormat& FloatFormat::of(DType dtype) {
  static const std::map<DType, FloatFormat> kFormats = {
      {DType::f16, {10, 15, 0x7bff, true, 0x7e00, 0x8000}},
      {DType::bf16, {7, 127, 0x7f7f, true, 0x7fc0, 0x8000}},
      {DType::f8e4m3fn, {3, 7, 0x7e, false, 0x7f, 0x80}},
      {DType::f8e4m3fnuz, {3, 8, 0x7f, false, 0x80, 0x80}},
      {DType::f8e5m2, {2, 15, 0x7b, true, 0x7e, 0x80}},
      {DType::f8e5m2fnuz, {2, 16, 0x7f, false, 0x80, 0x80}},
      {DType::f4e2m1, {1, 1, 0x7, false, 0x8, 0x8}},
  };
  return kFormats.at(dtype);
}

uint16_t encode(const Scalar& value, DType dtype) {
  if (is_integer(dtype)) return value.integer() & ((1 << bits_in(dtype)) - 1);
  if (dtype == DType::f8e8m0) return encode_exponent(value.real());
  return encode_float(value.real(), FloatFormat::of(dtype));
}

double decode(uint16_t bits, DType dtype) {
  if (is_integer(dtype)) return Scalar(bits).cast(dtype).real();
  if (dtype == DType::f8e8m0) return bits == 0xff ? kNan : std::ldexp(1, bits - 127);
  return decode_float(bits, FloatFormat::of(dtype));
}

}  // namespace cinter::runtime
