// 8- and 16-bit integer quantisation. The products run in int32, for the right answers and not for
// speed.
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
  return quantize(n.input(0), how);
}

Value import_dequantize(const OpNode& n) {
  return cast(dequantize(n.input(0), scale_and_zero(n, 1, n.integer("axis", 1))),
              dtype_in(n, "output_dtype", n.input(1).dtype()));
}

Values import_dynamic_quantize(const OpNode& n) {
  const Quantization how = fit_to_uint8(n.input(0));
  return {quantize(n.input(0), how), how.scale, how.zero};
}

Value centred_input(const OpNode& n, size_t input, size_t zero, int64_t axis) {
  return centred(n.input(input), {.zero = n.optional_input(zero), .axis = axis});
}

Value import_qlinear_matmul(const OpNode& n) {
  return requantize(matmul(centred_input(n, 0, 2, -2), centred_input(n, 3, 5, -1)),
                    scale_and_zero(n, 1, -2), scale_and_zero(n, 4, -1), scale_and_zero(n, 6, -2));
}

Value import_qlinear_conv(const OpNode& n) {
  const Value sums = conv(centred_input(n, 0, 2, 1), centred_input(n, 3, 5, 0), n.optional_input(8),
                          conv_of(n, n.input(3)));
  return requantize(sums, scale_and_zero(n, 1, 1), scale_and_zero(n, 4, 1),
                    scale_and_zero(n, 6, 1));
}

}  // namespace

Entries quantized_operators() {
  constexpr std::string_view kConv = "auto_pad dilations group kernel_shape pads strides";
  return {
      // `saturate` acts only on 8-bit floats, which are refused.
      {"QuantizeLinear", "axis block_size output_dtype precision saturate", import_quantize},
      {"DequantizeLinear", "axis block_size output_dtype", import_dequantize},
      {"DynamicQuantizeLinear", "", import_dynamic_quantize},
      {"MatMulInteger", "",
       [](const OpNode& n) {
         return matmul(centred_input(n, 0, 2, -2), centred_input(n, 1, 3, -1));
       }},
      {"ConvInteger", kConv,
       [](const OpNode& n) {
         return conv(centred_input(n, 0, 2, 1), centred_input(n, 1, 3, 0), {},
                     conv_of(n, n.input(1)));
       }},
      {"QLinearMatMul", "", import_qlinear_matmul},
      {"QLinearConv", kConv, import_qlinear_conv},
  };
}

}  // namespace cinter::onnx
