// Sampling images at positions that data decides.
#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

using Filter = Resampling::Filter;
enum class Outside { zeros, border, reflection };

/// The pixels that one spatial dim contributes to each sample, with the taps as the last dim.
struct Taps {
  Value pixels, weights;
};

/// Folds a position back and forth into [low, high].
Value reflected(const Value& position, const Value& low, const Value& high) {
  const Value range = high - low;
  const Value phase = truncated_remainder(abs(position - low), 2 * range);
  return low + select(range > 0, minimum(phase, 2 * range - phase), 0);
}

/// `position` runs from -1 to 1 across `size` pixels.
Taps taps_at(const Value& position, const Dim& size, const OpNode& n) {
  const auto filter = n.choice<Filter>("mode", {{"linear", Filter::linear},
                                                {"bilinear", Filter::linear},
                                                {"nearest", Filter::nearest},
                                                {"cubic", Filter::cubic},
                                                {"bicubic", Filter::cubic}});
  const auto outside = n.choice<Outside>("padding_mode", {{"zeros", Outside::zeros},
                                                          {"border", Outside::border},
                                                          {"reflection", Outside::reflection}});
  const Value last = cast(size_value(size - 1), position.dtype());
  const Value low = full({}, Scalar(n.flag("align_corners") ? 0 : -0.5).cast(position.dtype()));
  const Value high = last - low;
  const auto folded = [&](const Value& x) {
    if (outside == Outside::zeros) return x;
    return clamp(outside == Outside::border ? x : reflected(x, low, high), 0, last);
  };
  Value centre = unsqueeze(((position + 1) * (high - low) + 2 * low) / 2, {-1});
  if (filter == Filter::linear) centre = folded(centre);  // The others fold only their pixels.
  const int64_t count = filter == Filter::nearest ? 1 : filter == Filter::linear ? 2 : 4;
  const Value offsets = iota({count}, [&](const Indices& at) { return at[0] - (count - 1) / 2; });
  const Value pixels = map(filter == Filter::nearest ? ScalarOp::rint : ScalarOp::floor, {centre}) +
                       cast(offsets, centre.dtype());
  const Value distance = abs(pixels - centre);
  Value weights = filter == Filter::cubic    ? cubic_weight(distance, -0.75)
                  : filter == Filter::linear ? 1 - distance
                                             : 1 + zeros(distance.shape(), distance.dtype());
  if (outside == Outside::zeros) weights = select((pixels >= 0) & (pixels <= last), weights, 0);
  return {clamp(cast(folded(pixels), DType::i64), 0, size_value(size - 1)), weights};
}

Value import_grid_sample(const OpNode& n) {
  const Value& x = n.input(0);
  require_float(x, "it");
  require_rank(n.input(1), x.rank(), "the grid");
  const auto dims = static_cast<int>(spatial_rank(x));
  Shape shape = n.input(1).shape();
  shape.front() = x.dim(0);
  shape.back() = dims;
  const Value grid = widen(conform(n.input(1), shape, "the grid"));
  // The samples are [batch, channels, positions..., taps...].
  shape.pop_back();
  shape.insert(shape.begin() + 1, x.dim(1));
  std::vector<Taps> taps;
  for (int d = 0; d < dims; ++d) {
    if (!decide_at_most(1, x.dim(2 + d))) fail<ShapeError>("cannot sample {}", x);
    taps.push_back(taps_at(pick(grid, -1, dims - 1 - d), x.dim(2 + d), n));
    shape.push_back(taps.back().pixels.dim(-1));
  }
  const auto spread = [&](const Value& each, int d) {
    return reindex(each, shape, [&](const Indices& at) {
      Indices source(at.begin() + 1, at.begin() + x.rank());
      source[0] = at[0];
      source.push_back(at[x.rank() + d]);
      return source;
    });
  };
  Values operands = {widen(x)};
  for (int d = 0; d < dims; ++d) operands.push_back(spread(taps[d].pixels, d));
  const IndexMap where(shape, [&](Indices at) {
    at.resize(2);
    for (int d = 0; d < dims; ++d) at.push_back(lookup(d));
    return at;
  });
  Value samples = make(Gather{where}, operands);
  Ints tap_axes;
  for (int d = 0; d < dims; ++d) {
    const Value weights = spread(cast(taps[d].weights, samples.dtype()), d);
    samples = select(equal(weights, 0), 0, samples * weights);
    tap_axes.push_back(x.rank() + d);
  }
  return cast(reduce(Combine::sum, samples, tap_axes), x.dtype());
}

