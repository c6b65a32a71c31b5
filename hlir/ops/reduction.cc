#include "hlir/ops/reduction.h"

#include <numeric>

#include "hlir/ops/indexing.h"

namespace cinter::hlir {

Value reduce(Combine combine, const Value& x, const Ints& axes, bool keep_dims) {
  std::vector<int> sorted = normalise_axes(axes, x.rank());
  if (sorted.empty()) return x;
  std::ranges::sort(sorted);
  const Value result =
      in_full_precision(x, [&](const Value& y) { return make(Reduce{combine, sorted}, {y}); });
  return keep_dims ? unsqueeze(result, axes) : result;
}

Value mean(const Value& x, const Ints& axes, bool keep_dims) {
  const Dim count = lang::product(transformed(axes, [&](int64_t axis) { return x.dim(axis); }));
  return in_full_precision(x, [&](const Value& y) {
    return reduce(Combine::sum, y, axes, keep_dims) / cast(size_value(count), y.dtype());
  });
}

Ints all_axes(const Value& x) {
  Ints axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Value arg_extreme(Combine min_or_max, const Value& x, int64_t axis, bool keep_dims,
                  bool last_of_ties) {
  const int d = normalise_axis(axis, x.rank());
  if (!decide_at_most(1, x.dim(d)))
    fail<ShapeError>("axis {} of {} has no element to pick", axis, x);
  Value wins = equal(x, reduce(min_or_max, x, {d}, true));
  if (is_float(x.dtype())) wins = wins | not_equal(x, x);
  const Value position = iota(x.shape(), [&](const Indices& at) { return at[d]; });
  const Value loser = size_value(last_of_ties ? 0 : x.dim(d) - 1);
  return reduce(last_of_ties ? Combine::max : Combine::min, select(wins, position, loser), {d},
                keep_dims);
}

Value argsort(const Value& x, int64_t axis, bool descending) {
  const Value keys =
      is_float(x.dtype()) || x.dtype() == DType::u64 ? widen(x) : cast(x, DType::i64);
  return move_axis(make(Sort{descending}, {move_axis(keys, axis, -1)}), -1, axis);
}

Value sort(const Value& x, int64_t axis, bool descending) {
  return take_along(x, argsort(x, axis, descending), axis);
}

TopK top_k(const Value& x, const Dim& k, int64_t axis, bool largest) {
  if (!decide_at_most(0, k) || !decide_at_most(k, x.dim(axis)))
    fail<ShapeError>("cannot take {} elements from axis {} of {}", k, axis, x);
  const Value positions = narrow(argsort(x, axis, largest), axis, 0, k);
  return {take_along(x, positions, axis), positions};
}

}  // namespace cinter::hlir
