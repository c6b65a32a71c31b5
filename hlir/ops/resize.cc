#include "hlir/ops/resize.h"

#include <cmath>

#include "hlir/ops/indexing.h"
#include "hlir/ops/reduction.h"
#include "hlir/ops/shape.h"
#include "hlir/ops/slicing.h"
#include "hlir/trace.h"

namespace cinter::hlir {
namespace {

using Filter = Resampling::Filter;
using Grid = Resampling::Grid;
using Rounding = Resampling::Rounding;

Value real(const Dim& size) { return cast(size_value(size), DType::f64); }

Value counting(const Dim& size) {
  return cast(iota({size}, [](const Indices& at) { return at[0]; }), DType::f64);
}

/// Where each element of the result lies in the input. Every formula divides last, so that a
/// position that is a whole or a half number comes out as one.
Value source_positions(const Dim& old_size, const ResizedAxis& axis, Grid grid) {
  const Value i = counting(axis.size);
  const Value from = real(old_size);
  const Value to = axis.scale ? from * *axis.scale : real(axis.size);
  const Value centred = (i + 0.5) * from / to;
  switch (grid) {
    case Grid::half_pixel: return centred - 0.5;
    case Grid::half_pixel_symmetric: return centred - 0.5 + from * (1 - real(axis.size) / to) / 2;
    case Grid::pytorch_half_pixel: return select(to > 1, centred - 0.5, 0);
    case Grid::pixel_centre: return centred;
    case Grid::asymmetric: return i * from / to;
    case Grid::align_corners: return select(to > 1, i * (from - 1) / (to - 1), 0);
    default:
      return select(to > 1,
                    axis.start * (from - 1) + i * (axis.end - axis.start) * (from - 1) / (to - 1),
                    (axis.start + axis.end) / 2 * (from - 1));
  }
}

Value rounded(const Value& position, Rounding rounding) {
  switch (rounding) {
    case Rounding::floor: return map(ScalarOp::floor, {position});
    case Rounding::ceil: return map(ScalarOp::ceil, {position});
    case Rounding::half_down: return map(ScalarOp::ceil, {position - 0.5});
    default: return map(ScalarOp::floor, {position + 0.5});
  }
}

/// `v`, whose dim 0 runs along `axis` of `x`, ready to broadcast against x.
Value lined_up(const Value& v, const Value& x, int axis) {
  Shape shape = v.shape();
  shape.resize(x.rank() - axis, 1);
  return reshape(v, shape);
}

Value take_clamped(const Value& x, const Value& positions, int axis) {
  return take(x, clamp(cast(positions, DType::i64), 0, size_value(x.dim(axis) - 1)), axis);
}

/// Whether an enlargement by a whole factor just repeats each element.
bool repeats_elements(const Resampling& how) {
  if (how.filter != Filter::nearest) return false;
  if (how.grid == Grid::asymmetric || how.grid == Grid::pixel_centre)
    return how.rounding == Rounding::floor;
  return (how.grid == Grid::half_pixel || how.grid == Grid::pytorch_half_pixel) &&
         (how.rounding == Rounding::half_down || how.rounding == Rounding::half_up);
}

Value interpolate(const Value& x, int d, const Value& positions, double narrowing,
                  const Resampling& how) {
  const int64_t reach = std::llround(std::ceil((how.filter == Filter::linear ? 1 : 2) / narrowing));
  const Value column = unsqueeze(positions, {1});
  const Value taps = rounded(column, Rounding::floor) + (counting(2 * reach) + (1 - reach));
  const Value distance = abs(taps - column) * narrowing;
  Value weights = how.filter == Filter::linear ? maximum(1 - distance, 0)
                                               : cubic_weight(distance, how.cubic_coefficient);
  if (how.exclude_outside) weights = select((taps >= 0) & (taps < real(x.dim(d))), weights, 0);
  if (how.exclude_outside || narrowing < 1)
    weights = weights / reduce(Combine::sum, weights, {1}, true);
  const Value samples = take_clamped(x, taps, d);
  return reduce(Combine::sum, samples * lined_up(cast(weights, x.dtype()), samples, d), {d + 1});
}

Value resize_axis(const Value& x, int d, const ResizedAxis& axis, const Resampling& how) {
  const Dim& size = x.dim(d);
  if (!decide_at_most(0, axis.size, true) || axis.scale.value_or(1) <= 0)
    fail<ShapeError>("cannot resize axis {} of {} to {}", d, x, axis.size);
  const auto factor = lang::exact_quotient(axis.size, size).value_or(0).constant().value_or(0);
  if (factor > 0 && axis.scale.value_or(factor) == static_cast<double>(factor)) {
    const bool is_unchanged =
        factor == 1 && how.grid != Grid::pixel_centre && axis.start == 0 && axis.end == 1;
    if (is_unchanged || repeats_elements(how)) return repeat(x, d, factor);
  }
  if (axis.size == 0) return narrow(x, d, 0, 0);
  if (!decide_at_most(1, size, true)) fail<ShapeError>("axis {} of {} is empty", d, x);
  const Value positions = source_positions(size, axis, how.grid);
  if (how.filter == Filter::nearest) return take_clamped(x, rounded(positions, how.rounding), d);
  double narrowing = 1;
  if (how.antialias) {
    narrowing = axis.scale ? *axis.scale
                           : static_cast<double>(specialise(axis.size)) /
                                 static_cast<double>(specialise(size));
  }
  return interpolate(x, d, positions, std::min(narrowing, 1.0), how);
}

}  // namespace

Dim scaled_size(const Dim& size, double scale) {
  constexpr int64_t kDenominator = 256;
  if (!std::isfinite(scale) || scale <= 0) fail<ShapeError>("the scale {} is not positive", scale);
  if (const double numerator = scale * kDenominator; numerator == std::floor(numerator))
    return size * Scalar(numerator).integer() / kDenominator;
  return Scalar(static_cast<float>(specialise(size)) * static_cast<float>(scale)).integer();
}

Value cubic_weight(const Value& distance, double coefficient) {
  const Value& t = distance;
  const double a = coefficient;
  return select(t <= 1, ((a + 2) * t - (a + 3)) * t * t + 1,
                select(t < 2, a * (((t - 5) * t + 8) * t - 4), 0));
}

Value resize(const Value& x, const std::vector<ResizedAxis>& axes, const Resampling& how) {
  const std::vector<int> dims =
      normalise_axes(transformed(axes, std::mem_fn(&ResizedAxis::axis)), x.rank());
  const bool blends = how.filter != Filter::nearest;
  const bool rounds = blends && !is_float(x.dtype());
  Value y = rounds ? cast(x, DType::f64) : blends ? widen(x) : x;
  for (size_t n = 0; n < axes.size(); ++n) y = resize_axis(y, dims[n], axes[n], how);
  for (size_t n = 0; n < axes.size() && how.grid == Grid::crop; ++n) {
    const Dim& size = x.dim(dims[n]);
    const Value at = lined_up(source_positions(size, axes[n], how.grid), y, dims[n]);
    y = select((at < 0) | (at > real(size - 1)), how.outside, y);
  }
  if (rounds) {
    y = clamp(map(ScalarOp::rint, {y}), identity_of(Combine::max, x.dtype()).real(),
              identity_of(Combine::min, x.dtype()).real());
  }
  return cast(y, x.dtype());
}

}  // namespace cinter::hlir
