#include "frontend/builder/state.h"
#include "hlir/gradients/gradients.h"

namespace cinter {
namespace {

int channel_axis(const std::string& format) {
  return choose<int>("the data format", format, {{"NCHW", 1}, {"NHWC", -1}});
}

/// The ops work with the channels as dim 1.
Value channels_first(const Value& x, const std::string& format) {
  return move_axis(x, channel_axis(format), 1);
}
Value in_format(const Value& y, const std::string& format) {
  return move_axis(y, 1, channel_axis(format));
}

Window window_over(const Value& x, const Ints& strides, const Ints& paddings, const Ints& dilations,
                   const std::string& algorithm) {
  const auto padding = choose<Window::Padding>("the padding algorithm", algorithm,
                                               {{"EXPLICIT", Window::Padding::given},
                                                {"VALID", Window::Padding::given},
                                                {"SAME", Window::Padding::same_upper}});
  if (algorithm != "EXPLICIT") return {strides, dilations, {}, {}, padding};
  if (paddings.size() != 2 * spatial_rank(x)) return {strides, dilations, paddings, paddings};
  const auto middle = paddings.begin() + std::ssize(paddings) / 2;
  return {strides, dilations, {paddings.begin(), middle}, {middle, paddings.end()}};
}

Value convolve(const Value& x, const Value& weight, const Conv& how, const std::string& format) {
  return in_format(conv(channels_first(x, format), weight, {}, how), format);
}

/// The gradient of `function` at `x`.
Value backward(const std::function<Value(const Value&)>& function, const Value& x,
               const Value& dy) {
  require_float(x, "a gradient");
  require_float(dy, "a gradient");
  return pull_back([&](const Values& in) { return Values{function(in[0])}; }, {x}, {dy})[0];
}

struct Pool {
  std::string type;
  Ints ksize, strides, paddings;
  bool ceil_mode, exclusive, global;
  std::string format;
  bool adaptive;
  std::string algorithm;

  Value operator()(const Value& image) const {
    require_rank(image, 4, "the input");
    return in_format(of_planes(channels_first(image, format)), format);
  }

