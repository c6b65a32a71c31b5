#include "hlir/ops/resize.h"

#include <bit>
#include <cmath>

#include "hlir/ops/indexing.h"
#include "hlir/ops/reduction.h"
#include "hlir/ops/slicing.h"
#include "hlir/tracing/known_values.h"

namespace cinter::hlir {
namespace {

using Filter = Resampling::Filter;
using Grid = Resampling::Grid;
using Rounding = Resampling::Rounding;
using enum Resampling::Arithmetic;

Value wide(const Value& x) { return cast(x, DType::f64); }
Value real(const Dim& size) { return wide(size_value(size)); }
Value counting(const Dim& size) { return wide(iota({size})); }

/// Where each element of the result lies in the input, in the dtype of the arithmetic.
Value source_positions(const Dim& old_size, const ResizedAxis& axis, const Resampling& how) {
  const DType dtype = how.arithmetic == exact ? DType::f64 : DType::f32;
  const auto number = [&](double x) { return full({}, Scalar(x).cast(dtype)); };
  const Value i = cast(counting(axis.size), dtype);
  const Value from = cast(real(old_size), dtype);
  const Value to = cast(real(axis.size), dtype);
  const Value scale = axis.scale ? number(*axis.scale) : to / from;
  const auto unscaled = [&](const Value& at) {
    if (how.arithmetic == multiplied)
      return at * select(to > 1, axis.scale ? number(1 / *axis.scale) : from / to, 0);
    // Dividing last, a position that is a whole or a half number comes out as one.
    return how.arithmetic == exact && !axis.scale ? at * from / to : at / scale;
  };
  switch (how.grid) {
    case Grid::half_pixel: return unscaled(i + 0.5) - 0.5;
    case Grid::half_pixel_symmetric: {
      const Value shift = from / 2 * (1 - to / (scale * from));
      return cast(wide(shift) + (wide(i) + 0.5) / wide(scale) - 0.5, dtype);
    }
    case Grid::pytorch_half_pixel: return select(to > 1, unscaled(i + 0.5) - 0.5, 0);
    case Grid::pixel_centre: return unscaled(i + 0.5);
    case Grid::asymmetric: return unscaled(i);
    case Grid::align_corners:
      return select(
          to > 1,
          how.arithmetic == multiplied ? i * ((from - 1) / (to - 1)) : i * (from - 1) / (to - 1),
          0);
    default:
      return select(to > 1,
                    axis.start * (from - 1) + i * (axis.end - axis.start) * (from - 1) / (to - 1),
                    (axis.start + axis.end) / 2 * (from - 1));
  }
}

Value nearest(const Value& position, const ResizedAxis& axis, const Resampling& how) {
  const double half = how.arithmetic == divided ? 0.5 + 1e-6 : 0.5;
  switch (how.rounding) {
    case Rounding::floor: return map(ScalarOp::floor, {position});
    case Rounding::ceil: return map(ScalarOp::ceil, {position});
    case Rounding::half_down: return map(ScalarOp::ceil, {position - half});
    case Rounding::half_up: return map(ScalarOp::floor, {position + half});
    default: return map(axis.scale.value_or(1) < 1 ? ScalarOp::ceil : ScalarOp::floor, {position});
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
bool repeats_elements(const Resampling& how, uint64_t factor) {
  if (how.filter != Filter::nearest) return false;
  if (how.arithmetic == multiplied && !std::has_single_bit(factor)) return false;
  if (how.grid == Grid::asymmetric || how.grid == Grid::pixel_centre)
    return how.rounding == Rounding::floor || how.rounding == Rounding::by_scale;
  return (how.grid == Grid::half_pixel || how.grid == Grid::pytorch_half_pixel) &&
         (how.rounding == Rounding::half_down || how.rounding == Rounding::half_up);
}

Value interpolate(const Value& x, int d, const Value& positions, double narrowing,
                  const Resampling& how) {
  const int64_t reach = std::llround(std::ceil((how.filter == Filter::linear ? 1 : 2) / narrowing));
  const Value column = unsqueeze(positions, {1});
  const Value taps = map(ScalarOp::floor, {column}) + (counting(2 * reach) + (1 - reach));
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
  if (!decide_at_most(0, axis.size) || axis.scale.value_or(1) <= 0)
    fail<ShapeError>("cannot resize axis {} of {} to {}", d, x, axis.size);
  const auto factor = lang::exact_quotient(axis.size, size).value_or(0).constant().value_or(0);
  if (factor > 0 && axis.scale.value_or(factor) == static_cast<double>(factor)) {
    const bool is_unchanged =
        factor == 1 && how.grid != Grid::pixel_centre && axis.start == 0 && axis.end == 1;
    if (is_unchanged || repeats_elements(how, factor)) return repeat(x, d, factor);
  }
  if (axis.size == 0) return narrow(x, d, 0, 0);
  if (!decide_at_most(1, size)) fail<ShapeError>("axis {} of {} is empty", d, x);
  const Value positions = wide(source_positions(size, axis, how));
  if (how.filter == Filter::nearest) return take_clamped(x, nearest(positions, axis, how), d);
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
  const DType precision = Scalar(scale).cast(DType::f32).real() == scale ? DType::f32 : DType::f64;
  const Value product = cast(cast(size_value(size), DType::f64) * scale, precision);
  return computed_sizes(cast(product, DType::i64))[0];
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
  // A scale a little over 1 may leave a short axis as it is.
  const auto may_keep_size = [&](const ResizedAxis& axis) {
    return axis.size == x.dim(axis.axis) || (axis.scale > 1 && axis.scale < 2);
  };
  const bool may_stay = how.grid != Grid::crop && std::ranges::all_of(axes, may_keep_size);
  Index growth = 0;
  for (const ResizedAxis& axis : axes) growth = growth + axis.size - x.dim(axis.axis);
  if (may_stay && !lang::is_computed(growth) && decide_equal(growth, 0, false)) return x;
  const bool blends = how.filter != Filter::nearest;
  const bool rounds = blends && !is_float(x.dtype());
  Value y = rounds ? cast(x, DType::f64) : blends ? widen(x) : x;
  for (size_t n = 0; n < axes.size(); ++n) y = resize_axis(y, dims[n], axes[n], how);
  for (size_t n = 0; n < axes.size() && how.grid == Grid::crop; ++n) {
    const Dim& size = x.dim(dims[n]);
    const Value at = lined_up(wide(source_positions(size, axes[n], how)), y, dims[n]);
    y = select((at < 0) | (at > real(size - 1)), how.outside, y);
  }
  if (rounds) {
    y = clamp(map(ScalarOp::rint, {y}), identity_of(Combine::max, x.dtype()).real(),
              identity_of(Combine::min, x.dtype()).real());
  }
  y = cast(y, x.dtype());
  if (!may_stay || !lang::is_computed(growth)) return y;
  const Value same = reindex(x, y.shape(), [&](Indices at) {
    for (const int d : dims) at[d] = min(at[d], x.dim(d) - 1);
    return at;
  });
  return select(equal(size_value(growth), 0), same, y);
}

}  // namespace cinter::hlir
