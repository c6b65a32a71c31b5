// Arithmetic on values. Operands broadcast as in NumPy and must share a dtype, which a plain number
// adopts. f16 and bf16 are computed in float32 and cast back after each operator.
#pragma once

#include "hlir/ops/shape.h"

namespace cinter::hlir {

/// A value, or a plain number.
struct Operand {
  Operand(Value value) : value(std::move(value)) {}
  template <Arithmetic T>
  Operand(T number) : number(number) {}

  Value value;
  std::optional<Scalar> number;
};

Value map(ScalarOp op, const std::vector<Operand>& operands);
Value cast(const Value& x, DType to);
/// A model's own cast. Unlike those inside operators, it always sees and gives a rounded float16.
Value explicit_cast(const Value& x, DType to);
/// The same bits as another dtype of the same size.
Value bitcast(const Value& x, DType to);

/// `function` in float32 if `x` is f16 or bf16, with one rounding at the end.
Value in_full_precision(const Value& x, const std::function<Value(const Value&)>& function);
/// f16 and bf16 as float32, and anything else, or an absent value, as it is.
Value widen(const Value& x);

void require_float(const Value& x, std::string_view op);

/// `x` as int64. A run fails with `message` if an element, shown at "{}", is outside [low, high].
Value checked(const Value& x, const Index& low, const Index& high, const std::string& message);

inline Value operator+(const Operand& a, const Operand& b) { return map(ScalarOp::add, {a, b}); }
inline Value operator-(const Operand& a, const Operand& b) { return map(ScalarOp::sub, {a, b}); }
inline Value operator*(const Operand& a, const Operand& b) { return map(ScalarOp::mul, {a, b}); }
/// Integers round toward zero, and a divisor of 0 fails the run.
Value operator/(const Operand& a, const Operand& b);
/// What `/` leaves over, with the sign of `a`.
Value truncated_remainder(const Operand& a, const Operand& b);
inline Value operator-(const Value& x) { return map(ScalarOp::neg, {x}); }

inline Value operator<(const Operand& a, const Operand& b) { return map(ScalarOp::lt, {a, b}); }
inline Value operator<=(const Operand& a, const Operand& b) { return map(ScalarOp::le, {a, b}); }
inline Value operator>(const Operand& a, const Operand& b) { return b < a; }
inline Value operator>=(const Operand& a, const Operand& b) { return b <= a; }
inline Value equal(const Operand& a, const Operand& b) { return map(ScalarOp::eq, {a, b}); }
inline Value not_equal(const Operand& a, const Operand& b) { return map(ScalarOp::ne, {a, b}); }

/// Bitwise on integers, and logical on booleans.
inline Value operator&(const Operand& a, const Operand& b) {
  return map(ScalarOp::bit_and, {a, b});
}
inline Value operator|(const Operand& a, const Operand& b) { return map(ScalarOp::bit_or, {a, b}); }
inline Value operator^(const Operand& a, const Operand& b) {
  return map(ScalarOp::bit_xor, {a, b});
}
inline Value operator~(const Value& x) { return map(ScalarOp::bit_not, {x}); }

/// NaN if either operand is.
inline Value minimum(const Operand& a, const Operand& b) { return map(ScalarOp::min, {a, b}); }
inline Value maximum(const Operand& a, const Operand& b) { return map(ScalarOp::max, {a, b}); }
inline Value clamp(const Value& x, const Operand& low, const Operand& high) {
  return minimum(maximum(x, low), high);
}

Value select(const Value& condition, const Operand& then, const Operand& otherwise);

inline Value abs(const Value& x) { return map(ScalarOp::abs, {x}); }
inline Value sqrt(const Value& x) { return map(ScalarOp::sqrt, {x}); }
inline Value exp(const Value& x) { return map(ScalarOp::exp, {x}); }
inline Value expm1(const Value& x) { return map(ScalarOp::expm1, {x}); }
inline Value log(const Value& x) { return map(ScalarOp::log, {x}); }
inline Value log1p(const Value& x) { return map(ScalarOp::log1p, {x}); }
inline Value erf(const Value& x) { return map(ScalarOp::erf, {x}); }
inline Value tanh(const Value& x) { return map(ScalarOp::tanh, {x}); }
inline Value sigmoid(const Value& x) { return map(ScalarOp::sigmoid, {x}); }

/// Paddle's broadcasting: pads the operand of lower rank so that its dim 0 meets the other's
/// `axis`. -1 leaves both for NumPy's rule.
std::pair<Value, Value> align_at_axis(const Value& x, const Value& y, int64_t axis);

/// `scale * x + bias`, or `scale * (x + bias)`.
Value scale(const Value& x, double scale, double bias, bool bias_after_scale = true);

}  // namespace cinter::hlir
