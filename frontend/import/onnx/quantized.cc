// 8- and 16-bit integer quantisation. The products run in int32, for the right answers and not for
// speed.
#include "frontend/import/onnx/window.h"
#include "hlir/ops/linear.h"
#include "hlir/ops/reduction.h"
#include "hlir/ops/shape.h"
#include "hlir/tracing/trace.h"

namespace cinter::onnx {

using namespace hlir;

namespace {

/// A scale or a zero point, ready to broadcast against x. It is one number, or one for each
/// position or block of positions along `axis`.
Value spread(const Value& parameter, const Value& x, int64_t axis, int64_t block = 0) {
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

/// x minus its zero point, which may be absent, in int32.
Value centred(const Value& x, const Value& zero, int64_t axis, int64_t block = 0) {
  if (!is_integer(x.dtype())) fail<ShapeError>("expected integers, not {}", x);
  const Value wide = cast(x, DType::i32);
  return zero ? wide - spread(cast(zero, DType::i32), x, axis, block) : wide;
}

/// Rounds ties to even, adds the zero point and saturates to its dtype.
Value quantised(const Value& scaled, const Value& zero) {
  const DType dtype = zero.dtype();
  if (!is_integer(dtype)) fail<ShapeError>("cannot quantise to {}", dtype);
  const Value whole = map(ScalarOp::rint, {widen(scaled)});
  return cast(clamp(whole + cast(zero, whole.dtype()), identity_of(Combine::max, dtype).real(),
                    identity_of(Combine::min, dtype).real()),
              dtype);
}

Value import_quantize(const OpNode& n) {
  const Value& x = n.input(0);
  const auto along = [&](const Value& parameter) {
    return spread(parameter, x, n.integer("axis", 1), n.integer("block_size", 0));
  };
  const auto dtype_in = [&](const std::string& attribute, DType fallback) {
    return n.integer(attribute, 0) == 0 ? fallback : n.dtype(attribute, fallback);
  };
  const DType precision = dtype_in("precision", n.input(1).dtype());
  return quantised(
      cast(x, precision) / along(cast(n.input(1), precision)),
      n.optional_input(2) ? along(n.input(2)) : zeros({}, dtype_in("output_dtype", DType::u8)));
}

Value import_dequantize(const OpNode& n) {
  const int64_t axis = n.integer("axis", 1);
  const int64_t block = n.integer("block_size", 0);
  const Value scale = spread(widen(n.input(1)), n.input(0), axis, block);
  const Value y =
      cast(centred(n.input(0), n.optional_input(2), axis, block), scale.dtype()) * scale;
  return cast(y, n.integer("output_dtype", 0) == 0
                     ? n.input(1).dtype()
                     : formats::onnx_dtype(n.integer("output_dtype")));
}

Values import_dynamic_quantize(const OpNode& n) {
  const Value& x = n.input(0);
  const Value low = minimum(reduce(Combine::min, x, all_axes(x)), 0);
  const Value high = maximum(reduce(Combine::max, x, all_axes(x)), 0);
  const Value scale = select(equal(high, low), 1, (high - low) / UINT8_MAX);
  const Value zero = quantised(-low / scale, zeros({}, DType::u8));
  return {quantised(x / scale, zero), scale, zero};
}

Value integer_matmul(const Value& a, const Value& a_zero, const Value& b, const Value& b_zero) {
  return matmul(centred(a, a_zero, -2), centred(b, b_zero, -1));
}

Value import_matmul_integer(const OpNode& n) {
  return integer_matmul(n.input(0), n.optional_input(2), n.input(1), n.optional_input(3));
}

Value import_conv_integer(const OpNode& n) {
  return conv(centred(n.input(0), n.optional_input(2), 1),
              centred(n.input(1), n.optional_input(3), 0), {}, conv_of(n, n.input(1)));
}

/// Both QLinear ops have their scales as inputs 1, 4 and 6, and the result's zero point as 7.
Value requantised(const Value& sums, const OpNode& n, int64_t left_axis, int64_t right_axis) {
  const auto scale = [&](size_t input, int64_t axis) {
    return spread(widen(n.input(input)), sums, axis);
  };
  const Value factor = scale(1, left_axis) * scale(4, right_axis) / scale(6, left_axis);
  return quantised(cast(sums, factor.dtype()) * factor, spread(n.input(7), sums, left_axis));
}

Value import_qlinear_matmul(const OpNode& n) {
  return requantised(integer_matmul(n.input(0), n.input(2), n.input(3), n.input(5)), n, -2, -1);
}

Value import_qlinear_conv(const OpNode& n) {
  const Value sums = conv(centred(n.input(0), n.input(2), 1), centred(n.input(3), n.input(5), 0),
                          n.optional_input(8), conv_of(n, n.input(3)));
  return requantised(sums, n, 1, 1);
}

}  // namespace

Entries quantized_operators() {
  constexpr std::string_view kConv = "auto_pad dilations group kernel_shape pads strides";
  return {
      // `saturate` acts only on 8-bit floats, which are refused.
      {"QuantizeLinear", "axis block_size output_dtype precision saturate", import_quantize},
      {"DequantizeLinear", "axis block_size output_dtype", import_dequantize},
      {"DynamicQuantizeLinear", "", import_dynamic_quantize},
      {"MatMulInteger", "", import_matmul_integer},
      {"ConvInteger", kConv, import_conv_integer},
      {"QLinearMatMul", "", import_qlinear_matmul},
      {"QLinearConv", kConv, import_qlinear_conv},
  };
}

}  // namespace cinter::onnx
