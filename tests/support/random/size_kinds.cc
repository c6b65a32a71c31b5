// Steps whose sizes data decides.
#include "hlir/ops/fill.h"
#include "hlir/ops/indexing.h"
#include "hlir/ops/reduction.h"
#include "hlir/ops/selection.h"
#include "hlir/ops/slicing.h"
#include "hlir/tracing/known_values.h"
#include "tests/support/random/amounts.h"

namespace cinter::test {
namespace {

using namespace hlir;

Value nonzeros(Step& s) {
  const Value mask = s.one_in(4) ? s.x : s.x > s.any_of({0, 0, 1, 100});
  const Value rows = nonzero(mask);
  s.bound(rows.dim(0), s.largest(element_count(s.x)));
  return s.x.rank() == 0 || s.coin() ? rows : gather_nd(s.x, rows);
}

Value compressed(Step& s) {
  const int64_t axis = s.axis();
  const Value keep = s.positions(4, {s.x.dim(axis)}) < amount(s, 0, 4);
  return bounded(s, compress(s.x, s.one_in(4) ? slice(keep, {{0, 0, -1}}) : keep, axis));
}

Value distinct(Step& s) {
  const int64_t axis = s.axis();
  const Dim length = s.coin() ? s.x.dim(axis) : s.size();
  if (length != s.x.dim(axis)) s.x = take(s.x, s.positions(s.x.dim(axis), {length}), axis);
  s.largest(length, 140);
  const Unique found = unique(s.x, axis, s.coin());
  return s.some_of({bounded(s, found.values), found.first, found.inverse, found.counts});
}

Value suppressed(Step& s) {
  s.set_rank(3);
  s.largest(s.x.dim(2), 140);
  const Value boxes = s.filling({s.x.dim(0), s.x.dim(2), 4});
  const Value picks = non_max_suppression(boxes, s.x, s.coin() ? count(s, 4) : 3, full({}, 0.2F),
                                          full({}, s.any_of({-9.0F, 0.0F, 100.0F})));
  s.bound(picks.dim(0), 4 * s.largest(s.x.dim(0) * s.x.dim(1)));
  return s.coin() ? picks : gather_nd(s.x, picks);
}

Value counted_out(Step& s) {
  const DType dtype = s.any_of({DType::i32, DType::i64, DType::f32});
  const auto any = std::bind_front(any_amount, std::ref(s), dtype);
  const Value start = s.coin() ? zeros({}, dtype) : any(-2, 2);
  const Value step = s.coin()   ? any(1, 2)
                     : s.coin() ? any(-2, -1)
                                : full({}, Scalar(1).cast(dtype));
  return arange(start, cast(amount(s, -2, 4), dtype), step);
}

/// Only the run knows whether a dim is 1.
Value expanded(Step& s) {
  const int64_t axis = s.axis();
  const Value length = select(flag(s), 1, size_value(s.x.dim(axis)));
  const Value part = bounded(s, slice(s.x, {{axis, 0, computed_indices(length)[0]}}));
  switch (s.below(4)) {
    case 0: return broadcast_to(part, s.x.shape());
    case 1: return maximum(part, reverse(s.x, {axis}));
    case 2: {
      const Shape shape = with_dim(Shape(s.x.rank(), 1), axis, computed_sizes(length)[0]);
      s.bound(shape[axis], s.largest(s.x.dim(axis)));
      return bounded(s, broadcast_to(part, broadcast_shapes(part.shape(), shape)));
    }
    default: {
      const Value thin = unsqueeze(s.x, {axis});
      return broadcast_to(thin, with_dim(thin.shape(), axis, count(s, 4)));
    }
  }
}

/// Two dims change places or not, and either may be given as -1 or, if it stays, as 0.
Value reshaped(Step& s) {
  const int64_t a = s.axis(), b = s.axis();
  Indices kept = s.x.shape(), swapped = kept;
  std::swap(swapped[a], swapped[b]);
  if (s.coin()) swapped[a] = -1;
  const bool zero_copies = s.coin();
  if (s.coin()) kept[b] = zero_copies ? 0 : -1;
  const Value choice = flag(s);
  Values target = transformed(kept, size_value);
  for (const int64_t d : {a, b})
    target[d] = select(choice, size_value(kept[d]), size_value(swapped[d]));
  const Shape shape = resolve_reshape(s.x, computed_indices(stack(target, 0)), zero_copies);
  for (const int64_t d : {a, b})
    s.bound(shape[d], std::max(s.largest(s.x.dim(a)), s.largest(s.x.dim(b))));
  return reshape(s.x, shape);
}

Value sliced(Step& s) {
  const auto slices = transformed(s.axes(), [&](int64_t axis) {
    const int64_t step = s.any_of({1, 1, 2, -1, -2});
    const Index low = s.one_in(3) ? 0 : number(s, -3, 2);
    const Index high = s.one_in(3) ? INT64_MAX : number(s, -2, 5);
    return step > 0 ? Slice{axis, low, high, step} : Slice{axis, high, low, step};
  });
  const Value part = bounded(s, slice(s.x, slices));
  return s.one_in(4) ? slice_assign(s.x, s.partner(part.shape()), slices) : part;
}

Value tiled(Step& s) {
  const Dim times = count(s, 3);
  s.bound(times, 3);
  return s.coin() ? repeat(s.x, s.axis(), times)
                  : tile(s.x, with_dim(Shape(s.x.rank(), 1), s.axis(), times));
}

Value best_few(Step& s) {
  const int64_t axis = s.axis();
  const Dim k = computed_sizes(minimum(amount(s, 0, 4), size_value(s.x.dim(axis))))[0];
  const auto [values, positions] = top_k(s.x, k, axis, s.coin());
  return s.some_of({values, positions});
}

Value padded(Step& s) {
  Margins margins(s.x.rank(), {0, 0});
  for (const int64_t axis : s.axes()) {
    margins[axis] = {number(s, -1, 2), s.coin() ? number(s, -1, 2) : 1};
    s.bound(margins[axis].before + margins[axis].after, 2);
  }
  return s.coin() ? pad(s.x, margins, s.partner({}))
                  : pad_from_border(s.x, margins, s.up_to(Border::wrap));
}

}  // namespace

std::vector<Kind> size_kinds() {
  using enum Effect;
  return {
      {"nonzero", kAny | kExact, keeps, nonzeros},
      {"compress", kAny, keeps, compressed},
      {"unique", kAny | kExact, keeps, distinct},
      {"non_max_suppression", kReals | kExact, keeps, suppressed},
      {"computed_arange", kAny | kExact, keeps, counted_out},
      {"computed_expand", kAny, keeps, expanded},
      {"computed_reshape", kAny, keeps, reshaped},
      {"computed_slice", kAny, keeps, sliced},
      {"computed_tile", kAny, keeps, tiled},
      {"computed_top_k", kAny | kExact, keeps, best_few},
      {"computed_pad", kAny, keeps, padded},
  };
}

}  // namespace cinter::test
