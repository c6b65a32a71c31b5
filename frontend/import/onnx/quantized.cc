// Quantising, dequantising, and products of what is quantised.
#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

DType dtype_in(const OpNode& n, const std::string& attribute, DType fallback) {
  return n.integer(attribute, 0) == 0 ? fallback : n.dtype(attribute, fallback);
}

/// From the input `scale` and the one after it.
Quantization scale_and_zero(const OpNode& n, size_t scale, int64_t axis) {
  return {n.input(scale), n.optional_input(scale + 1), axis, n.integer("block_size", 0)};
}

Value import_quantize(const OpNode& n) {
  Quantization how = scale_and_zero(n, 1, n.integer("axis", 1));
  how.scale = cast(how.scale, dtype_in(n, "precision", how.scale.dtype()));
  if (!how.zero) how.zero = zeros({}, dtype_in(n, "output_dtype", DType::u8));
  return quantize(n.input(0), how, n.flag("saturate", true));
}

Value import_dequantize(const OpNode& n) {
  const DType scale = n.input(1).dtype();
  return cast(dequantize(n.input(0), scale_and_zero(n, 1, n.integer("axis", 1))),
              dtype_in(n, "output_dtype", is_tiny(scale) ? DType::f32 : scale));
}

Values import_dynamic_quantize(const OpNode& n) {
  const Quantization how = fit_to_uint8(n.input(0), all_axes(n.input(0)));
  return {quantize(n.input(0), how), reshape(how.scale, {}), reshape(how.zero, {})};
}

/// The sums of a product of matrices. The zero points may be absent.
Value integer_matmul(const Value& a, const Value& a_zero, const Value& b, const Value& b_zero) {
  return matmul(centred(a, {.zero = a_zero, .axis = -2}, a.dim(-1)),
                centred(b, {.zero = b_zero, .axis = -1}, a.dim(-1)));
}

Value integer_conv(const OpNode& n, const Value& x, const Value& x_zero, size_t weight,
                   size_t weight_zero, const Value& bias) {
  const Value& w = n.input(weight);
  const Conv how = conv_of(n, w);
  const Dim terms = lang::product(std::span(w.shape()).subspan(1));
  const Value wide = centred(x, {.zero = x_zero}, terms);
  return conv(wide, centred(w, {.zero = n.optional_input(weight_zero), .axis = 0}, terms),
              bias ? cast(bias, wide.dtype()) : bias, how);
}

Value as_int32(const Value& sums) {
  if (sums.dtype() == DType::i32) return sums;
  return cast(checked(sums, INT32_MIN, INT32_MAX, "the sum {} does not fit int32"), DType::i32);
}

Value import_matmul_integer(const OpNode& n) {
  return as_int32(integer_matmul(n.input(0), n.optional_input(2), n.input(1), n.optional_input(3)));
}

Value import_conv_integer(const OpNode& n) {
  return as_int32(integer_conv(n, n.input(0), n.optional_input(2), 1, 3, {}));
}

Value import_qlinear_matmul(const OpNode& n) {
  return requantize(integer_matmul(n.input(0), n.input(2), n.input(3), n.input(5)),
                    scale_and_zero(n, 1, -2), scale_and_zero(n, 4, -1), scale_and_zero(n, 6, -2));
}

Value import_qlinear_conv(const OpNode& n) {
  const bool is_last = n.flag("channels_last");
  const Value x = is_last ? move_axis(n.input(0), -1, 1) : n.input(0);
  const Value y =
      requantize(integer_conv(n, x, n.input(2), 3, 5, n.optional_input(8)), scale_and_zero(n, 1, 1),
                 scale_and_zero(n, 4, 1), scale_and_zero(n, 6, 1));
  return is_last ? move_axis(y, 1, -1) : y;
}

/// `a` may have a scale for each row, and `b` one for each column.
Value matmul_to_float(const Value& a, const Quantization& how, const Value& b,
                      const Quantization& columns, const Value& bias) {
  const Value sums = cast(integer_matmul(a, how.zero, b, columns.zero), DType::f32);
  const bool has_rows = how.scale.rank() == 1 && element_count(how.scale) != 1;
  const Value y =
      sums * (widen(has_rows ? unsqueeze(how.scale, {1}) : how.scale) * widen(columns.scale));
  return cast(reshape(bias ? y + widen(bias) : y, sums.shape()), columns.scale.dtype());
}

Value import_dynamic_matmul(const OpNode& n) {
  const Values a = import_dynamic_quantize(n);
  return matmul_to_float(a[0], {a[1], a[2]}, n.input(1), scale_and_zero(n, 2, -1),
                         n.optional_input(4));
}

Value import_matmul_to_float(const OpNode& n) {
  return matmul_to_float(n.input(0), {n.input(2), n.optional_input(4)}, n.input(1),
                         {n.input(3), n.optional_input(5)}, n.optional_input(6));
}

Value import_qgemm(const OpNode& n) {
  const auto matrix = [&](size_t input, const char* name) {
    require_rank(n.input(input), 2, name);
    return n.flag(fmt::format("trans{}", name)) ? transpose(n.input(input), {1, 0})
                                                : n.input(input);
  };
  Value sums = integer_matmul(matrix(0, "A"), n.input(2), matrix(3, "B"), n.input(5));
  if (n.optional_input(6)) sums = sums + broadcast_to(cast(n.input(6), sums.dtype()), sums.shape());
  const Value scale = reshape(n.input(1), {}) * n.real("alpha", 1);
  if (!n.optional_input(7))
    return cast(sums, DType::f32) * broadcast_to(scale * n.input(4), sums.shape());
  return requantize(sums, {scale}, {.scale = n.input(4), .axis = -1}, {n.input(7), n.input(8)});
}

