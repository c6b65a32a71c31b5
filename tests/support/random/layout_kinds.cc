// Steps that move elements: views, joins, gathers, scatters and sorts.
#include "hlir/ops/indexing.h"
#include "hlir/ops/reduction.h"
#include "hlir/ops/slicing.h"
#include "tests/support/random/step.h"

namespace cinter::test {
namespace {

using namespace hlir;

Value regrouped(Step& s) {
  Shape shape = s.x.shape();
  const int64_t d = s.axis();
  if (const int64_t factor = 2 + s.below(3); shape[d] % factor == 0 && s.coin()) {
    shape[d] = shape[d] / factor;
    shape.insert(shape.begin() + d + s.below(2), factor);
  } else if (d > 0 && s.coin()) {
    shape[d - 1] = shape[d - 1] * shape[d];
    shape.erase(shape.begin() + d);
  } else {
    std::swap(shape[d], shape[s.axis()]);
  }
  if (s.one_in(4)) shape[0] = -1;
  return reshape(s.x, resolve_reshape(s.x, shape, false));
}

std::vector<Slice> slices(Step& s) {
  return transformed(s.axes(), [&](int64_t axis) {
    const int64_t step = s.any_of({1, 1, 2, 3, -1, -2});
    const Index low = s.any_of({0, 1, 2, -5, -1000}), high = s.any_of({-1, -2, 16, 1000, 1000});
    return step > 0 ? Slice{axis, low, high, step} : Slice{axis, high, low, step};
  });
}

Margins margins(Step& s) {
  const auto amount = [&] { return s.any_of({-1, 0, 1, 1, 2, 5}); };
  return transformed(s.x.shape(), [&](const Dim&) {
    return s.coin() ? Margin{amount(), amount()} : Margin{0, 0};
  });
}

Value joined(Step& s) {
  const int64_t axis = s.axis();
  Values parts = {s.x};
  for (int64_t n = s.below(3); n >= 0; --n) {
    const Dim length = s.coin() ? s.x.dim(axis) : s.size();
    parts.insert(s.coin() ? parts.end() : parts.begin(),
                 s.filling(with_dim(s.x.shape(), axis, length)));
  }
  return concat(parts, axis);
}

Value cut_at_diagonal(Step& s) {
  s.set_rank(std::max(s.x.rank(), 2));
  return triangle(s.x, s.coin() ? Operand(s.any_of({-2, 0, 1})) : s.positions(5, {}) - 2, s.coin());
}

/// A dim that the block does not divide is tiled until it does.
Value moved_blocks(Step& s, bool to_space) {
  s.set_rank(4);
  const int64_t block = s.any_of({1, 2, 2, 3});
  const auto copies = [&](int64_t axis, int64_t factor) -> Dim {
    return s.x.dim(axis) % factor == 0 ? 1 : factor;
  };
  if (!to_space)
    return space_to_depth(tile(s.x, {1, 1, copies(2, block), copies(3, block)}), block);
  return depth_to_space(tile(s.x, {1, copies(1, block * block), 1, 1}), block, s.coin());
}

/// A new shape of positions, or that of an earlier value.
Shape index_shape(Step& s) {
  if (s.one_in(3)) return s.pool.items[s.below(std::ssize(s.pool.items))].value.shape();
  return s.coin() ? Shape{s.size()} : Shape{2, s.size()};
}

/// Now and then one is out of range, and must fail the run.
Value doubtful_positions(Step& s, const Dim& count, const Shape& shape) {
  const Value valid = s.positions(count, shape);
  return s.one_in(25) ? valid * s.any_of({2, -1000})
                      : cast(valid, s.any_of({DType::i32, DType::i64}));
}

Value gathered(Step& s) {
  const int64_t axis = s.axis();
  const Value at = doubtful_positions(s, s.x.dim(axis), index_shape(s));
  return take(s.x, checked_positions(at, s.x.dim(axis), s.coin()), axis);
}

/// Rows of positions in the dims of x from `first` on.
Value index_rows(Step& s, int64_t first) {
  Shape shape(s.x.shape().begin(), s.x.shape().begin() + first);
  shape.emplace_back(s.size());
  Values columns;
  for (int64_t d = first, last = first + s.below(s.x.rank() - first); d <= last; ++d)
    columns.push_back(s.positions(s.x.dim(d), shape) - size_value(s.x.dim(d) * s.below(2)));
  return stack(columns, -1);
}

Value scattered(Step& s, std::optional<Combine> combine) {
  const int64_t axis = s.axis();
  const Dim count = s.x.dim(axis), updates = s.coin() ? count : s.size();
  const Shape shape = with_dim(s.x.shape(), axis, updates);
  const auto values = [&](const Shape& each) {
    const bool may_grow = combine == Combine::product && is_float(s.x.dtype());
    return may_grow ? clamp(s.filling(each), -1, 1) : s.filling(each);
  };
  switch (s.below(3)) {
    case 0: return put(s.x, values(shape), s.positions(count, {updates}), axis, combine);
    case 1: return put_along(s.x, values(shape), s.positions(count, shape), axis, combine);
    default: {
      const Value rows = index_rows(s, 0);
      return scatter_nd(s.x, rows, values(gather_nd(s.x, rows).shape()), combine);
    }
  }
}

Value looked_up(Step& s) {
  const int64_t rows = s.size();
  return embedding(s.weight({rows, s.size()}), doubtful_positions(s, rows, s.x.shape()),
                   s.any_of({-1, -1, 0}));
}

/// Rounding may change the order of near equals, but then hardly changes the values.
Value ordered_values(Step& s) {
  const int64_t axis = s.axis();
  if (s.coin()) return sort(s.x, axis, s.coin());
  return take_along(s.x, arg_extreme(s.any_of({Combine::min, Combine::max}), s.x, axis, true),
                    axis);
}

}  // namespace

std::vector<Kind> layout_kinds() {
  using enum Effect;
  return {
      {"reshape", kAny, keeps, regrouped},
      {"transpose", kAny, keeps, [](Step& s) { return move_axis(s.x, s.axis(), s.axis()); }},
      {"squeeze", kAny, keeps,
       [](Step& s) { return s.coin() ? squeeze(s.x, {s.axis()}) : unsqueeze(s.x, {s.axis()}); }},
      {"broadcast", kAny, keeps,
       [](Step& s) {
         const int64_t axis = s.below(s.x.rank() + 1);
         const Value thin = unsqueeze(s.x, {axis});
         return broadcast_to(thin, with_dim(thin.shape(), axis, s.coin() ? s.size() : s.x.dim(0)));
       }},
      {"repeat", kAny, keeps, [](Step& s) { return repeat(s.x, s.axis(), 2 + s.below(2)); }},
      {"tile", kAny, keeps,
       [](Step& s) { return tile(s.x, with_dim(Shape(s.x.rank(), 1), s.axis(), 2 + s.below(2))); }},
      {"slice", kAny, keeps, [](Step& s) { return slice(s.x, slices(s)); }},
      {"slice_assign", kAny, keeps,
       [](Step& s) {
         const std::vector<Slice> where = slices(s);
         return slice_assign(s.x, s.partner(slice(s.x, where).shape()), where);
       }},
      {"split", kAny, keeps,
       [](Step& s) {
         const int64_t axis = s.axis();
         return s.some_of(s.coin() ? split(s.x, axis, 2 + s.below(2))
                                   : split_into(s.x, axis, {1, s.x.dim(axis) - 1}));
       }},
      {"reverse", kAny, keeps, [](Step& s) { return reverse(s.x, s.axes()); }},
      {"pad", kAny, keeps,
       [](Step& s) { return pad(s.x, margins(s), s.coin() ? Operand(1) : s.partner({})); }},
      {"pad_from_border", kAny, keeps,
       [](Step& s) { return pad_from_border(s.x, margins(s), s.up_to(Border::wrap)); }},
      {"triangle", kAny, keeps, cut_at_diagonal},
      {"depth_to_space", kAny, keeps, [](Step& s) { return moved_blocks(s, true); }},
      {"space_to_depth", kAny, keeps, [](Step& s) { return moved_blocks(s, false); }},
      {"concat", kAny, keeps, joined},
      {"stack", kAny, keeps,
       [](Step& s) { return stack({s.filling(s.x.shape()), s.x}, s.below(s.x.rank() + 1)); }},
      {"take", kAny, keeps, gathered},
      {"take_along", kAny, keeps,
       [](Step& s) {
         const int64_t axis = s.axis();
         const Shape shape = with_dim(s.x.shape(), axis, s.coin() ? s.x.dim(axis) : s.size());
         return take_along(s.x, s.positions(s.x.dim(axis), shape), axis);
       }},
      {"gather_nd", kAny, keeps,
       [](Step& s) {
         const int64_t shared = s.axis();
         return gather_nd(s.x, index_rows(s, shared), shared);
       }},
      {"embedding", kFloats, keeps, looked_up},
      {"one_hot", kAny, keeps,
       [](Step& s) {
         const int64_t depth = s.size();
         return one_hot(s.positions(depth + 1, s.x.shape()), depth, s.below(s.x.rank() + 1),
                        s.partner({}), s.partner({}));
       }},
      {"scatter", kAny, keeps, [](Step& s) { return scattered(s, std::nullopt); }},
      {"scatter_extreme", kAny, keeps,
       [](Step& s) { return scattered(s, s.any_of({Combine::min, Combine::max})); }},
      {"scatter_add", kNumbers, rounds,
       [](Step& s) {
         return s.damped(scattered(s, s.any_of({Combine::sum, Combine::product})), 4);
       }},
      {"sort", kAny, keeps, ordered_values},
      {"argsort", kAny | kExact, keeps, [](Step& s) { return argsort(s.x, s.axis(), s.coin()); }},
      {"top_k", kAny | kExact, keeps,
       [](Step& s) {
         const auto [values, positions] = top_k(s.x, 1 + s.below(3), s.axis(), s.coin());
         return s.some_of({values, positions});
       }},
      {"arg_extreme", kAny | kExact, keeps,
       [](Step& s) {
         return arg_extreme(s.any_of({Combine::min, Combine::max}), s.x, s.axis(), s.coin(),
                            s.coin());
       }},
  };
}

}  // namespace cinter::test
