#include "hlir/ops/selection.h"

#include "hlir/ops/indexing.h"
#include "hlir/ops/math.h"
#include "hlir/ops/reduction.h"
#include "hlir/ops/scan.h"
#include "hlir/tracing/computed_sizes.h"

namespace cinter::hlir {
namespace {

/// For each position of a permutation, where it occurs.
Value inverse_of(const Value& order) {
  const Value numbers = iota(order.shape());
  return put(zeros(order.shape(), DType::i64), numbers, order, 0, std::nullopt, true);
}

/// Whether each row differs from the one before it.
Value starts_a_run(const Value& rows) {
  const Value before = reindex(rows, rows.shape(),
                               [](const Indices& at) { return Indices{max(at[0] - 1, 0), at[1]}; });
  const Value differs = not_equal(rows, before) & ~(is_nan(rows) & is_nan(before));
  const Value number = iota({rows.dim(0)});
  return equal(number, 0) | (reduce(Combine::sum, cast(differs, DType::i64), {1}) > 0);
}

}  // namespace

Value flat_nonzero(const Value& x) {
  // Exporters repeat this for each use of a mask, and the results must agree in their size.
  const Value* known = recall(
      [&](Level& level) { return level.nonzeros.contains(x) ? &level.nonzeros.at(x) : nullptr; });
  if (known != nullptr) return *known;
  const Dim length = element_count(x);
  const Values found =
      make_all(Extern{"cinter_find_true", {length}, {{DType::i64, {length}}, {DType::i64, {}}}},
               {x.dtype() == DType::boolean ? x : not_equal(x, 0)});
  const Value positions = narrow(found[0], 0, 0, define_size(found[1]));
  return Trace::current().levels().back().nonzeros[x] = positions;
}

Value nonzero(const Value& x) {
  Value rest = flat_nonzero(x);
  if (x.rank() == 0) return zeros({rest.dim(0), 0}, DType::i64);
  Values coordinates(x.rank());
  for (int d = x.rank() - 1; d > 0; --d) {
    const Value size = size_value(max(x.dim(d), 1));
    coordinates[d] = map(ScalarOp::rem, {rest, size});
    rest = map(ScalarOp::div, {rest, size});
  }
  coordinates[0] = rest;
  return stack(coordinates, 1);
}

Value compress(const Value& x, const Value& keep, int64_t axis) {
  require_rank(keep, 1, "the condition");
  const Value positions = flat_nonzero(keep);
  const bool fits = lang::provably_nonnegative(x.dim(axis) - keep.dim(0));
  return take(x, fits ? positions : checked_positions(positions, x.dim(axis), false), axis);
}

Unique unique(const Value& x, int64_t axis, bool sorted) {
  const Value slices = flatten_at(move_axis(x, axis, 0), 1);
  const Value keys = x.dtype() == DType::f64 || x.dtype() == DType::u64
                         ? slices
                         : cast(slices, is_float(x.dtype()) ? DType::f32 : DType::i64);
  const Dim& count = keys.dim(0);
  const Value order = make(Extern{"cinter_order_rows",
                                  {count, keys.dim(1), static_cast<int>(keys.dtype())},
                                  {{DType::i64, {count}}}},
                           {keys});
  const Value is_start = starts_a_run(take(keys, order, 0));
  const Value starts = flat_nonzero(is_start);
  const Value ends = narrow(concat({starts, sizes_tensor({count})}, 0), 0, 1, starts.dim(0));
  const Value run =
      running_total(Combine::sum, cast(is_start, DType::i64), 0, Direction::forward) - 1;
  Unique result{{}, take(order, starts, 0), take(run, inverse_of(order), 0), ends - starts};
  if (!sorted) {
    const Value by_first = argsort(result.first, 0, false);
    result = {{},
              take(result.first, by_first, 0),
              take(inverse_of(by_first), result.inverse, 0),
              take(result.counts, by_first, 0)};
  }
  result.values = take(x, result.first, axis);
  return result;
}

Value non_max_suppression(const Value& boxes, const Value& scores, const Dim& most,
                          const Value& overlap, const Value& least_score) {
  require_rank(scores, 3, "the scores");
  const Dim &images = scores.dim(0), &classes = scores.dim(1), &count = scores.dim(2);
  const auto single = [](const Value& x) { return cast(x, DType::f32); };
  const Values corners = split(single(conform(boxes, {images, count, 4}, "the boxes")), 2, 2);
  const Dim each = min(most, count);
  const Values found = make_all(
      Extern{"cinter_suppress_boxes",
             {images, classes, count, each},
             {{DType::i64, {images * classes * each, 3}}, {DType::i64, {}}, {DType::i64, {count}}}},
      {concat({minimum(corners[0], corners[1]), maximum(corners[0], corners[1])}, 2),
       single(scores), single(reshape(overlap, {})), single(reshape(least_score, {}))});
  return narrow(found[0], 0, 0, define_size(found[1]));
}

}  // namespace cinter::hlir
