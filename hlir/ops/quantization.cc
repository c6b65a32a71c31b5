#include "hlir/ops/quantization.h"

#include "hlir/ops/reduction.h"
#include "hlir/ops/slicing.h"
#include "runtime/tensor/encoding.h"

namespace cinter::hlir {
namespace {

/// A scale or a zero point, ready to broadcast against x.
Value spread(const Value& parameter, const Value& x, const Quantization& how) {
  const int64_t axis = how.axis, block = how.block;
  if (element_count(parameter) == 1) return reshape(parameter, {});
  if (block > 0) {
    Shape shape = x.shape();
    shape[normalise_axis(axis, x.rank())] = lang::ceil_div(x.dim(axis), block);
    return narrow(repeat(conform(parameter, shape, "a scale or zero point"), axis, block), axis, 0,
                  x.dim(axis));
  }
  if (parameter.rank() != 1) return broadcast_to(parameter, x.shape());
  Shape shape(x.rank() - normalise_axis(axis, x.rank()), 1);
  shape[0] = x.dim(axis);
  return reshape(parameter, shape);
}

/// Rounds ties to even, adds the zero point and saturates to its dtype.
Value rounded(const Value& scaled, const Value& zero) {
  const DType dtype = zero.dtype();
  if (!is_integer(dtype)) fail<ShapeError>("cannot quantise to {}", dtype);
  const bool is_short = size_of(dtype) <= 2 && scaled.dtype() != DType::f64;
  const Value x = is_short ? widen(scaled) : cast(scaled, DType::f64);
  const Value offset = cast(zero, x.dtype());
  const Value low = identity_of(Combine::max, dtype).real() - offset;
  const Value high = identity_of(Combine::min, dtype).real() - offset;
  const Value raised = select(x > low, x, low);
  const Value within = select(raised < high, raised, high);
  return cast(is_short ? round_to_low_bits(within) + cast(zero, DType::i32)
                       : map(ScalarOp::rint, {within}) + offset,
              dtype);
}

/// Half floats and tiny ones as float32.
Value as_real(const Value& x) { return is_tiny(x.dtype()) ? cast(x, DType::f32) : widen(x); }

}  // namespace

Value quantize(const Value& x, const Quantization& how, bool saturate) {
  const Value scale = is_tiny(how.scale.dtype()) ? as_real(how.scale) : how.scale;
  const Value scaled = cast(x, scale.dtype()) / spread(scale, x, how);
  const DType to = how.zero.dtype();
  if (!is_float(to) || !is_tiny(to)) return rounded(scaled, spread(how.zero, x, how));
  const Value shifted = cast(scaled, DType::f32) + spread(as_real(how.zero), x, how);
  return saturate ? saturating_cast(shifted, to) : cast(shifted, to);
}

Value Dequantize::expand(const Values& operands) const {
  const auto& [q, scale, zero] = std::tie(operands[0], operands[1], operands[2]);
  const Quantization how{.axis = axis, .block = block};
  if (!is_integer(q.dtype()) && !(scale && is_tiny(q.dtype())))
    fail<ShapeError>("expected integers, not {}", q);
  const DType wide = is_float(q.dtype()) ? DType::f32 : integers;
  Value result = cast(q, wide);
  if (zero) result = result - spread(cast(zero, wide), q, how);
  if (!scale) return result;
  return cast(result, as_real(scale).dtype()) * spread(as_real(scale), q, how);
}

Value dequantize(const Value& q, const Quantization& how) {
  require_float(how.scale, "the scale");
  return make_named(Dequantize{how.axis, how.block}, {q, how.scale, how.zero});
}

Value centred(const Value& q, const Quantization& how, const Dim& terms) {
  const DType integers = decide_at_most(terms, kMostTerms) ? DType::i32 : DType::i64;
  return make_named(Dequantize{how.axis, how.block, integers}, {q, {}, how.zero});
}

Quantization fit_to_uint8(const Value& x, const Ints& axes) {
  const Value low = minimum(reduce(Combine::min, x, axes, true), 0);
  const Value high = maximum(reduce(Combine::max, x, axes, true), 0);
  // An infinite range gives NaN, since sums times an infinite scale would have arbitrary signs.
  const Value range = high - low;
  const Value scale = select(equal(range, 0), 1, range / UINT8_MAX + (range - range));
  return {scale, rounded(-low / scale, zeros({}, DType::u8))};
}

Value requantize(const Value& sums, const Quantization& a, const Quantization& b,
                 const Quantization& result) {
  const auto scale = [&](const Quantization& of) { return spread(widen(of.scale), sums, of); };
  const Value factor = scale(a) * scale(b) / scale(result);
  return rounded(cast(sums, factor.dtype()) * factor, spread(result.zero, sums, result));
}

Value round_to_low_bits(const Value& x, int offset) {
  // Next to this, floats are whole numbers.
  constexpr double kLarge = 0x1.8p23;
  return bitcast(x + (kLarge + offset), DType::i32);
}

Value saturating_cast(const Value& x, DType to) {
  const double largest = runtime::decode(runtime::FloatFormat::of(to).largest, to);
  return cast(clamp(x.dtype() == DType::f64 ? x : explicit_cast(x, DType::f32), -largest, largest),
              to);
}

Value unpack_fields(const Value& bytes, int bits, bool in_registers) {
  const int fields = 8 / bits;
  const Value wide = make(Map{.op = ScalarOp::cast, .dtype = DType::i32, .unpacks = in_registers},
                          {repeat(bytes, -1, fields)});
  if (fields == 1) return wide;
  // In a kernel they must stay positions, and otherwise be few enough to fold.
  const Value shifts = iota(in_registers ? wide.shape() : Shape{wide.dim(-1)},
                            [&](const Indices& at) { return at.back() % fields * bits; });
  return map(ScalarOp::shr, {wide, cast(shifts, DType::i32)}) & ((1 << bits) - 1);
}

}  // namespace cinter::hlir
