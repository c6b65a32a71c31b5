#include <array>
#include <bit>

#include "frontend/builder/state.h"

namespace cinter {
namespace {

Value truth(const Value& x) { return cast(x, DType::boolean); }

/// Integers are whole already.
Value rounded(ScalarOp op, const Value& x) { return is_integer(x.dtype()) ? x : map(op, {x}); }

Value inverse_root(const Value& x) {
  return in_full_precision(x, [](const Value& y) { return 1 / sqrt(y); });
}

Value times(const Value& x, const Value& y) { return x.dtype() == DType::boolean ? x & y : x * y; }

DType unsigned_like(DType dtype) {
  constexpr std::array kBySize = {DType::u8, DType::u16, DType::u32, DType::u64};
  return kBySize.at(std::countr_zero(static_cast<uint64_t>(size_of(dtype))));
}

Value bits_of(const Value& x) {
  return x.dtype() == DType::boolean ? cast(x, DType::u8) : bitcast(x, unsigned_like(x.dtype()));
}

Value shift_in_zeros(const Value& x, const Value& count) {
  if (!is_integer(x.dtype())) fail<ShapeError>("expected integers, not {}", x);
  return bitcast(map(ScalarOp::shr, {bits_of(x), bits_of(count)}), x.dtype());
}

/// The parts of a wide element lie along the last axis, the least significant first.
Value reinterpret(const Value& x, DType to) {
  if (to == DType::boolean) fail<ShapeError>("{} cannot be read as {}", x, to);
  const auto [part, whole] = std::minmax({size_of(x.dtype()), size_of(to)});
  if (part == whole) return bitcast(bits_of(x), to);
  const Value shifts =
      iota({whole / part}, [bits = 8 * part](const Indices& at) { return at[0] * bits; });
  const auto shifted = [&](ScalarOp op, const Value& wide) {
    return map(op, {wide, cast(shifts, wide.dtype())});
  };
  if (size_of(to) == part)
    return bitcast(cast(shifted(ScalarOp::shr, unsqueeze(bits_of(x), {-1})), unsigned_like(to)),
                   to);
  if (x.rank() == 0 || !decide_equal(x.dim(-1), whole / part))
    fail<ShapeError>("the last dim of {} must be {} to be read as {}", x, whole / part, to);
  return bitcast(
      reduce(Combine::sum, shifted(ScalarOp::shl, cast(bits_of(x), unsigned_like(to))), {-1}), to);
}

std::pair<Value, Value> aligned(const Value& x, const Value& y, int axis) {
  if (x.dtype() != y.dtype()) fail<ShapeError>("dtypes differ: {} and {}", x, y);
  return align_at_axis(x, y, axis);
}

}  // namespace

// Each entry is a method's name, and its result in terms of x and y.
#define CINTER_UNARY(name, result)         \
  Value NetBuilder::name(const Value& x) { \
    return call([&] { return result; });   \
  }
#define CINTER_BINARY(name, result)                                      \
  Value NetBuilder::name(const Value& lhs, const Value& rhs, int axis) { \
    return call([&] {                                                    \
      const auto [x, y] = aligned(lhs, rhs, axis);                       \
      return result;                                                     \
    });                                                                  \
  }
// Here it is a name, the arguments of that `Activation`, and the method's further parameters.
#define CINTER_ACTIVATION(name, arguments, ...)         \
  Value NetBuilder::name(const Value& x, __VA_ARGS__) { \
    return activation(x, Activation::name arguments);   \
  }

CINTER_UNARY(identity, hlir::cast(x, x.dtype()))
CINTER_UNARY(negative, -x)
CINTER_UNARY(sign, hlir::sign(x))
CINTER_UNARY(reciprocal, 1 / x)
CINTER_UNARY(rsqrt, inverse_root(x))
CINTER_UNARY(cbrt, map(ScalarOp::cbrt, {x}))
CINTER_UNARY(exp, map(ScalarOp::exp, {x}))
CINTER_UNARY(erf, map(ScalarOp::erf, {x}))
CINTER_UNARY(log, map(ScalarOp::log, {x}))
CINTER_UNARY(log2, map(ScalarOp::log2, {x}))
CINTER_UNARY(log10, map(ScalarOp::log10, {x}))
CINTER_UNARY(sin, map(ScalarOp::sin, {x}))
CINTER_UNARY(cos, map(ScalarOp::cos, {x}))
CINTER_UNARY(tan, map(ScalarOp::tan, {x}))
CINTER_UNARY(asin, map(ScalarOp::asin, {x}))
CINTER_UNARY(acos, map(ScalarOp::acos, {x}))
CINTER_UNARY(atan, map(ScalarOp::atan, {x}))
CINTER_UNARY(sinh, map(ScalarOp::sinh, {x}))
CINTER_UNARY(cosh, map(ScalarOp::cosh, {x}))
CINTER_UNARY(asinh, map(ScalarOp::asinh, {x}))
CINTER_UNARY(acosh, map(ScalarOp::acosh, {x}))
CINTER_UNARY(atanh, map(ScalarOp::atanh, {x}))
CINTER_UNARY(floor, rounded(ScalarOp::floor, x))
CINTER_UNARY(ceil, rounded(ScalarOp::ceil, x))
CINTER_UNARY(trunc, rounded(ScalarOp::trunc, x))
CINTER_UNARY(round, rounded(ScalarOp::round, x))
CINTER_UNARY(is_nan, hlir::is_nan(x))
CINTER_UNARY(is_inf, is_infinite(x))
CINTER_UNARY(is_finite, hlir::is_finite(x))
CINTER_UNARY(logical_not, ~truth(x))
CINTER_UNARY(bitwise_not, ~x)
CINTER_UNARY(clz, map(ScalarOp::clz, {x}))
CINTER_UNARY(popc, map(ScalarOp::popcount, {x}))
CINTER_UNARY(abs, activate(x, Activation::abs()))
CINTER_UNARY(sqrt, activate(x, Activation::sqrt()))
CINTER_UNARY(relu, activate(x, Activation::relu()))
CINTER_UNARY(sigmoid, activate(x, Activation::sigmoid()))
CINTER_UNARY(tanh, activate(x, Activation::tanh()))
CINTER_UNARY(softplus, activate(x, Activation::softplus()))

CINTER_BINARY(add, x + y)
CINTER_BINARY(elementwise_add, x + y)
CINTER_BINARY(subtract, x - y)
CINTER_BINARY(multiply, times(x, y))
CINTER_BINARY(elementwise_mul, times(x, y))
CINTER_BINARY(divide, x / y)
CINTER_BINARY(floor_divide, hlir::floor_divide(x, y))
CINTER_BINARY(mod, floor_remainder(x, y))
CINTER_BINARY(remainder, floor_remainder(x, y))
CINTER_BINARY(pow, hlir::pow(x, y))
CINTER_BINARY(atan2, map(ScalarOp::atan2, {x, y}))
CINTER_BINARY(max, maximum(x, y))
CINTER_BINARY(min, minimum(x, y))
CINTER_BINARY(equal, hlir::equal(x, y))
CINTER_BINARY(not_equal, hlir::not_equal(x, y))
CINTER_BINARY(greater_than, x > y)
CINTER_BINARY(greater_equal, x >= y)
CINTER_BINARY(less_than, x < y)
CINTER_BINARY(less_equal, x <= y)
CINTER_BINARY(logical_and, (truth(x) & truth(y)))
CINTER_BINARY(logical_or, truth(x) | truth(y))
CINTER_BINARY(logical_xor, truth(x) ^ truth(y))
CINTER_BINARY(bitwise_and, (x & y))
CINTER_BINARY(bitwise_or, x | y)
CINTER_BINARY(bitwise_xor, x ^ y)
CINTER_BINARY(left_shift, map(ScalarOp::shl, {x, y}))
CINTER_BINARY(right_shift, map(ScalarOp::shr, {x, y}))
CINTER_BINARY(logical_right_shift, shift_in_zeros(x, y))

CINTER_ACTIVATION(relu6, (threshold), double threshold)
CINTER_ACTIVATION(leaky_relu, (alpha), double alpha)
CINTER_ACTIVATION(clip, (min, max), double min, double max)
CINTER_ACTIVATION(hard_sigmoid, (slope, offset), double slope, double offset)
CINTER_ACTIVATION(gelu, (approximate), bool approximate)
CINTER_ACTIVATION(swish, (beta), double beta)
CINTER_ACTIVATION(hard_swish, (threshold, scale, offset), double threshold, double scale,
                  double offset)
CINTER_ACTIVATION(mish, (threshold), double threshold)

#undef CINTER_UNARY
#undef CINTER_BINARY
#undef CINTER_ACTIVATION

Value NetBuilder::activation(const Value& x, const Activation& activation) {
  return call([&] { return activate(x, activation); }, activation.name().c_str());
}

Value NetBuilder::select(const Value& condition, const Value& x, const Value& y) {
  return call([&] { return hlir::select(condition, x, y); });
}

Value NetBuilder::scale(const Value& x, double scale, double bias, bool bias_after_scale) {
  return call([&] { return hlir::scale(x, scale, bias, bias_after_scale); });
}

Value NetBuilder::sum(const Values& inputs) {
  return call([&] {
    if (inputs.empty()) fail<ShapeError>("there is nothing to add");
    return in_full_precision(inputs[0], [&](Value total) {
      for (const Value& x : std::span(inputs).subspan(1))
        total = total + widen(aligned(inputs[0], x, -1).second);
      return total;
    });
  });
}

Value NetBuilder::isclose(const Value& x, const Value& y, double rtol, double atol,
                          bool equal_nan) {
  return call([&] {
    require_float(x, "isclose");
    const Value same = hlir::equal(x, y);
    const Value gap = hlir::abs(widen(x) - widen(y));
    const Value near = same | (hlir::is_finite(gap) & (gap <= hlir::abs(widen(y)) * rtol + atol));
    return equal_nan ? near | (hlir::is_nan(x) & hlir::is_nan(y)) : near;
  });
}

Value NetBuilder::dropout_infer(const Value& x, double dropout_prob,
                                const std::string& dropout_implementation) {
  return call([&] {
    require_float(x, "dropout_infer");
    if (!(dropout_prob >= 0 && dropout_prob <= 1))
      fail<ShapeError>("{} is no probability", dropout_prob);
    const double factor =
        choose<double>("dropout_implementation", dropout_implementation,
                       {{"downgrade_in_infer", 1 - dropout_prob}, {"upscale_in_train", 1}});
    return hlir::scale(x, factor, 0);
  });
}

Value NetBuilder::cast(const Value& x, DType dtype) {
  return call([&] { return hlir::explicit_cast(x, dtype); });
}

Value NetBuilder::quantize_linear(const Value& x, const Value& scale, const Value& zero_point,
                                  int axis) {
  return call([&] { return quantize(x, {scale, zero_point, axis}); });
}

Value NetBuilder::dequantize_linear(const Value& x, const Value& scale, const Value& zero_point,
                                    int axis) {
  return call([&] { return hlir::cast(dequantize(x, {scale, zero_point, axis}), scale.dtype()); });
}

Value NetBuilder::bitcast_convert(const Value& x, DType dtype) {
  return call([&] { return reinterpret(x, dtype); });
}

}  // namespace cinter
