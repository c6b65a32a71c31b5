#include "hlir/ops/indexing.h"

#include "hlir/ops/elementwise.h"
#include "hlir/ops/shape.h"

namespace cinter::hlir {
namespace {

/// The map of `take` and `put`, and the positions spread over its domain.
std::pair<IndexMap, Value> slices_at(const Value& x, const Value& positions, int64_t axis) {
  const int d = normalise_axis(axis, x.rank());
  const int end = d + positions.rank();
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + d), positions.shape().begin(), positions.shape().end());
  IndexMap map(shape, [&](Indices at) {
    at.insert(at.erase(at.begin() + d, at.begin() + end), lookup(0));
    return at;
  });
  const auto own = [&](const Indices& at) { return Indices(at.begin() + d, at.begin() + end); };
  return {std::move(map), reindex(positions, shape, own)};
}

}  // namespace

Value checked_positions(const Value& indices, const Dim& size, bool negative_wraps) {
  const Index low = negative_wraps ? -size : 0;
  const Value valid =
      checked(indices, low, size - 1, fmt::format("index {{}} is outside [{}, {})", low, size));
  return negative_wraps ? select(valid < 0, valid + size_value(size), valid) : valid;
}

Value take(const Value& x, const Value& positions, int64_t axis) {
  auto [map, spread] = slices_at(x, positions, axis);
  return make(Gather{std::move(map)}, {x, spread});
}

Value take_along(const Value& x, const Value& positions, int64_t axis) {
  require_rank(positions, x.rank(), "the index tensor");
  const int d = normalise_axis(axis, x.rank());
  IndexMap map(positions.shape(), [&](Indices at) {
    at[d] = lookup(0);
    return at;
  });
  return make(Gather{std::move(map)}, {x, positions});
}

Value put(const Value& x, const Value& updates, const Value& positions, int64_t axis,
          std::optional<Combine> combine, bool unique) {
  const auto [map, spread] = slices_at(x, positions, axis);
  return scatter(x, conform(updates, map.domain, "the updates"), {spread}, {map, combine, unique});
}

Value overwrite(const Value& x, const Value& updates,
                const std::function<Indices(Indices)>& function) {
  return scatter(x, updates, {}, {{updates.shape(), function}, std::nullopt, true});
}

Value scatter(const Value& x, const Value& updates, const Values& positions, Scatter how) {
  if (updates.dtype() != x.dtype()) fail<ShapeError>("cannot write {} into {}", updates, x);
  Values operands = how.combine ? Values{widen(x), widen(updates)} : Values{x, updates};
  append(operands, positions);
  return cast(make(std::move(how), operands), x.dtype());
}

Value embedding(const Value& table, const Value& ids, int64_t padding_index) {
  require_rank(table, 2, "the embedding table");
  const Value valid = checked(ids, 0, table.dim(0) - 1,
                              fmt::format("id {{}} is outside the table of {} rows", table.dim(0)));
  const Value rows = take(table, valid, 0);
  return padding_index == -1 ? rows : select(unsqueeze(equal(valid, padding_index), {-1}), 0, rows);
}

}  // namespace cinter::hlir