  Value of_planes(const Value& x) const {
    const auto kind = choose<Pooling>("the pooling type", type,
                                      {{"max", Pooling::max}, {"avg", Pooling::average}});
    Window window = window_over(x, strides, paddings, {}, algorithm);
    if (global) return global_pool(kind, x);
    if (adaptive) return adaptive_pool(kind, x, ksize);
    if (ceil_mode) window.rounding = Window::Rounding::up;
    const Shape taps(ksize.begin(), ksize.end());
    return kind == Pooling::max ? max_pool(x, taps, window)
                                : average_pool(x, taps, window, exclusive);
  }
};

/// All but the channels.
Ints batch_axes(const Value& x) {
  Ints axes = all_axes(x);
  std::erase(axes, 1);
  return axes;
}

}  // namespace

Value NetBuilder::conv(const Value& lhs, const Value& rhs, const Ints& strides,
                       const Ints& paddings, const Ints& dilations, int64_t groups,
                       const std::string& conv_type, const std::string& data_format,
                       const std::string& padding_algorithm, const Shape& output_shape) {
  return call([&] {
    enum Wanted { kResult, kData, kFilter };
    const auto wanted = choose<Wanted>(
        "conv_type", conv_type,
        {{"forward", kResult}, {"backward_data", kData}, {"backward_filter", kFilter}});
    const Conv how{window_over(lhs, strides, paddings, dilations, padding_algorithm), groups};
    if (wanted == kResult) {
      const Value y = convolve(lhs, rhs, how, data_format);
      return output_shape.empty() ? y : conform(y, output_shape, "the result");
    }
    if (output_shape.empty()) fail<ShapeError>("{} needs an output_shape", conv_type);
    // Half floats are widened first, or each tap's share would be rounded before they are added.
    return in_full_precision(lhs, [&](const Value& given) {
      const auto forward = [&](const Value& missing) {
        return wanted == kData ? convolve(missing, given, how, data_format)
                               : convolve(given, missing, how, data_format);
      };
      // A convolution is linear in each operand, so its gradient is the same at any point.
      return backward(forward, zeros(output_shape, given.dtype()), rhs);
    });
  });
}

Value NetBuilder::conv2d(const Value& x, const Value& weight, const Ints& strides,
                         const Ints& paddings, const Ints& dilations, int64_t groups,
                         const std::string& data_format, const std::string& padding_algorithm) {
  return call([&] {
    require_rank(x, 4, "the input");
    const Window window = window_over(x, strides, paddings, dilations, padding_algorithm);
    return convolve(x, weight, {window, groups}, data_format);
  });
}

Value NetBuilder::depthwise_conv2d(const Value& x, const Value& weight, const Ints& strides,
                                   const Ints& paddings, const Ints& dilations, int64_t groups,
                                   const std::string& data_format,
                                   const std::string& padding_algorithm) {
  return call([&] {
    require_rank(x, 4, "the input");
    const int64_t channels = specialise(x.dim(channel_axis(data_format)));
    if (groups != 1 && groups != channels)
      fail<ShapeError>("there are {} groups for {} channels", groups, channels);
    const Window window = window_over(x, strides, paddings, dilations, padding_algorithm);
    return convolve(x, weight, {window, channels}, data_format);
  });
}

Value NetBuilder::conv2d_transpose(const Value& x, const Value& weight, const Ints& strides,
                                   const Ints& paddings, const Ints& dilations, int64_t groups,
                                   const std::string& data_format,
                                   const std::string& padding_algorithm,
                                   const Ints& output_padding) {
  return call([&] {
    require_rank(x, 4, "the input");
    const ConvTranspose how{window_over(x, strides, paddings, dilations, padding_algorithm), groups,
                            output_padding};
    return in_format(conv_transpose(channels_first(x, data_format), weight, {}, how), data_format);
  });
}

Value NetBuilder::pool2d(const Value& x, const std::string& pooling_type, const Ints& ksize,
                         const Ints& strides, const Ints& paddings, bool ceil_mode, bool exclusive,
                         bool global_pooling, const std::string& data_format, bool adaptive,
                         const std::string& padding_algorithm) {
  const Pool pool{pooling_type, ksize,          strides,     paddings, ceil_mode,
                  exclusive,    global_pooling, data_format, adaptive, padding_algorithm};
  return call([&] { return pool(x); });
}

Value NetBuilder::pool2d_grad(const Value& x, const Value& y, const Value& dy,
                              const std::string& pooling_type, const Ints& ksize,
                              const Ints& strides, const Ints& paddings, bool ceil_mode,
                              bool exclusive, bool global_pooling, const std::string& data_format,
                              bool adaptive, const std::string& padding_algorithm) {
  const Pool pool{pooling_type, ksize,          strides,     paddings, ceil_mode,
                  exclusive,    global_pooling, data_format, adaptive, padding_algorithm};
  return call([&] { return backward(pool, x, conform(dy, y.shape(), "dy")); });
}

Value NetBuilder::resize(const Value& x, const Shape& out_shape, const std::string& mode) {
  return call([&] {
    using enum Resampling::Filter;
    require_rank(x, 4, "the input");
    if (out_shape.size() != 2)
      fail<ShapeError>("[{}] is no height and width", join(out_shape, ","));
    const auto how = choose<Resampling>(
        "the mode", mode,
        {{"nearest", {nearest, Resampling::Grid::asymmetric, Resampling::Rounding::floor}},
         {"bilinear", {linear}},
         {"bicubic", {cubic}}});
    return hlir::resize(x, {{2, out_shape[0]}, {3, out_shape[1]}}, how);
  });
}

Value NetBuilder::softmax(const Value& x, const Ints& axes) {
  return call([&] { return hlir::softmax(x, axes.empty() ? all_axes(x) : axes); });
}

Value NetBuilder::layer_norm(const Value& x, const Value& scale, const Value& bias, double epsilon,
                             int begin_norm_axis) {
  return call([&] {
    const Shape dims(x.shape().begin() + normalise_axis(begin_norm_axis, x.rank()),
                     x.shape().end());
    const auto shaped = [&](const Value& v) { return v ? hlir::reshape(v, dims) : v; };
    return hlir::layer_norm(x, shaped(scale), shaped(bias), begin_norm_axis, epsilon);
  });
}

Values NetBuilder::batch_norm(const Value& x, const Value& scale, const Value& bias,
                              const Value& mean, const Value& variance, double epsilon,
                              double momentum, const std::string& data_layout, bool is_test) {
  return call([&] {
    const int axis = channel_axis(data_layout);
    const auto normalised = [&](const Value& centre, const Value& spread) {
      return hlir::batch_norm(x, scale, bias, conform(centre, {x.dim(axis)}, "the mean"),
                              conform(spread, {x.dim(axis)}, "the variance"), epsilon, axis);
    };
    if (is_test) return Values{normalised(mean, variance)};
    const Value planes = channels_first(x, data_layout);
    const Moments batch = moments(planes, batch_axes(planes));
    const Value centre = hlir::reshape(batch.mean, {x.dim(axis)});
    const Value spread = hlir::reshape(batch.variance, {x.dim(axis)});
    const auto running = [&](const Value& old, const Value& now) {
      const Value kept = hlir::cast(conform(old, now.shape(), "a running statistic"), now.dtype());
      return hlir::cast(kept * momentum + now * (1 - momentum), old.dtype());
    };
    return Values{normalised(centre, spread), centre, spread, running(mean, centre),
                  running(variance, spread)};
  });
}

Values NetBuilder::batch_norm_grad(const Value& dy, const Value& x, const Value& scale,
                                   const Value& save_mean, const Value& save_variance,
                                   double epsilon, const std::string& data_layout) {
  return call([&] {
    require_float(x, "batch_norm_grad");
    const Value planes = widen(channels_first(x, data_layout));
    const Value g = widen(channels_first(conform(dy, x.shape(), "dy"), data_layout));
    const auto spread = [&](const Value& vector, std::string_view what) {
      return hlir::cast(per_channel(vector, planes, what), planes.dtype());
    };
    const Value factor = 1 / hlir::sqrt(spread(save_variance, "the variance") + epsilon);
    const Value unit = (planes - spread(save_mean, "the mean")) * factor;
    const Ints axes = batch_axes(planes);
    // The statistics move with x, which takes out the parts of g along the ones and along `unit`.
    const Value rest = g - mean(g, axes, true) - unit * mean(g * unit, axes, true);
    const Value dx = in_format(rest * (spread(scale, "the scale") * factor), data_layout);
    return Values{hlir::cast(dx, x.dtype()),
                  hlir::cast(reduce(Combine::sum, g * unit, axes), scale.dtype()),
                  hlir::cast(reduce(Combine::sum, g, axes), scale.dtype())};
  });
}

}  // namespace cinter
