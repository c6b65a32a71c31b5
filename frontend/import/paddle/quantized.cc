// Paddle's quantisation is symmetric, and ignores the zero point. Its scale is the magnitude that
// `qmax` stands for, and its integers are mostly held in floats.
#include "frontend/import/paddle/node.h"

namespace cinter::paddle {
namespace {

int64_t largest_integer(N n) {
  const int64_t bits = n.integer("bit_length", 8);
  if (bits < 2 || bits > 16) fail<UnsupportedError>("integers of {} bits", bits);
  const int64_t largest = n.integer("qmax", (1 << (bits - 1)) - 1);
  if (largest == 448 || largest == 57344) throw UnsupportedError("8-bit floats");
  if (largest < 1 || largest > INT16_MAX) fail<ShapeError>("qmax is {}", largest);
  return largest;
}

DType integers_of(N n) { return largest_integer(n) <= INT8_MAX ? DType::i8 : DType::i16; }

/// Ready to broadcast against x.
Value scale_of(N n, const Value& x) {
  const Value scale = cast(n.input("Scale"), DType::f32);
  if (element_count(scale) == 1) return reshape(scale, {});
  Shape shape(x.rank(), 1);
  const int axis = normalise_axis(n.integer("quant_axis", 0), x.rank());
  shape[axis] = x.dim(axis);
  return reshape(scale, shape);
}

Value import_quantize(N n) {
  const Value x = n.input("X");
  if (n.flag("only_observer")) return x;
  const int64_t largest = largest_integer(n);
  const Value scale = scale_of(n, x);
  Value scaled =
      cast(x, DType::f32) * (largest * (1 / select(scale <= 1e-30, scale + 1e-6, scale)));
  scaled = n.integer("round_type", 0) == 0
               ? clamp(scaled, -largest - 1, largest)
               : map(ScalarOp::round, {clamp(scaled, -largest, largest)});
  return cast(quantize(scaled, {full({}, 1.0F), zeros({}, integers_of(n))}), x.dtype());
}

/// The integers that `x` holds, if that is certain. Otherwise absent.
Value integers_in(const Value& x, DType dtype) {
  if (is_integer(x.dtype())) return x;
  if (is_map(x, ScalarOp::cast) && is_integer(operand(x, 0).dtype())) return operand(x, 0);
  const auto* weights = as<Constant>(x);
  if (weights == nullptr) return {};
  const Tensor whole = weights->tensor.cast(dtype);
  for (int64_t at = 0; at < whole.size(); ++at) {
    if (whole.at(at).real() != weights->tensor.at(at).real()) return {};
  }
  return constant(whole);
}

Value import_dequantize(N n) {
  const Value x = n.input("X");
  if (n.flag("only_observer")) return x;
  const Value step = scale_of(n, x) / largest_integer(n);
  const Value q = integers_in(x, integers_of(n));
  return cast(q ? dequantize(q, {.scale = step, .axis = 0}) : cast(x, DType::f32) * step,
              n.input("Scale").dtype());
}

}  // namespace

Entries quantized_operators() {
  constexpr std::string_view kInputs = "X Scale ZeroPoint InAccum InState";
  constexpr std::string_view kAttributes =
      "quant_axis bit_length qmin qmax round_type only_observer moving_rate";
  return {
      {"quantize_linear", kInputs, "Y", kAttributes, import_quantize},
      {"dequantize_linear", kInputs, "Y", kAttributes, import_dequantize},
  };
}

}  // namespace cinter::paddle
