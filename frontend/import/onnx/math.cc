// Element-wise operators and matrix products.
#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

using Import = decltype(Entry::import);

Import unary(Value (*function)(const Value&)) {
  return [function](const OpNode& n) { return function(n.input(0)); };
}
Import unary(ScalarOp op) {
  return [op](const OpNode& n) { return map(op, {n.input(0)}); };
}
Import binary(Value (*function)(const Operand&, const Operand&)) {
  return [function](const OpNode& n) { return function(n.input(0), n.input(1)); };
}
Import activation(Activation function) {
  return [function](const OpNode& n) { return activate(n.input(0), function); };
}

/// A formula for floats, which rounds once.
Import formula(Value (*function)(const Value&, const OpNode&)) {
  return [function](const OpNode& n) {
    require_float(n.input(0), "it");
    return in_full_precision(n.input(0), [&](const Value& x) { return function(x, n); });
  };
}

Value fold(ScalarOp op, const OpNode& n) {
  Value total = n.input(0);
  for (size_t k = 1; k < n.inputs.size(); ++k) total = map(op, {total, n.input(k)});
  return total;
}
Import variadic(ScalarOp op) { return std::bind_front(fold, op); }

Value import_clip(const OpNode& n) {
  const Value& x = n.input(0);
  const auto bound = [&](const std::string& name, size_t input) {
    if (n.is_input(name, input, 11)) return n.optional_input(input);
    return n.has(name) ? full({}, Scalar(n.real(name)).cast(x.dtype())) : Value();
  };
  const Value low = bound("min", 1);
  const Value high = bound("max", 2);
  if (is_float(x.dtype()) && uniform_value(low) && uniform_value(high))
    return activate(x, Activation::clip(uniform_value(low)->real(), uniform_value(high)->real()));
  const Value raised = low ? maximum(x, reshape(low, {})) : x;
  return high ? minimum(raised, reshape(high, {})) : raised;
}

Value import_is_inf(const OpNode& n) {
  const Value& x = n.input(0);
  return is_infinite(x) &
         select(x > 0, n.flag("detect_positive", true), n.flag("detect_negative", true));
}

Value import_mod(const OpNode& n) {
  return n.flag("fmod") ? truncated_remainder(n.input(0), n.input(1))
                        : floor_remainder(n.input(0), n.input(1));
}

Value import_bit_shift(const OpNode& n) {
  if (!n.has("direction")) throw ShapeError("it has no direction");
  return map(n.choice<ScalarOp>("direction", {{"LEFT", ScalarOp::shl}, {"RIGHT", ScalarOp::shr}}),
             {n.input(0), n.input(1)});
}

Value import_bit_cast(const OpNode& n) {
  const Value& x = n.input(0);
  const DType to = formats::onnx_dtype(n.integer("to"));
  if (size_of(to) != size_of(x.dtype())) fail<ShapeError>("cannot view {} as {}", x, to);
  if (to == DType::boolean) return cast(x, to);
  return x.dtype() == DType::boolean ? cast(x, to) : bitcast(x, to);
}

Value import_gelu(const OpNode& n) {
  return activate(n.input(0), Activation::gelu(n.choice<bool>("approximate",
                                                              {{"none", false}, {"tanh", true}})));
}

Value import_prelu(const OpNode& n) {
  const Value& x = n.input(0);
  return select(x < 0, x * broadcast_to(n.input(1), x.shape()), x);
}

Value import_shrink(const OpNode& n) {
  const Value& given = n.input(0);
  const Value x = is_float(given.dtype()) ? given : cast(given, DType::f64);
  const double bias = n.real("bias", 0);
  const double limit = n.real("lambd", 0.5);
  return cast(select(x < -limit, x + bias, select(x <= limit, 0, x - bias)), given.dtype());
}

Value import_elu(const Value& x, const OpNode& n) { return elu(x, n.real("alpha", 1)); }
Value import_celu(const Value& x, const OpNode& n) { return celu(x, n.real("alpha", 1)); }
Value import_softsign(const Value& x, const OpNode&) { return softsign(x); }

Value selu(const Value& x, const OpNode& n) {
  return n.real("gamma", 1.0507009873554805) * elu(x, n.real("alpha", 1.6732632423543772));
}

Value thresholded_relu(const Value& x, const OpNode& n) {
  return select(x <= n.real("alpha", 1), 0, x);
}

Value scaled(const Value& x, double factor) {
  if (factor == 1) return x;
  return is_float(x.dtype()) ? x * factor : cast(cast(x, DType::f64) * factor, x.dtype());
}

Value import_gemm(const OpNode& n) {
  require_rank(n.input(0), 2, "A");
  require_rank(n.input(1), 2, "B");
  const Value product = scaled(matmul(n.input(0), n.input(1), n.flag("transA"), n.flag("transB")),
                               n.real("alpha", 1));
  // As in BLAS, a beta of 0 does not read C, which may hold NaN.
  if (!n.optional_input(2) || n.real("beta", 1) == 0) return product;
  return product + broadcast_to(scaled(n.input(2), n.real("beta", 1)), product.shape());
}

}  // namespace

