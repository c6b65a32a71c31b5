#include "hlir/ops/elementwise.h"

namespace cinter::hlir {
namespace {

/// The operands at one shape, with plain numbers in the dtype of the last value among them.
Values align(const std::vector<Operand>& operands) {
  Shape shape;
  std::optional<DType> dtype;
  for (const auto& [value, number] : operands) {
    if (number) continue;
    shape = broadcast_shapes(shape, value.shape());
    dtype = value.dtype();
  }
  return transformed(operands, [&](const Operand& x) {
    return x.number ? full(shape, x.number->cast(dtype.value_or(x.number->dtype())))
                    : broadcast_to(x.value, shape);
  });
}

Operand checked_divisor(const Operand& divisor) {
  if (divisor.number || is_float(divisor.value.dtype())) return divisor;
  if (const auto known = uniform_value(divisor.value); known && known->integer() != 0)
    return divisor;
  const Value is_zero =
      checked(cast(equal(divisor, 0), DType::i64), 0, 0, "integer division by zero");
  // Using the result, which is 0, keeps the check alive and puts it first.
  return divisor + cast(is_zero, divisor.value.dtype());
}

}  // namespace

Value map(ScalarOp op, const std::vector<Operand>& operands) {
  const auto value = std::ranges::find_if(operands, [](const Operand& x) { return !x.number; });
  CINTER_ASSERT(value != operands.end());
  const DType dtype = value->value.dtype();
  std::vector<Operand> wide = operands;
  for (Operand& x : wide) {
    if (!x.number && x.value.dtype() != dtype) {
      fail<ShapeError>("{}: dtypes differ: {} and {}", name_of(op), value->value, x.value);
    }
    x.value = widen(x.value);
  }
  const Value result = make(Map{op, dtype}, align(wide));
  return is_float(result.dtype()) ? cast(result, dtype) : result;
}

Value cast(const Value& x, DType to) {
  return x.dtype() == to ? x : make(Map{ScalarOp::cast, to}, {x});
}

Value explicit_cast(const Value& x, DType to) {
  if (x.dtype() != DType::f16 && to != DType::f16) return cast(x, to);
  return make(Map{ScalarOp::cast, to, true}, {x});
}

Value bitcast(const Value& x, DType to) {
  return x.dtype() == to ? x : make(Map{ScalarOp::bitcast, to}, {x});
}

Value widen(const Value& x) { return x && is_half(x.dtype()) ? cast(x, DType::f32) : x; }

Value in_full_precision(const Value& x, const std::function<Value(const Value&)>& function) {
  const Value result = function(widen(x));
  return is_half(x.dtype()) ? cast(result, x.dtype()) : result;
}

void require_float(const Value& x, std::string_view op) {
  if (!is_float(x.dtype())) fail<ShapeError>("{} takes floats, not {}", op, x);
}

Value checked(const Value& x, const Index& low, const Index& high, const std::string& message) {
  if (!is_integer(x.dtype())) fail<ShapeError>("expected integers, not {}", x);
  return make(Check{{low, high, located(message)}}, {x});
}

Value operator/(const Operand& a, const Operand& b) {
  return map(ScalarOp::div, {a, checked_divisor(b)});
}

Value truncated_remainder(const Operand& a, const Operand& b) {
  return map(ScalarOp::rem, {a, checked_divisor(b)});
}

Value select(const Value& condition, const Operand& then, const Operand& otherwise) {
  const Values branches = align({then, otherwise});
  return make(Map{ScalarOp::select, branches[0].dtype()},
              align({condition, branches[0], branches[1]}));
}

std::pair<Value, Value> align_at_axis(const Value& x, const Value& y, int64_t axis) {
  if (x.rank() < y.rank()) {
    const auto [b, a] = align_at_axis(y, x, axis);
    return {a, b};
  }
  if (axis == -1 || x.rank() == y.rank()) return {x, y};
  Shape shape = y.shape();
  while (!shape.empty() && shape.back() == 1 && axis + std::ssize(shape) > x.rank())
    shape.pop_back();
  if (axis < 0 || axis + std::ssize(shape) > x.rank()) {
    fail<ShapeError>("cannot align {} with axis {} of {}", y, axis, x);
  }
  shape.resize(x.rank() - axis, 1);
  return {x, reshape(y, shape)};
}

Value scale(const Value& x, double scale, double bias, bool bias_after_scale) {
  return in_full_precision(x, [&](Value y) {
    if (bias != 0 && !bias_after_scale) y = y + bias;
    if (scale != 1) y = y * scale;
    return bias != 0 && bias_after_scale ? y + bias : y;
  });
}

}  // namespace cinter::hlir
