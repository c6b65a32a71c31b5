#include "hlir/ops/convolution.h"

#include <utility>

#include "hlir/ops/indexing.h"
#include "hlir/ops/linear.h"

namespace cinter::hlir {
namespace {

/// There are so many letters for each kind of spatial label.
constexpr size_t kMaxDims = 8;

std::string labels_from(char first, size_t count) {
  std::string labels;
  while (labels.size() < count) labels += static_cast<char>(first + labels.size());
  return labels;
}

void require_weight(const Value& x, const Value& weight, int64_t groups, bool transposed) {
  if (spatial_rank(x) > kMaxDims) fail<UnsupportedError>("a convolution of {}", x);
  const bool fits = groups >= 1 && weight.rank() == x.rank() && weight.dtype() == x.dtype() &&
                    decide_equal(weight.dim(0) % groups, 0) &&
                    decide_equal(x.dim(1), transposed ? weight.dim(0) : weight.dim(1) * groups);
  if (!fits) fail<ShapeError>("the weight {} does not fit {} in {} groups", weight, x, groups);
}

/// Splits an axis into the groups and what each has.
Value grouped(const Value& x, int axis, int64_t groups, const Dim& each) {
  Shape shape = x.shape();
  shape[axis] = each;
  shape.insert(shape.begin() + axis, groups);
  return reindex(x, shape, [&](Indices at) {
    at[axis + 1] = at[axis] * each + at[axis + 1];
    at.erase(at.begin() + axis);
    return at;
  });
}

/// `weight` is [groups, out, in, taps...]. The result is [batch, groups, out, windows...].
Value correlate(const Value& x, const WindowAxes& axes, const Value& weight) {
  const std::string windows = labels_from('A', axes.size());
  const std::string taps = labels_from('K', axes.size());
  const Value patches =
      grouped(sliding_windows(x, axes, 0), 1, specialise(weight.dim(0)), weight.dim(2));
  // The channels are summed innermost, where they are adjacent in a layout with channels last.
  return contract(move_axis(patches, 2, -1), "ng" + windows + taps + "c", weight, "gmc" + taps,
                  "ngm" + windows);
}

/// Joins the groups of [batch, groups, out, spatial...], adds the bias and rounds.
Value finish(const Value& sums, const Value& bias, DType dtype) {
  Shape shape = sums.shape();
  shape[2] = shape[1] * shape[2];
  shape.erase(shape.begin() + 1);
  const Value y = reshape(sums, shape);
  return cast(bias ? y + widen(per_channel(bias, y, "the bias")) : y, dtype);
}

/// What a transposed convolution keeps of one dim, had it cut nothing off.
struct Kept {
  Index start;
  Dim length;
};

Kept kept_part(const ConvTranspose& op, const Window& how, size_t d, const Dim& size,
               const Dim& taps) {
  const int64_t extra = op.output_padding.empty() ? 0 : op.output_padding[d];
  if (extra < 0) fail<ShapeError>("the output padding {} is negative", extra);
  const Dim whole = (size - 1) * how.strides[d] + (taps - 1) * how.dilations[d] + 1 + extra;
  const bool is_given = how.padding == Window::Padding::given;
  Dim length = is_given ? whole - how.pads_before[d] - how.pads_after[d] : size * how.strides[d];
  if (!is_given && op.only_cuts) length = min(length, whole);
  if (!op.output_size.empty()) length = op.output_size[d];
  if (!decide_at_most(1, length))
    fail<ShapeError>("the result would have {} elements in spatial dim {}", length, d);
  if (is_given) return {how.pads_before[d], length};
  const Index cut = max(whole - length, 0);
  return {(how.padding == Window::Padding::same_upper ? cut : cut + 1) / 2, length};
}

/// The taps of `axis` at `dilation` apart, with zeros between them and up to `length`.
Value spread_taps(const Value& weight, int axis, int64_t dilation, const Dim& length) {
  Shape shape = weight.shape();
  if (std::exchange(shape[axis], length) == length) return weight;
  return overwrite(zeros(shape, weight.dtype()), weight, [&](Indices at) {
    at[axis] = at[axis] * dilation;
    return at;
  });
}

}  // namespace

Value Conv::expand(const Values& operands) const {
  const Value& x = operands[0];
  const Value& weight = operands[1];
  require_weight(x, weight, groups, false);
  const WindowAxes axes =
      place_windows(x, {weight.shape().begin() + 2, weight.shape().end()}, window);
  return finish(correlate(x, axes, grouped(weight, 0, groups, weight.dim(0) / groups)), operands[2],
                x.dtype());
}

// Element `stride * q + r` of the result is the sum over j of `x[q - j] * weight[stride * j + r]`.
// That is a plain convolution with an output channel for each phase r, so the input needs no zeros
// between its elements.
Value ConvTranspose::expand(const Values& operands) const {
  const Value& x = operands[0];
  require_weight(x, operands[1], groups, true);
  const size_t dims = spatial_rank(x);
  const Window how = window.completed(dims);
  for (const size_t given : {output_padding.size(), output_size.size()}) {
    if (given != 0 && given != dims)
      fail<ShapeError>("the output's padding and size need {} entries, not {}", dims, given);
  }
  Value weight = grouped(operands[1], 0, groups, operands[1].dim(0) / groups);
  const Dim out = weight.dim(2);
  const Shape phases(how.strides.begin(), how.strides.end());
  const Dim phase_count = lang::product(phases);
  WindowAxes axes;
  Indices offsets;
  Shape weight_shape = {groups, phase_count * out, weight.dim(1)};
  Shape result_shape = {x.dim(0), groups, out};
  for (size_t d = 0; d < dims; ++d) {
    const int64_t stride = how.strides[d];
    const Dim& size = x.shape()[2 + d];
    WindowAxis axis{weight.shape()[3 + d], 0, 1, how.dilations[d], {}};
    const Kept kept = kept_part(*this, how, d, size, axis.taps);
    if (stride > 1) {
      axis.taps = lang::ceil_div(axis.span(), stride);
      weight = spread_taps(weight, static_cast<int>(3 + d), std::exchange(axis.dilation, 1),
                           axis.taps * stride);
    }
    const Index first = kept.start / stride;
    axis.count = lang::ceil_div(kept.start + kept.length, stride) - first;
    axis.margin.before = axis.span() - 1 - first;
    axes.push_back(axis);
    offsets.push_back(kept.start % stride);
    weight_shape.push_back(axis.taps);
    result_shape.push_back(kept.length);
  }
  const Value by_phase = reindex(weight, weight_shape, [&](const Indices& at) {
    Indices source = {at[0], at[2], at[1] % out};
    for (size_t d = 0; d < dims; ++d) {
      const Index phase =
          at[1] / (out * lang::product(std::span(phases).subspan(d + 1))) % phases[d];
      source.push_back((axes[d].taps - 1 - at[3 + d]) * phases[d] + phase);
    }
    return source;
  });
  const Value sums = reindex(correlate(x, axes, by_phase), result_shape, [&](Indices at) {
    Indices phase;
    for (size_t d = 0; d < dims; ++d) {
      phase.push_back((at[3 + d] + offsets[d]) % phases[d]);
      at[3 + d] = (at[3 + d] + offsets[d]) / phases[d];
    }
    at[2] = flatten(phases, phase) * out + at[2];
    return at;
  });
  return finish(sums, operands[2], x.dtype());
}

Value conv(const Value& x, const Value& weight, const Value& bias, const Conv& how) {
  return make_named(how, {x, weight, bias});
}

Value conv_transpose(const Value& x, const Value& weight, const Value& bias,
                     const ConvTranspose& how) {
  return make_named(how, {x, weight, bias});
}

Value per_channel(const Value& vector, const Value& x, std::string_view what) {
  Shape shape = {x.dim(1)};
  const Value checked_vector = conform(vector, shape, what);
  shape.resize(x.rank() - 1, 1);
  return reshape(checked_vector, shape);
}

}  // namespace cinter::hlir
