// Convolution, pooling and normalisation.
#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

Shape shape_in(const OpNode& n, const std::string& attribute) {
  const Ints sizes = n.integers(attribute);
  return {sizes.begin(), sizes.end()};
}

Value import_conv_transpose(const OpNode& n) {
  const auto [window, groups] = conv_of(n, n.input(1));
  ConvTranspose how{window, groups, n.integers("output_padding"), shape_in(n, "output_shape")};
  if (std::ssize(how.output_size) == n.input(0).rank())
    how.output_size.erase(how.output_size.begin(),
                          how.output_size.end() - spatial_rank(n.input(0)));
  // An output shape overrides the pads.
  if (!how.output_size.empty() && window.padding == Window::Padding::given)
    how.window.padding = Window::Padding::same_lower;
  how.only_cuts = true;
  return conv_transpose(n.input(0), n.input(1), n.optional_input(2), how);
}

Values import_causal_conv(const OpNode& n) {
  const Value& x = n.input(0);
  require_rank(x, 3, "the input");
  const Shape kept = {x.dim(0), x.dim(1), n.input(1).dim(-1) - 1};
  const Value past =
      n.optional_input(3) ? conform(n.input(3), kept, "the past state") : zeros(kept, x.dtype());
  const Value joined = concat({past, x}, 2);
  const Value y = conv(joined, n.input(1), n.optional_input(2), {.groups = specialise(x.dim(1))});
  const auto function = n.choice<Activation>("activation", {{"none", Activation::identity()},
                                                            {"silu", Activation::swish()},
                                                            {"swish", Activation::swish()}});
  return {activate(y, function), narrow(joined, 2, x.dim(2), kept[2])};
}

Values import_max_pool(const OpNode& n) {
  const Value& x = n.input(0);
  const Shape taps = shape_in(n, "kernel_shape");
  Values results = {max_pool(x, taps, window_of(n))};
  if (n.outputs < 2) return results;
  const Value labels = iota(x.shape(), [&](Indices at) {
    Shape shape = x.shape();
    if (n.flag("storage_order")) {
      std::reverse(at.begin() + 2, at.end());
      std::reverse(shape.begin() + 2, shape.end());
    }
    return flatten(shape, at);
  });
  results.push_back(max_pool_labels(x, labels, taps, window_of(n)));
  return results;
}

/// The shape that was pooled, if the windows covered all of it.
Shape unpooled_shape(const Value& x, const OpNode& n) {
  const Window window = window_of(n).completed(spatial_rank(x));
  const Ints taps = n.integers("kernel_shape");
  if (taps.size() != spatial_rank(x)) fail<ShapeError>("kernel_shape does not fit {}", x);
  Shape shape = x.shape();
  for (size_t d = 0; d < taps.size(); ++d) {
    shape[2 + d] = (shape[2 + d] - 1) * window.strides[d] + taps[d] - window.pads_before[d] -
                   window.pads_after[d];
  }
  return shape;
}

/// The positions count in the result, as those of `MaxPool` count in its input.
Value import_max_unpool(const OpNode& n) {
  const Value& x = n.input(0);
  const Shape shape = n.optional_input(2)
                          ? known_sizes(conform(n.input(2), {x.rank()}, "the output shape"))
                          : unpooled_shape(x, n);
  if (!std::ranges::all_of(shape, [](const Dim& dim) { return decide_at_most(0, dim); }))
    fail<ShapeError>("cannot unpool {} to [{}]", x, join(shape, ","));
  const Dim count = lang::product(shape);
  return reshape(put(zeros({count}, x.dtype()), x, checked_positions(n.input(1), count, false), 0),
                 shape);
}

Value import_average_pool(const OpNode& n) {
  return average_pool(n.input(0), shape_in(n, "kernel_shape"), window_of(n),
                      !n.flag("count_include_pad"));
}

Value import_lp_pool(bool global, const OpNode& n) {
  const double p = n.real("p", 2);
  return in_full_precision(n.input(0), [&](const Value& x) {
    const Value powers = hlir::pow(abs(x), p);
    return hlir::pow(global ? reduce(Combine::sum, powers, axes_from(x, 2), true)
                            : sum_pool(powers, shape_in(n, "kernel_shape"), window_of(n)),
                     1 / p);
  });
}

double epsilon_of(const OpNode& n) { return n.real("epsilon", 1e-5F); }

