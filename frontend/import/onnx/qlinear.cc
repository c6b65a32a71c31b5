// ONNX Runtime's QLinear operators. Each is a float operator between dequantising and quantising,
// which fusion makes one kernel.
#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

/// The input `first`, by the scale and the zero point that follow it.
Value real_input(const OpNode& n, size_t first) {
  return dequantize(n.input(first), {n.input(first + 1), n.optional_input(first + 2)});
}

/// By the input `scale` and the zero point that follows it. Without one, y gets the dtype of
/// `like`.
Value result(const OpNode& n, const Value& y, size_t scale, size_t like = 0) {
  const Value zero = n.optional_input(scale + 1);
  return quantize(y, {n.input(scale), zero ? zero : zeros({}, n.input(like).dtype())});
}

/// ONNX's own operator of that name, with this node's attributes.
Value float_op(const OpNode& n, std::string_view op, Values inputs) {
  OpNode inner = n;
  inner.inputs = std::move(inputs);
  inner.opset = n.integer("opset", kOldestOpset);
  return Values(operators().at(op).import(inner)).at(0);
}

auto unary(std::string_view op) {
  return [op](const OpNode& n) {
    const bool is_last = n.flag("channels_last");
    const Value y =
        float_op(n, op, {is_last ? move_axis(real_input(n, 0), -1, 1) : real_input(n, 0)});
    return result(n, is_last ? move_axis(y, 1, -1) : y, 3);
  };
}

auto binary(std::string_view op) {
  return [op](const OpNode& n) {
    return result(n, float_op(n, op, {real_input(n, 0), real_input(n, 3)}), 6);
  };
}

Value import_concat(const OpNode& n) {
  Values parts;
  for (size_t first = 2; first < n.inputs.size(); first += 3)
    parts.push_back(result(n, real_input(n, first), 0, first));
  return float_op(n, "Concat", parts);
}

Value import_where(const OpNode& n) {
  return result(n, select(n.input(0), real_input(n, 1), real_input(n, 4)), 7, 1);
}

}  // namespace

Entries qlinear_operators() {
  return {
      {"com.microsoft.QLinearAdd", "", binary("Add")},
      {"com.microsoft.QLinearMul", "", binary("Mul")},
      {"com.microsoft.QLinearAveragePool",
       "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides",
       unary("AveragePool")},
      {"com.microsoft.QLinearGlobalAveragePool", "channels_last", unary("GlobalAveragePool")},
      {"com.microsoft.QLinearLeakyRelu", "alpha", unary("LeakyRelu")},
      {"com.microsoft.QLinearReduceMean", "axes keepdims", unary("ReduceMean")},
      {"com.microsoft.QLinearSigmoid", "", unary("Sigmoid")},
      {"com.microsoft.QLinearSoftmax", "axis opset", unary("Softmax")},
      {"com.microsoft.QLinearConcat", "axis", import_concat},
      {"com.microsoft.QLinearWhere", "", import_where},
  };
}

}  // namespace cinter::onnx
