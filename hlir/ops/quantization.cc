#include "hlir/ops/quantization.h"

#include "hlir/ops/reduction.h"
#include "hlir/ops/slicing.h"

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
  const Value whole = map(ScalarOp::rint, {widen(scaled)});
  return cast(clamp(whole + cast(zero, whole.dtype()), identity_of(Combine::max, dtype).real(),
                    identity_of(Combine::min, dtype).real()),
              dtype);
}

}  // namespace

Value quantize(const Value& x, const Quantization& how) {
  const Value scaled = cast(x, how.scale.dtype()) / spread(how.scale, x, how);
  return rounded(scaled, spread(how.zero, x, how));
}

Value dequantize(const Value& q, const Quantization& how) {
  const Value scale = spread(widen(how.scale), q, how);
  return cast(centred(q, how), scale.dtype()) * scale;
}

Quantization fit_to_uint8(const Value& x) {
  const Value low = minimum(reduce(Combine::min, x, all_axes(x)), 0);
  const Value high = maximum(reduce(Combine::max, x, all_axes(x)), 0);
  const Value scale = select(equal(high, low), 1, (high - low) / UINT8_MAX);
  return {scale, rounded(-low / scale, zeros({}, DType::u8))};
}

Value centred(const Value& q, const Quantization& how) {
  if (!is_integer(q.dtype())) fail<ShapeError>("expected integers, not {}", q);
  const Value wide = cast(q, DType::i32);
  return how.zero ? wide - spread(cast(how.zero, DType::i32), q, how) : wide;
}

Value requantize(const Value& sums, const Quantization& a, const Quantization& b,
                 const Quantization& result) {
  const auto scale = [&](const Quantization& of) { return spread(widen(of.scale), sums, of); };
  const Value factor = scale(a) * scale(b) / scale(result);
  return rounded(cast(sums, factor.dtype()) * factor, spread(result.zero, sums, result));
}

}  // namespace cinter::hlir