Values import_batch_norm(const OpNode& n) {
  const Value& x = n.input(0);
  const auto normalised = [&](const Value& y, const Values& p) {
    return reshape(batch_norm(y, p[0], p[1], p[2], p[3], epsilon_of(n)), x.shape());
  };
  Values parameters = {n.input(1), n.input(2), n.input(3), n.input(4)};
  if (x.rank() == 1) return {normalised(unsqueeze(x, {1}), parameters)};
  if (!n.flag("spatial", true)) {
    for (Value& each : parameters) each = flattened(each);
    return {normalised(flatten_at(x, 1), parameters)};
  }
  if (!n.flag("training_mode")) return {normalised(x, parameters)};
  Ints axes = all_axes(x);
  std::erase(axes, 1);
  const Moments batch = moments(x, axes);
  const double momentum = n.real("momentum", 0.9F);
  Values results(1);
  for (const Value& moment : {batch.mean, batch.variance}) {
    Value& stored = parameters[1 + results.size()];
    const Value current = cast(squeeze(moment, axes), stored.dtype());
    results.push_back(stored * momentum + current * (1 - momentum));
    stored = current;
  }
  results[0] = normalised(x, parameters);
  return results;
}

/// The input in at least the precision that `stash_type` asks for.
Value stashed_input(const OpNode& n) {
  return n.dtype("stash_type", DType::f32) == DType::f64 ? cast(n.input(0), DType::f64)
                                                         : widen(n.input(0));
}

Values import_layer_norm(const OpNode& n) {
  const Value x = stashed_input(n);
  const Moments each = moments(x, axes_from(x, n.integer("axis", -1)));
  const DType stash = n.dtype("stash_type", DType::f32);
  return {
      cast(normalise(x, each, epsilon_of(n), n.input(1), n.optional_input(2)), n.input(0).dtype()),
      cast(each.mean, stash), cast(1 / sqrt(each.variance + epsilon_of(n)), stash)};
}

Value import_rms_norm(const OpNode& n) {
  return cast(rms_norm(stashed_input(n), n.input(1), n.integer("axis", -1), epsilon_of(n)),
              n.input(1).dtype());
}

Value import_group_norm(const OpNode& n) {
  const int64_t groups = n.integer("num_groups");
  if (groups < 1) throw ShapeError("num_groups must be positive");
  const auto by_channel = [&](const Value& vector) {
    return n.opset < 21 ? repeat(vector, 0, n.input(0).dim(1) / groups) : vector;
  };
  return cast(group_norm(stashed_input(n), by_channel(n.input(1)), by_channel(n.input(2)), groups,
                         epsilon_of(n)),
              n.input(0).dtype());
}

Value import_instance_norm(const OpNode& n) {
  const Value& x = n.input(0);
  return normalise(x, moments(x, axes_from(x, 2)), epsilon_of(n),
                   per_channel(n.input(1), x, "the scale"), per_channel(n.input(2), x, "the bias"));
}

Value import_mean_variance_norm(const OpNode& n) {
  return in_full_precision(n.input(0), [&](const Value& x) {
    const Ints axes = n.integers("axes", {0, 2, 3});
    const Moments each = moments(x, axes.empty() ? all_axes(x) : axes);
    return (x - each.mean) / (sqrt(each.variance) + 1e-9);
  });
}

Value import_local_response_norm(const OpNode& n) {
  const int64_t size = n.integer("size");
  return in_full_precision(n.input(0), [&](const Value& x) {
    Shape taps(std::max(x.rank() - 1, 1), 1);
    taps[0] = size;
    const Value sums =
        sum_pool(unsqueeze(x * x, {1}), taps, {.padding = Window::Padding::same_upper});
    const Value base =
        n.real("bias", 1) + n.real("alpha", 1e-4F) / static_cast<double>(size) * sums;
    return x / hlir::pow(squeeze(base, {1}), n.real("beta", 0.75));
  });
}

}  // namespace

Entries network_operators() {
  return {
      {"Conv", "auto_pad dilations group kernel_shape pads strides",
       [](const OpNode& n) {
         return conv(n.input(0), n.input(1), n.optional_input(2), conv_of(n, n.input(1)));
       }},
      {"ConvTranspose",
       "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
       import_conv_transpose},
      {"CausalConvWithState", "activation", import_causal_conv},
      {"MaxPool", "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
       import_max_pool},
      {"MaxUnpool", "kernel_shape pads strides", import_max_unpool},
      {"AveragePool", "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
       import_average_pool},
      {"LpPool", "auto_pad ceil_mode dilations kernel_shape p pads strides",
       std::bind_front(import_lp_pool, false)},
      {"GlobalLpPool", "p", std::bind_front(import_lp_pool, true)},
      {"GlobalMaxPool", "", [](const OpNode& n) { return global_pool(Pooling::max, n.input(0)); }},
      {"GlobalAveragePool", "",
       [](const OpNode& n) { return global_pool(Pooling::average, n.input(0)); }},
      {"BatchNormalization", "epsilon momentum spatial training_mode", import_batch_norm},
      {"LayerNormalization", "axis epsilon stash_type", import_layer_norm},
      {"RMSNormalization", "axis epsilon stash_type", import_rms_norm},
      {"GroupNormalization", "epsilon num_groups stash_type", import_group_norm},
      {"InstanceNormalization", "epsilon", import_instance_norm},
      {"MeanVarianceNormalization", "axes", import_mean_variance_norm},
      {"LRN", "alpha beta bias size", import_local_response_norm},
  };
}

}  // namespace cinter::onnx