Entries math_operators() {
  return {
      {"Add", "", binary(hlir::operator+)},
      {"Sub", "", binary(hlir::operator-)},
      {"Mul", "", binary(hlir::operator*)},
      {"Div", "", binary(hlir::operator/)},
      {"Mod", "fmod", import_mod},
      {"Pow", "", [](const OpNode& n) { return hlir::pow(n.input(0), n.input(1)); }},
      {"Sum", "", variadic(ScalarOp::add)},
      {"Max", "", variadic(ScalarOp::max)},
      {"Min", "", variadic(ScalarOp::min)},
      {"Mean", "", [](const OpNode& n) { return fold(ScalarOp::add, n) / n.inputs.size(); }},

      {"MatMul", "", [](const OpNode& n) { return matmul(n.input(0), n.input(1)); }},
      {"Gemm", "alpha beta transA transB", import_gemm},
      {"Det", "", unary(determinant)},
      {"Einsum", "equation", [](const OpNode& n) { return einsum(n.text("equation"), n.inputs); }},

      {"Equal", "", binary(hlir::equal)},
      {"Less", "", binary(hlir::operator<)},
      {"LessOrEqual", "", binary(hlir::operator<=)},
      {"Greater", "", binary(hlir::operator>)},
      {"GreaterOrEqual", "", binary(hlir::operator>=)},
      {"IsNaN", "", unary(is_nan)},
      {"IsInf", "detect_negative detect_positive", import_is_inf},
      {"Where", "", [](const OpNode& n) { return select(n.input(0), n.input(1), n.input(2)); }},

      {"And", "", binary(hlir::operator&)},
      {"Or", "", binary(hlir::operator|)},
      {"Xor", "", binary(hlir::operator^)},
      {"Not", "", unary(ScalarOp::bit_not)},
      {"BitwiseAnd", "", binary(hlir::operator&)},
      {"BitwiseOr", "", binary(hlir::operator|)},
      {"BitwiseXor", "", binary(hlir::operator^)},
      {"BitwiseNot", "", unary(ScalarOp::bit_not)},
      {"BitShift", "direction", import_bit_shift},

      {"Cast", "round_mode saturate to",
       [](const OpNode& n) {
         return cast_as_told(n, n.input(0), formats::onnx_dtype(n.integer("to")));
       }},
      {"CastLike", "round_mode saturate",
       [](const OpNode& n) { return cast_as_told(n, n.input(0), n.input(1).dtype()); }},
      {"BitCast", "to", import_bit_cast},

      {"Abs", "", activation(Activation::abs())},
      {"Neg", "", unary(ScalarOp::neg)},
      {"Sign", "", unary(sign)},
      {"Floor", "", unary(ScalarOp::floor)},
      {"Ceil", "", unary(ScalarOp::ceil)},
      {"Round", "", unary(ScalarOp::rint)},
      {"Reciprocal", "", [](const OpNode& n) { return 1 / n.input(0); }},
      {"Sqrt", "", activation(Activation::sqrt())},
      {"Exp", "", unary(ScalarOp::exp)},
      {"Log", "", unary(ScalarOp::log)},
      {"Erf", "", unary(ScalarOp::erf)},
      {"Sin", "", unary(ScalarOp::sin)},
      {"Cos", "", unary(ScalarOp::cos)},
      {"Tan", "", unary(ScalarOp::tan)},
      {"Asin", "", unary(ScalarOp::asin)},
      {"Acos", "", unary(ScalarOp::acos)},
      {"Atan", "", unary(ScalarOp::atan)},
      {"Sinh", "", unary(ScalarOp::sinh)},
      {"Cosh", "", unary(ScalarOp::cosh)},
      {"Asinh", "", unary(ScalarOp::asinh)},
      {"Acosh", "", unary(ScalarOp::acosh)},
      {"Atanh", "", unary(ScalarOp::atanh)},

      {"Relu", "", activation(Activation::relu())},
      {"Sigmoid", "", activation(Activation::sigmoid())},
      {"Tanh", "", activation(Activation::tanh())},
      {"Mish", "", activation(Activation::mish())},
      {"Softplus", "", activation(Activation::softplus())},
      {"HardSwish", "", activation(Activation::hard_swish())},
      {"HardSigmoid", "alpha beta",
       [](const OpNode& n) {
         return activate(n.input(0),
                         Activation::hard_sigmoid(n.real("alpha", 0.2), n.real("beta", 0.5)));
       }},
      {"LeakyRelu", "alpha",
       [](const OpNode& n) {
         return activate(n.input(0), Activation::leaky_relu(n.real("alpha", 0.01)));
       }},
      {"Swish", "alpha",
       [](const OpNode& n) { return activate(n.input(0), Activation::swish(n.real("alpha", 1))); }},
      {"Gelu", "approximate", import_gelu},
      {"Clip", "max min", import_clip},
      {"PRelu", "", import_prelu},
      {"Shrink", "bias lambd", import_shrink},
      {"Elu", "alpha", formula(import_elu)},
      {"Celu", "alpha", formula(import_celu)},
      {"Selu", "alpha gamma", formula(selu)},
      {"Softsign", "", formula(import_softsign)},
      {"ThresholdedRelu", "alpha", formula(thresholded_relu)},
  };
}

}  // namespace cinter::onnx