/// B is [columns, blocks, bytes of a block]. Each block has a scale, and a zero point that is
/// packed as the weights are, or is a float, or else lies in the middle of the range.
Value import_matmul_nbits(const OpNode& n) {
  const int64_t bits = n.integer("bits", 4), block = n.integer("block_size");
  const int64_t terms = n.integer("K"), columns = n.integer("N");
  if (bits != 2 && bits != 4 && bits != 8) fail<UnsupportedError>("weights of {} bits", bits);
  if (n.flag("weight_prepacked")) throw UnsupportedError("weights that were packed for a GPU");
  if (terms < 1 || columns < 1 || block < 4 || block % 4 != 0 || block > INT32_MAX ||
      terms > INT32_MAX)
    fail<ShapeError>("K = {}, N = {} and block_size = {} describe no weights", terms, columns,
                     block);
  if (n.input(1).dtype() != DType::u8) fail<ShapeError>("B must hold bytes, but is {}", n.input(1));
  const Value& x = n.input(0);
  if (!decide_equal(x.dim(-1), terms)) fail<ShapeError>("K is {}, but A is {}", terms, x);
  const int64_t blocks = ceil_div(terms, block);
  Margins margins(x.rank());
  margins.back().after = blocks * block - terms;
  const auto by_term = [&](const Value& by_block) {
    const Value table = reshape(by_block, {columns, blocks});
    if (!n.optional_input(4)) return repeat(table, 1, block);
    const Value groups = narrow(checked_positions(n.input(4), blocks, false), 0, 0, terms);
    return take(table, pad(groups, {margins.back()}), 1);
  };
  const auto fields = [&](const Value& bytes, int64_t count, bool in_registers) {
    const Value rows = reshape(bytes, {columns, ceil_div(count * bits, 8)});
    return narrow(unpack_fields(rows, static_cast<int>(bits), in_registers), 1, 0, count);
  };
  Value weights = fields(n.input(1), blocks * block, true);
  const Value zero = n.optional_input(3);
  if (!zero) {
    weights = weights - (1 << (bits - 1));
  } else if (zero.dtype() == DType::u8) {
    weights =
        weights - by_term(unpack_fields(cast(fields(zero, blocks, false), DType::u8), 8, true));
  } else {
    weights = cast(weights, DType::f32) - by_term(widen(zero));
  }
  weights = cast(weights, DType::f32) * by_term(widen(n.input(2)));
  const Value y = matmul(pad(widen(x), margins), weights, false, true);
  return cast(n.optional_input(5) ? y + broadcast_to(widen(n.input(5)), y.shape()) : y, x.dtype());
}

/// The exponent of a float32, after its fraction has rounded it as `round_mode` says.
Value to_exponent(const OpNode& n, const Value& x) {
  const int carry =
      n.choice<int>("round_mode", {{"up", (1 << 23) - 1}, {"nearest", 1 << 22}, {"down", 0}});
  const Value real = explicit_cast(x, DType::f32);
  const Value exponent = map(ScalarOp::shr, {bitcast(abs(real), DType::u32) + carry, 23});
  const Value within = minimum(exponent, n.flag("saturate", true) ? 0xfe : 0xff);
  return bitcast(cast(select(equal(real, real), within, 0xff), DType::u8), DType::f8e8m0);
}

}  // namespace

Value cast_as_told(const OpNode& n, const Value& x, DType to) {
  if (x.dtype() == to || !is_tiny(to) || !is_float(to)) return explicit_cast(x, to);
  if (to == DType::f8e8m0) return to_exponent(n, x);
  return n.flag("saturate", true) ? saturating_cast(x, to) : explicit_cast(x, to);
}

Entries quantized_operators() {
  constexpr std::string_view kConv = "auto_pad dilations group kernel_shape pads strides";
  return {
      {"QuantizeLinear", "axis block_size output_dtype precision saturate", import_quantize},
      {"DequantizeLinear", "axis block_size output_dtype", import_dequantize},
      {"DynamicQuantizeLinear", "", import_dynamic_quantize},
      {"MatMulInteger", "", import_matmul_integer},
      {"ConvInteger", kConv, import_conv_integer},
      {"QLinearMatMul", "", import_qlinear_matmul},
      {"QLinearConv", kConv, import_qlinear_conv},
      {"com.microsoft.QuantizeLinear", "axis", import_quantize},
      {"com.microsoft.DequantizeLinear", "axis", import_dequantize},
      {"com.microsoft.DynamicQuantizeMatMul", "", import_dynamic_matmul},
      {"com.microsoft.MatMulIntegerToFloat", "", import_matmul_to_float},
      // `accuracy_level` allows a coarser product, and asks for none.
      {"com.microsoft.MatMulNBits", "K N accuracy_level bits block_size weight_prepacked",
       import_matmul_nbits},
      {"com.microsoft.QGemm", "alpha transA transB", import_qgemm},
      {"com.microsoft.QLinearConv",
       "auto_pad channels_last dilations group kernel_shape pads strides", import_qlinear_conv},
  };
}

}  // namespace cinter::onnx