Value import_affine_grid(const OpNode& n) {
  const Shape size = known_sizes(n.input(1));
  const auto dims = std::ssize(size) - 2;
  if (dims != 2 && dims != 3) fail<ShapeError>("[{}] is no size of an image", join(size, ","));
  const Value theta = widen(conform(n.input(0), {size[0], dims, dims + 1}, "theta"));
  const auto column = [&](int64_t k) {
    return unsqueeze(pick(theta, 2, k), dims == 2 ? Ints{1, 2} : Ints{1, 2, 3});
  };
  Value grid = column(dims);
  // The coordinates of a point start with the innermost dim.
  for (int64_t k = 0; k < dims; ++k) {
    Shape shape(k + 2, 1);
    shape[0] = size[dims + 1 - k];
    const Value doubled = iota(shape, [&](const Indices& at) { return 2 * at[0] + 1 - shape[0]; });
    const Value span =
        cast(size_value(shape[0] - (n.flag("align_corners") ? 1 : 0)), theta.dtype());
    grid = grid + column(k) * select(span > 0, cast(doubled, theta.dtype()) / span, -1);
  }
  return cast(grid, n.input(0).dtype());
}

/// The opposite of cutting an image into windows. Where they overlap, they add up.
Value import_col2im(const OpNode& n) {
  const Value& x = n.input(0);
  require_rank(x, 3, "the input");
  const Ints block = known_integers(n.input(2));
  const Shape taps(block.begin(), block.end());
  Shape shape = {x.dim(0), x.dim(1) / max(lang::product(taps), 1)};
  append(shape, known_sizes(n.input(1)));
  const WindowAxes axes = place_windows(zeros(shape, x.dtype()), taps, window_of(n));
  Shape columns = {shape[0], shape[1]};
  append(columns, taps);
  Margins margins(2);
  for (size_t d = 0; d < axes.size(); ++d) {
    columns.push_back(axes[d].count);
    shape[2 + d] = axes[d].margin.before + shape[2 + d] + axes[d].margin.after;
    margins.push_back({-axes[d].margin.before, -axes[d].margin.after});
  }
  const IndexMap where(columns, [&](Indices at) {
    for (size_t d = 0; d < axes.size(); ++d)
      at[2 + d] = at[2 + d] * axes[d].dilation + at[2 + axes.size() + d] * axes[d].stride;
    at.resize(shape.size());
    return at;
  });
  return pad(
      scatter(zeros(shape, x.dtype()), reshape(x, columns), {}, {where, Combine::sum, false}),
      margins);
}

Value import_roi_align(const OpNode& n) {
  const std::string origin = "coordinate_transformation_mode";
  const bool half_pixel =
      n.has(origin) ? n.choice<bool>(origin, {{"half_pixel", true}, {"output_half_pixel", false}})
                    : n.opset >= 16;
  return roi_align(n.input(0), n.input(1), n.input(2),
                   {.height = n.integer("output_height", 1),
                    .width = n.integer("output_width", 1),
                    .samples = n.integer("sampling_ratio", 0),
                    .scale = n.real("spatial_scale", 1),
                    .half_pixel = half_pixel,
                    .takes_largest = n.choice<bool>("mode", {{"avg", false}, {"max", true}})});
}

Value import_deform_conv(const OpNode& n) {
  return deform_conv(n.input(0), n.input(1), n.optional_input(3), n.input(2), n.optional_input(4),
                     conv_of(n, n.input(1)), n.integer("offset_group", 1));
}

}  // namespace

Entries grid_operators() {
  return {
      {"GridSample", "align_corners mode padding_mode", import_grid_sample},
      {"AffineGrid", "align_corners", import_affine_grid},
      {"Col2Im", "dilations pads strides", import_col2im},
      {"DeformConv", "dilations group kernel_shape offset_group pads strides", import_deform_conv},
      {"RoiAlign",
       "coordinate_transformation_mode mode output_height output_width sampling_ratio "
       "spatial_scale",
       import_roi_align},
  };
}

}  // namespace cinter::onnx
