#include "hlir/ops/pooling.h"

#include "hlir/ops/indexing.h"
#include "hlir/ops/reduction.h"

namespace cinter::hlir {
namespace {

Ints last_axes(size_t count) {
  Ints axes;
  while (axes.size() < count) axes.push_back(-1 - std::ssize(axes));
  return axes;
}

Value combine_windows(Combine combine, const Value& x, const WindowAxes& axes) {
  const Value windows =
      sliding_windows(x, axes, full({}, identity_of(combine, widen(x).dtype()).cast(x.dtype())));
  return reduce(combine, windows, last_axes(axes.size()));
}

/// A function of the position along one axis of x, in its dtype and ready to broadcast against it.
Value along(const Value& x, size_t axis, const std::function<Index(const Index&)>& function) {
  Shape shape(x.rank() - axis, 1);
  shape[0] = x.shape()[axis];
  if (const auto same = function(coordinates(shape)[0]).constant())
    return full({}, Scalar(*same).cast(x.dtype()));
  return cast(iota(shape, [&](const Indices& at) { return function(at[0]); }), x.dtype());
}

Value adapt_axis(Pooling kind, const Value& x, int axis, int64_t count) {
  const Dim& size = x.dim(axis);
  if (count < 1 || !decide_at_most(1, size))
    fail<ShapeError>("cannot pool axis {} of {} to {} elements", axis, x, count);
  const auto start = [&](const Index& window) { return window * size / count; };
  const auto end = [&](const Index& window) { return lang::ceil_div((window + 1) * size, count); };
  const bool is_even = size % count == 0;
  Shape shape = x.shape();
  shape[axis] = count;
  shape.push_back(is_even ? size / count : lang::ceil_div(size, count) + 1);
  // A short window repeats its last element.
  const Value windows = reindex(x, shape, [&](Indices at) {
    at[axis] = min(start(at[axis]) + at.back(), end(at[axis]) - 1);
    at.pop_back();
    return at;
  });
  if (kind == Pooling::max) return reduce(Combine::max, windows, {-1});
  if (is_even) return mean(windows, {-1});
  const Value left =
      iota(shape, [&](const Indices& at) { return end(at[axis]) - start(at[axis]) - at.back(); });
  const Value sums = reduce(Combine::sum, select(left > 0, windows, 0), {-1});
  return sums / along(sums, axis, [&](const Index& at) { return end(at) - start(at); });
}

}  // namespace

Value max_pool(const Value& x, const Shape& taps, const Window& window) {
  return combine_windows(Combine::max, x, place_windows(x, taps, window));
}

Value max_pool_labels(const Value& x, const Value& labels, const Shape& taps,
                      const Window& window) {
  const WindowAxes axes = place_windows(x, taps, window);
  const auto in_rows = [&](const Value& each, const Operand& outside) {
    const Value windows = sliding_windows(each, axes, outside);
    Shape shape(windows.shape().begin(), windows.shape().begin() + x.rank());
    shape.push_back(lang::product(taps));
    return reshape(windows, shape);
  };
  const Value candidates = in_rows(labels, -1);
  const Value values = in_rows(x, 0);
  const Value largest = unsqueeze(combine_windows(Combine::max, x, axes), {-1});
  const Value wins = (equal(values, largest) | not_equal(values, values)) & (candidates >= 0);
  const Value first = arg_extreme(Combine::max, cast(wins, DType::i32), -1, true);
  return squeeze(take_along(candidates, first, -1), {-1});
}

Value average_pool(const Value& x, const Shape& taps, const Window& window, bool exclusive) {
  require_float(x, "average pooling");
  const WindowAxes axes = place_windows(x, taps, window);
  return in_full_precision(x, [&](const Value& wide) {
    const Value sums = combine_windows(Combine::sum, wide, axes);
    Value divisor = full({}, Scalar(1).cast(wide.dtype()));
    for (size_t d = 0; d < axes.size(); ++d) {
      const WindowAxis& axis = axes[d];
      const Index low = exclusive ? axis.margin.before : 0;
      const Index high =
          axis.margin.before + x.shape()[2 + d] + (exclusive ? 0 : axis.margin.after);
      divisor = divisor * along(sums, 2 + d, [&](const Index& at) {
                  const auto taps_below = [&](const Index& bound) {
                    const Index count = lang::ceil_div(bound - at * axis.stride, axis.dilation);
                    return min(max(count, 0), axis.taps);
                  };
                  return taps_below(high) - taps_below(low);
                });
    }
    return sums / divisor;
  });
}

Value sum_pool(const Value& x, const Shape& taps, const Window& window) {
  return combine_windows(Combine::sum, x, place_windows(x, taps, window));
}

Value global_pool(Pooling kind, const Value& x) {
  const Ints axes = last_axes(spatial_rank(x));
  return kind == Pooling::max ? reduce(Combine::max, x, axes, true) : mean(x, axes, true);
}

Value adaptive_pool(Pooling kind, const Value& x, const Ints& sizes) {
  if (sizes.size() != spatial_rank(x))
    fail<ShapeError>("cannot pool {} to [{}]", x, join(sizes, ","));
  if (sizes == Ints(sizes.size(), 1)) return global_pool(kind, x);
  return in_full_precision(x, [&](Value y) {
    for (int axis = 2; axis < x.rank(); ++axis) y = adapt_axis(kind, y, axis, sizes[axis - 2]);
    return y;
  });
}

}  // namespace cinter::hlir
