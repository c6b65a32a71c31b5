// Reductions, running totals, softmax and the losses.
#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

/// Keeps the reduced dims.
using Reducer = Value (*)(const Value& x, const Ints& axes);

template <Combine kCombine>
Value combined(const Value& x, const Ints& axes) {
  return reduce(kCombine, x, axes, true);
}
constexpr Reducer kSum = combined<Combine::sum>;

Value real(const Value& x) { return is_float(x.dtype()) ? x : cast(x, DType::f64); }

Value average(const Value& x, const Ints& axes) { return mean(x, axes, true); }
Value sum_of_squares(const Value& x, const Ints& axes) { return kSum(x * x, axes); }
Value l1_norm(const Value& x, const Ints& axes) { return kSum(abs(x), axes); }
Value l2_norm(const Value& x, const Ints& axes) { return sqrt(sum_of_squares(real(x), axes)); }
Value log_sum(const Value& x, const Ints& axes) { return log(kSum(real(x), axes)); }
Value real_log_sum_exp(const Value& x, const Ints& axes) { return log_sum_exp(real(x), axes); }

Entry reduction(std::string_view op, Reducer reducer, int64_t axes_are_input_since = 18) {
  return {op, "axes keepdims noop_with_empty_axes", [=](const OpNode& n) {
            const Value& x = n.input(0);
            Ints axes = n.axes("axes", 1, axes_are_input_since).value_or(Ints{});
            if (axes.empty() && !n.flag("noop_with_empty_axes")) axes = all_axes(x);
            const Value result = cast(reducer(widen(x), axes), x.dtype());
            return n.flag("keepdims", true) ? result : squeeze(result, axes);
          }};
}

Value import_arg_extreme(Combine which, const OpNode& n) {
  return arg_extreme(which, n.input(0), n.integer("axis", 0), n.flag("keepdims", true),
                     n.flag("select_last_index"));
}

Value import_running_total(Combine combine, const OpNode& n) {
  return running_total(combine, n.input(0), n.known_scalar(1).integer(),
                       n.flag("reverse") ? Direction::reverse : Direction::forward,
                       n.flag("exclusive"));
}

/// Before opset 13, the softmax family sees its input as a matrix whose columns start at the axis.
Ints softmax_axes(const OpNode& n) {
  return n.opset < 13 ? axes_from(n.input(0), n.integer("axis", 1)) : Ints{n.integer("axis", -1)};
}

Value import_hardmax(const OpNode& n) {
  const Value& x = n.input(0);
  const int axis = normalise_axis(softmax_axes(n)[0], x.rank());
  const Value rows = n.opset < 13 ? flatten_at(x, axis) : x;
  const int along = n.opset < 13 ? 1 : axis;
  const Value hot = one_hot(arg_extreme(Combine::max, rows, along), rows.dim(along), along,
                            full({}, Scalar(1).cast(x.dtype())), zeros({}, x.dtype()));
  return reshape(hot, x.shape());
}

Value import_lp_normalization(const OpNode& n) {
  const int64_t p = n.integer("p", 2);
  if (p != 1 && p != 2) fail<UnsupportedError>("p = {}", p);
  return in_full_precision(n.input(0), [&](const Value& x) {
    const Value norm = (p == 1 ? l1_norm : l2_norm)(x, {n.integer("axis", -1)});
    return select(equal(norm, 0), 0, x / norm);
  });
}

/// `scores` is [batch, classes, ...].
Value likelihood_loss(const Value& scores, const OpNode& n) {
  enum class Total { mean, sum, none };
  const auto total = n.choice<Total>(
      "reduction", {{"mean", Total::mean}, {"sum", Total::sum}, {"none", Total::none}});
  Shape shape = scores.shape();
  const Dim classes = scores.dim(1);
  shape.erase(shape.begin() + 1);
  const Value labels = cast(conform(n.input(1), shape, "the labels"), DType::i64);
  const Value counts =
      n.has("ignore_index") ? not_equal(labels, n.integer("ignore_index")) : full(shape, true);
  const Value valid = checked_positions(select(counts, labels, 0), classes, false);
  return in_full_precision(scores, [&](const Value& x) {
    const Value weights = n.optional_input(2)
                              ? take(widen(conform(n.input(2), {classes}, "the weights")), valid, 0)
                              : full(shape, Scalar(1).cast(x.dtype()));
    const Value picked = squeeze(take_along(x, unsqueeze(valid, {1}), 1), {1});
    const auto sum = [&](const Value& terms) {
      return reduce(Combine::sum, select(counts, terms, 0),
                    total == Total::none ? Ints{} : all_axes(terms));
    };
    return total == Total::mean ? sum(-picked * weights) / sum(weights) : sum(-picked * weights);
  });
}

Values import_cross_entropy(const OpNode& n) {
  const Value scores = log_softmax(n.input(0), {1});
  return {likelihood_loss(scores, n), scores};
}

}  // namespace

Entries reduction_operators() {
  return {
      reduction("ReduceSum", kSum, 13),
      reduction("ReduceProd", combined<Combine::product>),
      reduction("ReduceMax", combined<Combine::max>),
      reduction("ReduceMin", combined<Combine::min>),
      reduction("ReduceMean", average),
      reduction("ReduceSumSquare", sum_of_squares),
      reduction("ReduceL1", l1_norm),
      reduction("ReduceL2", l2_norm),
      reduction("ReduceLogSum", log_sum),
      reduction("ReduceLogSumExp", real_log_sum_exp),
      {"ArgMax", "axis keepdims select_last_index",
       std::bind_front(import_arg_extreme, Combine::max)},
      {"ArgMin", "axis keepdims select_last_index",
       std::bind_front(import_arg_extreme, Combine::min)},
      {"CumSum", "exclusive reverse", std::bind_front(import_running_total, Combine::sum)},
      {"CumProd", "exclusive reverse", std::bind_front(import_running_total, Combine::product)},
      {"Softmax", "axis", [](const OpNode& n) { return softmax(n.input(0), softmax_axes(n)); }},
      {"LogSoftmax", "axis",
       [](const OpNode& n) { return log_softmax(n.input(0), softmax_axes(n)); }},
      {"Hardmax", "axis", import_hardmax},
      {"LpNormalization", "axis p", import_lp_normalization},
      {"NegativeLogLikelihoodLoss", "ignore_index reduction",
       [](const OpNode& n) { return likelihood_loss(n.input(0), n); }},
      {"SoftmaxCrossEntropyLoss", "ignore_index reduction", import_cross_entropy},
  };
}

}  // namespace cinter::onnx
