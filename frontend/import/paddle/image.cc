// Convolution, pooling, padding and resizing.
#include "frontend/import/paddle/node.h"

namespace cinter::paddle {
namespace {

/// `paddings` has one number for each dim, or the two ends of each in turn.
Window window_of(const OpNode& n, const Value& x) {
  Window window{n.integers("strides"), n.integers("dilations")};
  const std::string algorithm = n.text("padding_algorithm", "EXPLICIT");
  if (algorithm == "SAME") {
    window.padding = Window::Padding::same_upper;
    window.dilations = {};  // As Paddle does, whatever the layer asked for.
  } else if (algorithm == "EXPLICIT") {
    const Ints pads = n.integers("paddings");
    const size_t each = pads.size() == 2 * spatial_rank(x) ? 2 : 1;
    for (size_t at = 0; at < pads.size(); at += each) {
      window.pads_before.push_back(pads[at]);
      window.pads_after.push_back(pads[at + each - 1]);
    }
  } else if (algorithm != "VALID") {
    fail<ShapeError>("the padding \"{}\" is none of EXPLICIT, SAME and VALID", algorithm);
  }
  return window.completed(spatial_rank(x));
}

/// Replaces "SAME" by the pads that it gives x, for the ops that use them in their own way.
Window with_given_pads(Window window, const Value& x, const Shape& taps) {
  if (window.padding == Window::Padding::given) return window;
  for (size_t d = 0; const WindowAxis& axis : place_windows(x, taps, window)) {
    window.pads_before[d] = specialise(axis.margin.before);
    window.pads_after[d++] = specialise(axis.margin.after);
  }
  window.padding = Window::Padding::given;
  return window;
}

Value import_conv(const OpNode& n) {
  return with_channels_first(n.input("Input"), n, "data_format", [&](const Value& x) {
    return conv(x, n.input("Filter"), n.optional_input("Bias"),
                {window_of(n, x), n.integer("groups", 1)});
  });
}

Value import_conv_transpose(const OpNode& n) {
  return with_channels_first(n.input("Input"), n, "data_format", [&](const Value& x) {
    const Value weight = n.input("Filter");
    require_rank(weight, static_cast<int>(spatial_rank(x) + 2), "the weight");
    const Shape taps(weight.shape().begin() + 2, weight.shape().end());
    return conv_transpose(x, weight, n.optional_input("Bias"),
                          {with_given_pads(window_of(n, x), x, taps), n.integer("groups", 1),
                           n.integers("output_padding"), n.early_sizes("output_size")});
  });
}

/// Padding counts too, but Paddle takes that after the input to be as wide as that before it.
Value inclusive_average(const Value& x, const Shape& taps, const Window& window) {
  require_float(x, "average pooling");
  const WindowAxes axes = place_windows(x, taps, window);
  const Value counts =
      iota(transformed(axes, std::mem_fn(&WindowAxis::count)), [&](const Indices& at) {
        Index count = 1;
        for (size_t d = 0; d < axes.size(); ++d) {
          const Index room = x.shape()[2 + d] + 2 * axes[d].margin.before - at[d] * axes[d].stride;
          count = count * min(taps[d], room);
        }
        return count;
      });
  return in_full_precision(x, [&](const Value& wide) {
    return sum_pool(wide, taps, window) / cast(counts, wide.dtype());
  });
}

Value pool(const Value& x, Pooling kind, const OpNode& n) {
  if (n.flag("global_pooling")) return global_pool(kind, x);
  if (n.flag("adaptive")) return adaptive_pool(kind, x, n.integers("ksize"));
  Shape taps = n.early_sizes("ksize");
  if (taps.size() != spatial_rank(x))
    fail<ShapeError>("a window of [{}] does not fit {}", join(taps, ","), x);
  Window window = window_of(n, x);
  if (n.flag("ceil_mode")) window.rounding = Window::Rounding::up;
  // Paddle's count of windows rounds toward zero, so one window that is a little too large fits.
  for (size_t d = 0; d < taps.size() && window.padding == Window::Padding::given; ++d) {
    const Dim room = window.pads_before[d] + x.shape()[2 + d] + window.pads_after[d];
    if (!decide_at_most(taps[d], room) && decide_at_most(taps[d] - window.strides[d] + 1, room))
      taps[d] = room;
  }
  if (kind == Pooling::max) return max_pool(x, taps, window);
  return n.flag("exclusive", true) ? average_pool(x, taps, window, true)
                                   : inclusive_average(x, taps, window);
}

Value import_pool(const OpNode& n) {
  const std::string type = n.text("pooling_type");
  if (type != "max" && type != "avg") fail<UnsupportedError>("the pooling type \"{}\"", type);
  return with_channels_first(n.input("X"), n, "data_format", [&](const Value& x) {
    return pool(x, type == "max" ? Pooling::max : Pooling::average, n);
  });
}

Margins margins_of(const OpNode& n, size_t count) {
  const Indices pads = n.indices("paddings");
  if (pads.size() != 2 * count)
    fail<ShapeError>("there must be {} paddings, not {}", 2 * count, pads.size());
  Margins margins;
  for (size_t d = 0; d < count; ++d) margins.push_back({pads[2 * d], pads[2 * d + 1]});
  return margins;
}

Value pad_image(const OpNode& n, bool last_dim_first, const std::string& value) {
  return with_channels_first(n.input("X"), n, "data_format", [&](const Value& x) {
    Margins margins = margins_of(n, spatial_rank(x));
    if (last_dim_first) std::ranges::reverse(margins);
    margins.insert(margins.begin(), 2, Margin{});
    const std::string mode = n.text("mode", "constant");
    if (mode == "constant") return pad(x, margins, n.number(value, 0, x.dtype()));
    if (mode == "reflect") return pad_from_border(x, margins, Border::reflect);
    if (mode == "circular") return pad_from_border(x, margins, Border::wrap);
    if (mode == "replicate" || mode == "edge") return pad_from_border(x, margins, Border::edge);
    fail<ShapeError>("\"{}\" is no kind of padding", mode);
  });
}

Resampling resampling_of(const OpNode& n) {
  using enum Resampling::Grid;
  const bool aligns = n.flag("align_corners", true);
  const std::string method = n.text("interp_method", "bilinear");
  if (method == "nearest") {
    return {Resampling::Filter::nearest, aligns ? align_corners : asymmetric,
            aligns ? Resampling::Rounding::half_up : Resampling::Rounding::floor};
  }
  if (method == "bicubic") return {Resampling::Filter::cubic, aligns ? align_corners : half_pixel};
  if (!frontend::has_word("linear bilinear trilinear", method))
    fail<UnsupportedError>("the method \"{}\"", method);
  const auto unaligned = n.integer("align_mode", 1) == 0 ? pytorch_half_pixel : asymmetric;
  return {Resampling::Filter::linear, aligns ? align_corners : unaligned};
}

/// The first version of these ops takes only the result's size from the scale, and not the grid.
Value interpolate(const Value& x, const OpNode& n, bool scale_sets_grid) {
  const size_t dims = spatial_rank(x);
  Resampling how = resampling_of(n);
  how.arithmetic = Resampling::Arithmetic::multiplied;
  const Shape sizes = n.early_sizes("size");
  std::vector<Scalar> scales =
      n.inputs("SizeTensor").empty() ? n.numbers("scale") : std::vector<Scalar>{};
  if (scales.size() == 1) scales.assign(dims, Scalar(scales[0]));
  if (dims > 3 || (!sizes.empty() && sizes.size() != dims) ||
      (!scales.empty() && scales.size() < dims))
    fail<ShapeError>("the sizes or the scales do not fit {}", x);
  std::vector<ResizedAxis> axes;
  for (size_t d = 0; d < dims; ++d) {
    constexpr std::array kSizes = {"out_d", "out_h", "out_w"};
    ResizedAxis axis{static_cast<int64_t>(2 + d), n.integer(kSizes[3 - dims + d], 0)};
    if (const double factor = scales.empty() ? 0 : scales[d].real(); factor > 0) {
      axis.size = scaled_size(x.dim(axis.axis), factor);
      if (scale_sets_grid && how.grid != Resampling::Grid::align_corners) axis.scale = factor;
    }
    if (!sizes.empty()) axis.size = sizes[d];
    axes.push_back(axis);
  }
  return resize(x, axes, how);
}

Entry interpolation(std::string_view op) {
  return {op, "X SizeTensor:size OutSize:size Scale:scale", "Out",
          "out_d out_h out_w scale interp_method align_corners align_mode data_layout",
          [op](const OpNode& n) {
            return with_channels_first(n.input("X"), n, "data_layout", [&](const Value& x) {
              return interpolate(x, n, op.ends_with("_v2"));
            });
          }};
}

int64_t positive(const OpNode& n, const std::string& name) {
  const int64_t value = n.integer(name, 1);
  if (value < 1 || value > INT32_MAX) fail<ShapeError>("{} cannot be {}", name, value);
  return value;
}

Value pixel_shuffle(const Value& image, const OpNode& n) {
  return with_channels_first(image, n, "data_format", [&](const Value& x) {
    return depth_to_space(x, n.integer("upscale_factor", 1), true);
  });
}

Value shuffle_channels(const Value& x, int64_t groups) {
  require_rank(x, 4, "the input");
  const Value grouped = reshape(x, {x.dim(0), groups, x.dim(1) / groups, x.dim(2), x.dim(3)});
  return reshape(move_axis(grouped, 1, 2), x.shape());
}

Value channel_shuffle(const Value& image, const OpNode& n) {
  return with_channels_first(image, n, "data_format", [&](const Value& x) {
    return shuffle_channels(x, positive(n, "groups"));
  });
}

}  // namespace

Entries image_operators() {
  // The threshold belongs to `fuse_brelu`, which must be off.
  constexpr std::string_view kConv =
      "strides paddings padding_algorithm dilations groups data_format fuse_brelu_threshold";
  constexpr std::string_view kTransposed =
      "strides paddings padding_algorithm dilations groups data_format output_padding output_size";
  constexpr std::string_view kPool =
      "pooling_type ksize strides paddings padding_algorithm ceil_mode exclusive adaptive "
      "global_pooling data_format";
  return {
      {"conv2d", "Input Filter Bias", "Output", kConv, import_conv},
      {"conv3d", "Input Filter Bias", "Output", kConv, import_conv},
      {"depthwise_conv2d", "Input Filter Bias", "Output", kConv, import_conv},
      {"conv2d_transpose", "Input Filter Bias", "Output", kTransposed, import_conv_transpose},
      {"conv3d_transpose", "Input Filter Bias", "Output", kTransposed, import_conv_transpose},
      {"depthwise_conv2d_transpose", "Input Filter Bias", "Output", kTransposed,
       import_conv_transpose},
      {"pool2d", "X", "Out", kPool, import_pool},
      {"pool3d", "X", "Out", kPool, import_pool},
      unary("max_pool2d_with_index", "ksize strides paddings ceil_mode adaptive global_pooling",
            [](X x, N n) { return pool(x, Pooling::max, n); }),
      unary("pad", "paddings pad_value",
            [](X x, N n) {
              return pad(x, margins_of(n, x.rank()), n.number("pad_value", 0, x.dtype()));
            }),
      {"pad2d", "X Paddings:paddings", "Out", "paddings mode pad_value data_format",
       [](N n) { return pad_image(n, false, "pad_value"); }},
      {"pad3d", "X Paddings:paddings", "Out", "paddings mode value data_format",
       [](N n) { return pad_image(n, true, "value"); }},
      interpolation("nearest_interp"),
      interpolation("nearest_interp_v2"),
      interpolation("linear_interp_v2"),
      interpolation("bilinear_interp"),
      interpolation("bilinear_interp_v2"),
      interpolation("trilinear_interp_v2"),
      interpolation("bicubic_interp_v2"),
      unary("pixel_shuffle", "upscale_factor data_format", pixel_shuffle),
      unary("channel_shuffle", "groups data_format", channel_shuffle),
      unary("shuffle_channel", "group",
            [](X x, N n) { return shuffle_channels(x, positive(n, "group")); }),
  };
}

}  // namespace cinter::paddle
