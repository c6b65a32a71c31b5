#include "hlir/ops/math.h"

#include <cmath>

namespace cinter::hlir {
namespace {

/// Each product rounds, so floats take only a few.
constexpr double kMaxFloatProducts = 4;

Value ones_like(const Value& x) { return full_like(x, Scalar(1).cast(x.dtype())); }

Value repeated_product(const Value& x, int64_t count) {
  if (count < 2) return count == 0 ? ones_like(x) : x;
  const Value half = repeated_product(x, count / 2);
  return count % 2 == 0 ? half * half : half * half * x;
}

/// Absent if the exponent needs the general function.
Value constant_power(const Value& x, double exponent) {
  const double size = std::abs(exponent);
  const bool is_whole = size == std::floor(size);
  if (!is_float(x.dtype())) {
    constexpr double kBits = 64;
    const bool is_small = is_whole && exponent >= 0 && exponent < kBits;
    return is_small ? repeated_product(x, std::lround(size)) : Value();
  }
  if (size != 0.5 && (!is_whole || size > kMaxFloatProducts)) return {};
  const Value y = exponent < 0 && is_whole ? 1 / x : x;
  if (is_whole) return repeated_product(y, std::lround(size));
  return exponent < 0 ? 1 / sqrt(y) : sqrt(y);
}

/// By squaring. From the 64th power on only 0, 1 and -1 fit, so the higher bits count as one.
Value integer_power(Value base, const Value& exponent) {
  const Value is_unit = equal(base, 1) | (equal(base + 1, 0) & (base < 0));
  Value result = ones_like(base);
  for (int64_t bit = 1; bit < 64; bit *= 2) {
    result = select(not_equal(exponent & bit, 0), result * base, result);
    base = base * base;
  }
  result = select(exponent >= 64, result * base, result);
  return select((exponent < 0) & ~is_unit, 0, result);
}

/// Whether truncating division rounded up, given what it left over.
Value rounded_up(const Value& remainder, const Value& divisor) {
  if (const auto known = uniform_value(divisor))
    return known->real() > 0 ? remainder < 0 : remainder > 0;
  return select(divisor > 0, remainder < 0, remainder > 0);
}

}  // namespace

Value pow(const Value& base, const Operand& exponent) {
  const Value power = exponent.number ? full({}, *exponent.number) : exponent.value;
  return in_full_precision(base, [&](const Value& x) {
    if (const auto known = uniform_value(power)) {
      if (const Value result = constant_power(x, known->real()))
        return broadcast_to(result, broadcast_shapes(x.shape(), power.shape()));
    }
    if (!is_float(x.dtype()) && !is_float(power.dtype()))
      return integer_power(x, cast(power, DType::i64));
    const DType real = is_float(x.dtype()) ? x.dtype() : DType::f64;
    return cast(map(ScalarOp::pow, {cast(x, real), cast(power, real)}), x.dtype());
  });
}

Value floor_divide(const Value& a, const Value& b) {
  if (is_float(a.dtype())) {
    return in_full_precision(a,
                             [&](const Value& x) { return map(ScalarOp::floor, {x / widen(b)}); });
  }
  const Value quotient = a / b;
  return quotient - cast(rounded_up(a - quotient * b, b), a.dtype());
}

Value floor_remainder(const Value& a, const Value& b) {
  const Value remainder = truncated_remainder(a, b);
  return select(rounded_up(remainder, b), remainder + b, remainder);
}

Value sign(const Value& x) { return select(x > 0, ones_like(x), select(x < 0, -ones_like(x), x)); }

Value elu(const Value& x, double alpha) { return select(x > 0, x, alpha * expm1(x)); }
Value celu(const Value& x, double alpha) { return select(x > 0, x, alpha * expm1(x / alpha)); }
Value softsign(const Value& x) { return x / (1 + abs(x)); }

Value is_nan(const Value& x) { return not_equal(x, x); }

Value is_infinite(const Value& x) {
  return is_float(x.dtype()) ? equal(abs(x), INFINITY) : full_like(x, false);
}

Value is_finite(const Value& x) {
  return is_float(x.dtype()) ? abs(x) < INFINITY : full_like(x, true);
}

}  // namespace cinter::hlir
