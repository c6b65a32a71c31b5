#include "hlir/ops/indexing.h"

#include "hlir/tracing/known_values.h"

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

/// The map of `take_along` and `put_along`.
IndexMap elements_at(const Value& x, const Value& positions, int64_t axis) {
  require_rank(positions, x.rank(), "the index tensor");
  const int d = normalise_axis(axis, x.rank());
  for (int other = 0; other < x.rank(); ++other) {
    if (other != d && !decide_at_most(positions.dim(other), x.dim(other)))
      fail<ShapeError>("the indices {} reach outside {} on axis {}", positions, x, other);
  }
  return {positions.shape(), [&](Indices at) {
            at[d] = lookup(0);
            return at;
          }};
}

/// The map of `gather_nd` and `scatter_nd`, and its lookups. Each column is a lookup of its own, so
/// that constant indices that count evenly become plain subscripts.
std::pair<IndexMap, Values> slices_at_rows(const Value& x, const Value& indices, int64_t shared) {
  const int64_t rows = indices.rank() - 1;
  const int64_t columns = rows < 0 ? 0 : specialise(indices.dim(-1));
  if (shared < 0 || shared > rows || shared + columns > x.rank())
    fail<ShapeError>("the indices {} do not fit {} with {} batch dims", indices, x, shared);
  Shape shape = indices.shape();
  std::copy_n(x.shape().begin(), shared, shape.begin());
  const Value table = conform(indices, shape, "the indices");
  shape.pop_back();
  append(shape, std::span(x.shape()).subspan(shared + columns));
  Values lookups;
  for (int64_t k = 0; k < columns; ++k) {
    const Value column = checked_positions(pick(table, -1, k), x.dim(shared + k), true);
    lookups.push_back(reindex(
        column, shape, [&](const Indices& at) { return Indices(at.begin(), at.begin() + rows); }));
  }
  IndexMap map(shape, [&](const Indices& at) {
    Indices source(at.begin(), at.begin() + shared);
    for (int64_t k = 0; k < columns; ++k) source.push_back(lookup(k));
    source.insert(source.end(), at.begin() + rows, at.end());
    return source;
  });
  return {std::move(map), std::move(lookups)};
}

/// One position that follows from a loop's counter, and is known to lie below `size`.
std::optional<Index> counted_position(const Value& indices, const Dim& size) {
  if (Trace::current().levels().size() == 1 || element_count(indices) != 1) return std::nullopt;
  const auto elements = is_integer(indices.dtype()) ? symbolic_elements(indices) : std::nullopt;
  if (!elements || !lang::is_computed(elements->at(0))) return std::nullopt;
  const auto is_inside = [&](const Dim& same) {
    return lang::provably_less(elements->at(0), same);
  };
  return lang::provably_nonnegative(elements->at(0)) &&
                 std::ranges::any_of(Trace::current().sizes_equal_to(size), is_inside)
             ? std::optional(elements->at(0))
             : std::nullopt;
}

}  // namespace

Value checked_positions(const Value& indices, const Dim& size, bool negative_wraps) {
  if (const auto known = counted_position(indices, size))
    return broadcast_to(size_value(*known), indices.shape());
  const Index low = negative_wraps ? -size : 0;
  const Value valid =
      checked(indices, low, size - 1, fmt::format("index {{}} is outside [{}, {})", low, size));
  return negative_wraps ? select(valid < 0, valid + size_value(size), valid) : valid;
}

Value take(const Value& x, const Value& positions, int64_t axis) {
  auto [map, spread] = slices_at(x, positions, axis);
  if (const Value& source = behind_views(positions); as<Iota>(source) && source.rank() == 0) {
    return reindex(x, map.domain, [&, &map = map](const Indices& at) {
      return map.apply(at, as<Iota>(source)->map.indices);
    });
  }
  return make(Gather{std::move(map)}, {x, spread});
}

Value take_along(const Value& x, const Value& positions, int64_t axis) {
  return make(Gather{elements_at(x, positions, axis)}, {x, positions});
}

Value put(const Value& x, const Value& updates, const Value& positions, int64_t axis,
          std::optional<Combine> combine, bool unique) {
  const auto [map, spread] = slices_at(x, positions, axis);
  return scatter(x, conform(updates, map.domain, "the updates"), {spread}, {map, combine, unique});
}

Value put_along(const Value& x, const Value& updates, const Value& positions, int64_t axis,
                std::optional<Combine> combine) {
  return scatter(x, conform(updates, positions.shape(), "the updates"), {positions},
                 {elements_at(x, positions, axis), combine, false});
}

Value gather_nd(const Value& x, const Value& indices, int64_t batch_dims) {
  auto [map, operands] = slices_at_rows(x, indices, batch_dims);
  operands.insert(operands.begin(), x);
  return make(Gather{std::move(map)}, std::move(operands));
}

Value scatter_nd(const Value& x, const Value& indices, const Value& updates,
                 std::optional<Combine> combine) {
  const auto [map, lookups] = slices_at_rows(x, indices, 0);
  return scatter(x, conform(updates, map.domain, "the updates"), lookups, {map, combine, false});
}

Value one_hot(const Value& indices, const Dim& depth, int64_t axis, const Value& on,
              const Value& off) {
  if (!decide_at_most(0, depth)) fail<ShapeError>("the depth {} is negative", depth);
  Shape shape(indices.rank() + 1, 1);
  const int d = normalise_axis(axis, indices.rank() + 1);
  shape[d] = depth;
  const Value classes = iota(shape, [&](const Indices& at) { return at[d]; });
  return select(equal(unsqueeze(cast(indices, DType::i64), {d}), classes), on, off);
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
