// Arithmetic, comparisons, reductions and ordering.
#include <cmath>

#include "frontend/import/paddle/node.h"

namespace cinter::paddle {
namespace {

Entry binary(std::string_view op, const std::function<Value(X, X)>& function) {
  return {op, "X Y", "Out", "axis", [function](N n) {
            const auto [x, y] = align_at_axis(n.input("X"), n.input("Y"), n.integer("axis", -1));
            return function(x, y);
          }};
}

Entry binary(std::string_view op, ScalarOp scalar_op) {
  return binary(op, [scalar_op](X x, X y) { return map(scalar_op, {x, y}); });
}

Value truth(X x) { return cast(x, DType::boolean); }

Entry logical(std::string_view op, ScalarOp scalar_op) {
  return binary(op, [scalar_op](X x, X y) { return map(scalar_op, {truth(x), truth(y)}); });
}

/// A function of floats. Integers become float32.
Entry real_function(std::string_view op, ScalarOp scalar_op) {
  return unary(op, "", [scalar_op](X x, N) {
    return map(scalar_op, {is_float(x.dtype()) ? x : cast(x, DType::f32)});
  });
}

Entry rounding(std::string_view op, ScalarOp scalar_op) {
  return unary(op, "decimals", [scalar_op](X x, N n) {
    if (n.integer("decimals", 0) != 0) throw UnsupportedError("rounding to decimals");
    return is_float(x.dtype()) ? map(scalar_op, {x}) : x;
  });
}

Value import_scale(N n) {
  const Value x = n.input("X");
  const Operand factor = n.number("scale", 1, x.dtype());
  const Operand bias = n.number("bias", 0, x.dtype());
  const bool bias_after = n.flag("bias_after_scale", true);
  if (factor.number && bias.number)
    return scale(x, factor.number->real(), bias.number->real(), bias_after);
  return bias_after ? x * factor + bias : (x + bias) * factor;
}

Value import_sum(N n) {
  Value total;
  for (const Value& x : n.inputs("X")) total = total ? total + x : x;
  return total ? total : n.input("X");
}

/// No axes mean all of them.
Ints reduced_axes(X x, N n, const std::string& name) {
  const Ints axes = n.has(name) ? n.integers(name) : Ints{0};
  return axes.empty() || x.rank() == 0 || n.flag("reduce_all") ? all_axes(x) : axes;
}

Entry reduction(std::string_view op, const std::function<Value(X, const Ints&, bool)>& function) {
  return {op, "X AxisTensor:dim AxisTensorList:dim", "Out",
          "dim keep_dim reduce_all in_dtype out_dtype", [op, function](N n) {
            const Value x = n.input("X");
            const bool counts =
                op == "reduce_sum" && (x.dtype() == DType::boolean || x.dtype() == DType::i32);
            return function(cast(x, n.dtype("out_dtype", counts ? DType::i64 : x.dtype())),
                            reduced_axes(x, n, "dim"), n.flag("keep_dim"));
          }};
}

Entry reduction(std::string_view op, Combine combine, bool of_truth = false) {
  return reduction(op, [=](X x, const Ints& axes, bool keep_dims) {
    return reduce(combine, of_truth ? truth(x) : x, axes, keep_dims);
  });
}

Value import_log_sum_exp(X x, N n) {
  const Ints axes = reduced_axes(x, n, "axis");
  return squeeze(log_sum_exp(x, axes), n.flag("keepdim") ? Ints{} : axes);
}

/// `epsilon` serves only the gradient.
Value p_norm(X x, N n) {
  require_float(x, "a norm");
  const Ints axes = n.flag("asvector") ? all_axes(x) : Ints{n.integer("axis", -1)};
  const double p = n.real("porder", 2);
  const auto over_axes = [&](Combine how, X y) { return reduce(how, y, axes, n.flag("keepdim")); };
  return in_full_precision(x, [&](X y) {
    if (std::isinf(p)) return over_axes(p > 0 ? Combine::max : Combine::min, abs(y));
    if (p == 0) return over_axes(Combine::sum, cast(truth(y), y.dtype()));
    return pow(over_axes(Combine::sum, pow(abs(y), p)), 1 / p);
  });
}

Entry position_of(std::string_view op, Combine extreme) {
  return unary(op, "axis keepdims flatten dtype", [extreme](X x, N n) {
    const bool keeps = n.flag("keepdims");
    const Value position =
        n.flag("flatten") || x.rank() == 0
            ? reshape(arg_extreme(extreme, flattened(x), 0), Shape(keeps ? x.rank() : 0, 1))
            : arg_extreme(extreme, x, n.integer("axis", 0), keeps);
    return cast(position, n.dtype("dtype", DType::i64));
  });
}

Value cumsum(X x, N n) {
  return running_total(
      Combine::sum, n.flag("flatten") || x.rank() == 0 ? flattened(x) : x, n.integer("axis", -1),
      n.flag("reverse") ? Direction::reverse : Direction::forward, n.flag("exclusive"));
}

Values import_argsort(N n) {
  const int64_t axis = n.integer("axis", -1);
  const Value positions = argsort(n.input("X"), axis, n.flag("descending"));
  return {take_along(n.input("X"), positions, axis), positions};
}

/// They are always sorted, which `sorted` = false also allows.
Values import_top_k(N n) {
  const TopK best =
      top_k(n.input("X"), n.size("k", 1), n.integer("axis", -1), n.flag("largest", true));
  return {best.values, best.positions};
}

}  // namespace

Entries math_operators() {
  return {
      binary("elementwise_add", ScalarOp::add),
      binary("elementwise_sub", ScalarOp::sub),
      binary("elementwise_mul", ScalarOp::mul),
      binary("elementwise_max", ScalarOp::max),
      binary("elementwise_min", ScalarOp::min),
      binary("elementwise_div", [](X x, X y) { return x / y; }),
      binary("elementwise_pow", [](X x, X y) { return pow(x, y); }),
      binary("elementwise_mod", floor_remainder),
      binary("elementwise_floordiv", floor_divide),
      binary("equal", ScalarOp::eq),
      binary("not_equal", ScalarOp::ne),
      binary("less_than", ScalarOp::lt),
      binary("less_equal", ScalarOp::le),
      binary("greater_than", [](X x, X y) { return x > y; }),
      binary("greater_equal", [](X x, X y) { return x >= y; }),
      binary("bitwise_and", ScalarOp::bit_and),
      binary("bitwise_or", ScalarOp::bit_or),
      binary("bitwise_xor", ScalarOp::bit_xor),
      logical("logical_and", ScalarOp::bit_and),
      logical("logical_or", ScalarOp::bit_or),
      logical("logical_xor", ScalarOp::bit_xor),
      unary("bitwise_not", "", [](X x, N) { return ~x; }),
      unary("logical_not", "", [](X x, N) { return ~truth(x); }),
      real_function("exp", ScalarOp::exp),
      real_function("expm1", ScalarOp::expm1),
      real_function("log", ScalarOp::log),
      real_function("log1p", ScalarOp::log1p),
      real_function("log2", ScalarOp::log2),
      real_function("log10", ScalarOp::log10),
      real_function("erf", ScalarOp::erf),
      real_function("sin", ScalarOp::sin),
      real_function("cos", ScalarOp::cos),
      real_function("tan", ScalarOp::tan),
      real_function("atan", ScalarOp::atan),
      rounding("floor", ScalarOp::floor),
      rounding("ceil", ScalarOp::ceil),
      rounding("round", ScalarOp::rint),
      unary("rsqrt", "", [](X x, N) { return 1 / sqrt(x); }),
      unary("reciprocal", "", [](X x, N) { return 1 / x; }),
      unary("square", "", [](X x, N) { return x * x; }),
      unary("sign", "", [](X x, N) { return sign(x); }),
      unary("isnan_v2", "", [](X x, N) { return is_nan(x); }),
      unary("isinf_v2", "", [](X x, N) { return is_infinite(x); }),
      unary("isfinite_v2", "", [](X x, N) { return is_finite(x); }),
      unary(
          "cast", "in_dtype out_dtype",
          [](X x, N n) { return explicit_cast(x, formats::paddle_dtype(n.integer("out_dtype"))); }),
      {"pow", "X FactorTensor:factor", "Out", "factor",
       [](N n) { return pow(n.input("X"), n.number("factor", 1, n.input("X").dtype())); }},
      {"scale", "X ScaleTensor:scale BiasTensor:bias", "Out", "scale bias bias_after_scale",
       import_scale},
      unary("increment", "step",
            [](X x, N n) { return x + full({}, Scalar(n.real("step", 1)).cast(x.dtype())); }),
      {"sum", "X", "Out", "", import_sum},
      {"where", "Condition X Y", "Out", "",
       [](N n) { return select(n.input("Condition"), n.input("X"), n.input("Y")); }},
      {"einsum", "Operands", "Out", "equation",
       [](N n) { return einsum(n.text("equation"), n.inputs("Operands")); }},
      reduction("reduce_sum", Combine::sum),
      reduction("reduce_prod", Combine::product),
      reduction("reduce_max", Combine::max),
      reduction("reduce_min", Combine::min),
      reduction("reduce_any", Combine::max, true),
      reduction("reduce_all", Combine::min, true),
      reduction("reduce_mean", mean),
      unary("logsumexp", "axis keepdim reduce_all", import_log_sum_exp),
      unary("p_norm", "porder axis keepdim asvector epsilon", p_norm),
      unary("cumsum", "axis flatten exclusive reverse", cumsum),
      position_of("arg_max", Combine::max),
      position_of("arg_min", Combine::min),
      {"argsort", "X", "Out Indices", "axis descending stable", import_argsort},
      {"top_k", "X K:k", "Out Indices", "k", import_top_k},
      {"top_k_v2", "X K:k", "Out Indices", "k axis largest sorted", import_top_k},
  };
}

}  // namespace cinter::paddle
