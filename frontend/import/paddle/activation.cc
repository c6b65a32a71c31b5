#include <cmath>

#include "frontend/import/paddle/node.h"

namespace cinter::paddle {
namespace {

/// One that the pattern passes know.
Entry fusible(std::string_view op, std::string_view attributes,
              const std::function<Activation(const OpNode&)>& read) {
  return unary(op, attributes,
               [read](const Value& x, const OpNode& n) { return activate(x, read(n)); });
}

Entry fusible(std::string_view op) {
  return fusible(op, "", [op](const OpNode&) { return Activation::named(std::string(op)); });
}

/// One that is spelled out, for floats.
Entry formula(std::string_view op, std::string_view attributes,
              const std::function<Value(const Value& x, const OpNode&)>& function) {
  return unary(op, attributes, [op, function](const Value& x, const OpNode& n) {
    require_float(x, op);
    return in_full_precision(x, [&](const Value& wide) { return function(wide, n); });
  });
}

Value import_clip(const OpNode& n) {
  const Value x = n.input("X");
  const Operand low = n.number("min", -INFINITY, x.dtype());
  const Operand high = n.number("max", INFINITY, x.dtype());
  if (is_float(x.dtype()) && low.number && high.number)
    return activate(x, Activation::clip(low.number->real(), high.number->real()));
  // A bound that is left out is written as the largest float, which would wrap as an integer.
  Value y = x;
  if (!low.number || low.number->real() > identity_of(Combine::max, x.dtype()).real())
    y = maximum(y, low);
  if (!high.number || high.number->real() < identity_of(Combine::min, x.dtype()).real())
    y = minimum(y, high);
  return y;
}

Value import_prelu(const OpNode& n) {
  const Value x = n.input("X");
  const Value alpha = n.input("Alpha");
  const std::string mode = n.text("mode", "all");
  if (!frontend::has_word("all channel element", mode))
    fail<ShapeError>("the mode \"{}\" is none of all, channel and element", mode);
  Shape shape(x.rank(), 1);
  const int channels = has_channels_last(n, "data_format") ? x.rank() - 1 : 1;
  for (int d = 1; d < x.rank(); ++d) {
    if (mode == "element" || (mode == "channel" && d == channels)) shape[d] = x.dim(d);
  }
  return select(x > 0, x, x * reshape(alpha, shape));
}

Value softplus(const Value& x, const OpNode& n) {
  const double beta = n.real("beta", 1);
  const Value scaled = scale(x, beta, 0);
  const Value smooth = scale(activate(scaled, Activation::softplus()), 1 / beta, 0);
  // Past the default threshold both sides are the same float32, and the plain form can be fused.
  const double threshold = n.real("threshold", 20);
  return threshold >= 20 && x.dtype() == DType::f32 ? smooth
                                                    : select(scaled > threshold, x, smooth);
}

Value maxout(const Value& x, const OpNode& n) {
  const int axis = normalise_axis(n.integer("axis", 1), x.rank());
  const int64_t groups = n.integer("groups");
  if (groups < 1) fail<ShapeError>("there must be at least one group, not {}", groups);
  Shape shape = x.shape();
  shape[axis] = shape[axis] / groups;
  shape.insert(shape.begin() + axis + 1, groups);
  return reduce(Combine::max, reshape(x, shape), {axis + 1});
}

Ints softmax_axes(const Value& x, const OpNode& n) {
  return x.rank() == 0 ? Ints{} : Ints{n.integer("axis", -1)};
}

}  // namespace

Entries activation_operators() {
  return {
      fusible("abs"),
      fusible("relu"),
      fusible("sigmoid"),
      fusible("sqrt"),
      fusible("tanh"),
      fusible("brelu", "t_min t_max",
              [](N n) { return Activation::clip(n.real("t_min", 0), n.real("t_max", 24)); }),
      fusible("gelu", "approximate", [](N n) { return Activation::gelu(n.flag("approximate")); }),
      fusible("hard_sigmoid", "slope offset",
              [](N n) {
                return Activation::hard_sigmoid(n.real("slope", 0.2), n.real("offset", 0.5));
              }),
      fusible("hard_swish", "threshold scale offset",
              [](N n) {
                return Activation::hard_swish(n.real("threshold", 6), n.real("scale", 6),
                                              n.real("offset", 3));
              }),
      fusible("leaky_relu", "alpha",
              [](N n) { return Activation::leaky_relu(n.real("alpha", 0.02)); }),
      fusible("mish", "threshold", [](N n) { return Activation::mish(n.real("threshold", 20)); }),
      fusible("relu6", "threshold", [](N n) { return Activation::relu6(n.real("threshold", 6)); }),
      fusible("silu", "", [](N) { return Activation::swish(); }),
      fusible("swish", "beta", [](N n) { return Activation::swish(n.real("beta", 1)); }),
      {"clip", "X Min:min Max:max", "Out", "min max", import_clip},
      {"prelu", "X Alpha", "Out", "mode data_format", import_prelu},
      formula("celu", "alpha", [](X x, N n) { return celu(x, n.real("alpha", 1)); }),
      formula("elu", "alpha", [](X x, N n) { return elu(x, n.real("alpha", 1)); }),
      formula("hard_shrink", "threshold",
              [](X x, N n) { return select(abs(x) <= n.real("threshold", 0.5), 0, x); }),
      formula("logsigmoid", "", [](X x, N) { return -activate(-x, Activation::softplus()); }),
      formula("selu", "scale alpha",
              [](X x, N n) {
                return n.real("scale", 1.0507009873554805) *
                       elu(x, n.real("alpha", 1.6732632423543772));
              }),
      formula("softplus", "beta threshold", softplus),
      formula("softshrink", "lambda",
              [](X x, N n) { return x - clamp(x, -n.real("lambda", 0.5), n.real("lambda", 0.5)); }),
      formula("softsign", "", [](X x, N) { return softsign(x); }),
      formula("tanh_shrink", "", [](X x, N) { return x - tanh(x); }),
      formula("thresholded_relu", "threshold value",
              [](X x, N n) { return select(x <= n.real("threshold", 1), n.real("value", 0), x); }),
      unary("maxout", "groups axis", maxout),
      // The layout has no bearing on the axis.
      unary("softmax", "axis data_format", [](X x, N n) { return softmax(x, softmax_axes(x, n)); }),
      unary("log_softmax", "axis", [](X x, N n) { return log_softmax(x, softmax_axes(x, n)); }),
  };
}

}  // namespace cinter::paddle
