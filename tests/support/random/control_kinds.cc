// Steps whose sizes data decides, and branches and loops.
//
// A body is traced several times, and again when it is unrolled. So it draws from a seed of its
// own, and what it draws must not depend on the shapes of its states.
#include "hlir/control/control.h"
#include "hlir/ops/fill.h"
#include "hlir/ops/indexing.h"
#include "hlir/ops/linear.h"
#include "hlir/ops/math.h"
#include "hlir/ops/reduction.h"
#include "hlir/ops/selection.h"
#include "hlir/ops/slicing.h"
#include "hlir/tracing/computed_sizes.h"
#include "hlir/tracing/known_values.h"
#include "tests/support/random/step.h"

namespace cinter::test {
namespace {

using namespace hlir;

constexpr int64_t kMostTrips = 5;
/// The interpreter evaluates a body in every iteration.
constexpr int64_t kMaxInBody = 3000;

/// An int64 scalar in [low, high] that data decides, and that no rounding changes.
Value amount(Step& s, int64_t low, int64_t high) {
  std::vector<Item> exact = s.pool.items;
  std::erase_if(exact, [](const Item& x) { return !x.is_exact || !depends_on_data(x.value); });
  const Value& x = exact[s.below(std::ssize(exact))].value;
  const Value count = reduce(Combine::sum, cast(x > 0, DType::i64), all_axes(x));
  return floor_remainder(count + s.below(100), size_value(high - low + 1)) + low;
}

Value flag(Step& s) { return equal(amount(s, 0, 1), 0); }
Index number(Step& s, int64_t low, int64_t high) {
  return computed_indices(amount(s, low, high))[0];
}
Dim count(Step& s, int64_t most) { return computed_sizes(amount(s, 0, most))[0]; }

Value positions_in(const Dim& size) {
  return iota({size}, [](const Indices& at) { return at[0]; });
}
Value flat(const Value& x) { return reshape(x, {element_count(x)}); }

Shape with_dim(Shape shape, int64_t axis, const Dim& size) {
  shape[axis] = size;
  return shape;
}

/// Takes each computed dim of `y` to be at most `extra` more than that of x.
Value bounded(Step& s, const Value& y, int64_t extra = 0) {
  for (int d = 0; d < y.rank(); ++d) s.bound(y.dim(d), s.largest(s.x.dim(d)) + extra);
  return y;
}

// Computed sizes.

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
  const auto any = [&](int64_t low, int64_t high) {
    return cast(s.coin() ? amount(s, low, high) : size_value(s.random.integer(low, high)), dtype);
  };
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

// Branches and loops, which can be unrolled.

/// Makes a function of a step into one that draws the same in every call.
template <class Function>
auto seeded(Step& s, Function function) {
  return [&s, function, seed = s.below(INT32_MAX)](const auto&... arguments) {
    Random random(seed);
    Step inner{random, s.pool, s.takes, s.x};
    auto results = function(inner, arguments...);
    s.is_exact = s.is_exact && inner.is_exact;
    return results;
  };
}

/// Returns whether the loop or the branch must be unrolled.
bool enter_region(Step& s) {
  if (Trace::current().levels().size() > 3) throw ShapeError("tracing would take too long");
  s.pool.can_unroll = s.pool.can_unroll.value_or(true);
  return s.pool.unrolls != nullptr;
}

/// All of `also` are computed too, as a run would, so that their checks count.
bool holds(Step& s, const Value& condition, Values also = {}) {
  also.push_back(condition ? condition : full({}, true));
  return s.pool.unrolls->evaluate(also, s.pool.weights).back().at(0).integer() != 0;
}

Values either(Step& s, const Value& condition, const std::function<Values()>& then,
              const std::function<Values()>& otherwise) {
  if (!enter_region(s)) return branch(condition, then, otherwise, Refusals::thrown);
  Values results = holds(s, condition) ? then() : otherwise();
  holds(s, {}, results);
  return results;
}

Values repeat_while(Step& s, Iteration now, const std::optional<Dim>& most, const LoopBody& body) {
  if (!enter_region(s)) return loop(now, most, body);
  for (int64_t n = 0;
       holds(s, now.condition, now.states) && (!most || holds(s, n < size_value(*most))); ++n)
    now = body(n, now.states);
  return now.states;
}

/// What says whether a loop goes on: a state, how it changes, and a test of it.
struct Counter {
  Value start;
  std::function<Value(const Value&)> next, test;
};

/// In the spellings of exporters, and in some that only look as if they could be counted.
Counter draw_counter(Step& s, bool has_limit) {
  const DType dtype = s.any_of({DType::i64, DType::i64, DType::i32, DType::i8});
  const auto any = [&](int64_t low, int64_t high) {
    return cast(s.coin() ? amount(s, low, high) : size_value(s.random.integer(low, high)), dtype);
  };
  const int64_t step = s.any_of({1, 1, 2, 3}), spelling = s.below(4);
  const bool rises = !s.one_in(3), wraps = has_limit && dtype == DType::i8 && s.coin();
  const int64_t base = wraps ? 123 : s.any_of({0, 0, -3, 7});
  const Value low = any(base, base + 1);
  const Value high = s.one_in(3) ? cast(size_value(base - 1 + min(s.x.dim(s.axis()), 5)), dtype)
                                 : any(base - 1, base + 4);
  const DType compared = s.one_in(5) ? DType::f32 : dtype;
  const auto test = [=](const Value& i) {
    const Value a = cast(rises ? i : low, compared), b = cast(rises ? high : i, compared);
    return spelling == 0 ? a <= b : spelling == 1 ? ~(a >= b) : a < b;
  };
  if (has_limit && s.one_in(3)) {
    return {any(0, 6), [](const Value& i) { return truncated_remainder(i * 3 + 1, 7); },
            [](const Value& i) { return not_equal(i, 4); }};
  }
  return {rises ? low : high, [=](const Value& i) { return rises ? i + step : i - step; }, test};
}

using Advance = std::function<Values(Step&, const Dim& counter, const Values& states)>;

/// Up to `kMostTrips` iterations, decided in any way. A counter may follow the last states.
Values repeated(Step& s, Values states, const Advance& advance) {
  s.largest(element_count(s.x), kMaxInBody);
  std::optional<Dim> most;
  switch (s.below(5)) {
    case 0: most = s.below(kMostTrips); break;
    case 1: most = count(s, kMostTrips); break;
    case 4: most = min(s.x.dim(s.axis()), kMostTrips); break;
    default: break;
  }
  const auto body = seeded(s, advance);
  if (most && !s.one_in(3)) {
    const Value entry = s.one_in(4) ? amount(s, 0, 2) > 0 : Value();
    // Whether a test of a state's size can be counted depends on how that state grows.
    const bool tests_size = s.coin();
    const int64_t axis = s.axis(), room = s.below(4);
    const auto size_of = [&](const Value& x) {
      return size_value(is_list(x) ? list_length(x) : x.dim(axis));
    };
    return repeat_while(s, {entry, states}, most, [&](const Dim& i, const Values& now) {
      const Values next = body(i, now);
      return Iteration{tests_size ? size_of(next[0]) < size_of(states[0]) + room : Value(), next};
    });
  }
  const Counter counter = draw_counter(s, most.has_value());
  const bool tests_old = most && s.one_in(4), shows_state = s.one_in(3);
  const Value also = s.one_in(5) ? amount(s, 0, 3) : Value();
  states.push_back(counter.start);
  const Value entry = s.one_in(4) ? Value() : counter.test(counter.start);
  return repeat_while(s, {entry, states}, most, [&](const Dim& i, const Values& now) {
    const Dim position =
        shows_state ? min(named_size(computed_indices(now.back())[0]), kMostTrips) : i;
    Values next = body(position, Values(now.begin(), now.end() - 1));
    next.push_back(counter.next(now.back()));
    const Value goes_on = counter.test(tests_old ? now.back() : next.back());
    return Iteration{also ? goes_on & (size_value(i) < also) : goes_on, next};
  });
}

/// Ways to make a state from others, which all differ from x only along one axis.
enum class Move {
  other,
  outer,
  reversed,
  counted,
  appended,
  appended_at_times,
  prepended,
  lengthened,
  shortened,
  filtered,
  overwritten,
  scattered,
  branched,
  looped,
};

struct Moves {
  std::vector<Move> menu;
  int64_t axis;

  Values all(Step& s, const Dim& i, const Values& states) const {
    return transformed(states, [&](const Value& own) { return one(s, i, own, states); });
  }

  Value one(Step& s, const Dim& i, const Value& own, const Values& states) const {
    const Value& other = states[s.below(std::ssize(states))];
    const Value& a = s.one_in(4) ? other : own;
    const Value fill = cast(size_value(i) + 1, a.dtype());
    const auto piece = [&] {
      const Value rows = s.coin() ? s.x : other;
      if (s.coin()) return slice(rows, {{axis, i, i + 1}});
      return maximum(reduce(Combine::max, rows, {axis}, true), fill);
    };
    // It may be made of the very state that it overwrites.
    const auto update = [&] {
      return s.coin() ? fill : maximum(reduce(Combine::max, other, {axis}, true), -fill);
    };
    const Moves plain{
        {Move::other, Move::reversed, Move::appended, Move::shortened, Move::overwritten}, axis};
    switch (menu[s.below(std::ssize(menu))]) {
      case Move::other: return other;
      case Move::outer: return s.coin() ? s.x : broadcast_to(fill, a.shape());
      case Move::reversed: return s.coin() ? reverse(a, {axis}) : minimum(a, reverse(a, {axis}));
      case Move::counted: return is_float(a.dtype()) ? -a : s.any_of({a + 50, a - 1, 3 - a});
      case Move::appended: return concat({a, piece()}, axis);
      case Move::appended_at_times: {
        const Value row = piece();
        const auto longer = [&] { return Values{concat({a, row}, axis)}; };
        return either(s, equal(size_value(i % 2), amount(s, 0, 1)), longer,
                      [&] { return Values{a}; })[0];
      }
      case Move::prepended: return concat({piece(), a}, axis);
      case Move::lengthened: return concat({a, slice(other, {{axis, 0, i % 3}})}, axis);
      case Move::shortened: return slice(a, {s.coin() ? Slice{axis, 1, 1000} : Slice{axis, 0, -1}});
      case Move::filtered:
        return compress(a, truncated_remainder(positions_in(a.dim(axis)) + size_value(i), 3), axis);
      case Move::overwritten: return slice_assign(a, update(), {{axis, i, i + 2}});
      case Move::scattered: {
        const Value at = slice(reverse(positions_in(a.dim(axis)), {0}), {{0, i, i + 2}});
        const Value updates = broadcast_to(update(), with_dim(a.shape(), axis, at.dim(0)));
        return put(a, updates, at, axis, s.any_of<std::optional<Combine>>({{}, Combine::min}));
      }
      case Move::branched: {
        const auto side = [&](Step& inner) { return Values{plain.one(inner, i, own, states)}; };
        const auto then = seeded(s, side), otherwise = seeded(s, side);
        return either(s, equal(size_value(i % 2), amount(s, 0, 1)), then, otherwise)[0];
      }
      case Move::looped: {
        const auto advance = [&](Step& inner, const Dim& j, const Values& now) {
          return Values{plain.one(inner, i + j, now[0], {now[0], other})};
        };
        if (s.coin()) return repeated(s, {a}, advance)[0];
        const auto body = seeded(s, advance);
        return repeat_while(s, {{}, {a}}, i, [&](const Dim& j, const Values& now) {
          return Iteration{{}, body(j, now)};
        })[0];
      }
    }
    return own;
  }
};

/// Returns some of the states, which may have grown by two slices in each iteration.
Value moved(Step& s, std::vector<Move> menu) {
  const Moves moves{std::move(menu), s.axis()};
  Values states = {s.x};
  for (int64_t n = s.below(3); n > 0; --n) {
    const Dim length = s.coin() ? s.x.dim(moves.axis) : s.below(3);
    states.push_back(s.filling(with_dim(s.x.shape(), moves.axis, length)));
  }
  const Values last = repeated(s, states, std::bind_front(&Moves::all, moves));
  for (size_t n = 0; n < states.size(); ++n) bounded(s, last[n], 2 * kMostTrips);
  return s.some_of(last);
}

/// A decoder. It becomes a scan if it is counted, unless its state is sorted or read by position.
Value recurrence(Step& s) {
  s.set_rank(static_cast<int>(2 + s.below(2)));
  const int64_t width = s.width(), hidden = std::min<int64_t>(s.size(), 64);
  const Value input = s.weight({width, hidden}, width);
  const Value recurrent = s.weight({hidden, hidden}, 6 * hidden);
  const Shape shape = s.x.rank() == 2 ? Shape{1, hidden} : Shape{s.x.dim(1), hidden};
  const bool takes_all = s.coin();
  const int64_t trips = takes_all ? s.largest(s.x.dim(0), 33) : kMostTrips;
  const Value spare = zeros(with_dim(s.x.shape(), 0, kMostTrips + 1), s.x.dtype());
  const Value rows = takes_all ? s.x : concat({s.x, spare}, 0);
  const int64_t axis = s.below(2);
  const auto advance = [&](Step& inner, const Dim& i, const Values& now) {
    const Value row = inner.coin()
                          ? pick(rows, 0, i)
                          : take(rows, checked_positions(size_value(i), rows.dim(0), false), 0);
    const Value& h = now[0];
    const Value mixed = inner.any_of({h, h, h, sort(h, 1, false), maximum(h, reverse(h, {1})),
                                      h * cast(size_value(i % 2), h.dtype())});
    const Value next = tanh(matmul(mixed, recurrent) + matmul(row, input));
    return Values{next, concat({now[1], inner.coin() ? next : h}, axis)};
  };
  const Value start = tanh(s.filling(shape));
  const Values first = {start, narrow(start, axis, 0, s.coin() ? 0 : shape[axis])};
  const auto body = seeded(s, advance);
  const auto each_row = [&](const Dim& i, const Values& now) {
    return Iteration{{}, body(i, now)};
  };
  const Values last =
      takes_all ? repeat_while(s, {{}, first}, rows.dim(0), each_row) : repeated(s, first, advance);
  if (lang::atom_of(last[1].dim(axis)))
    s.bound(last[1].dim(axis), (trips + 1) * s.largest(shape[axis]));
  return s.some_of(last);
}

Value any_list(Step& s, int64_t axis, bool is_even) {
  const Dim& length = s.x.dim(axis);
  switch (s.below(is_even ? 4 : 5)) {
    case 0: return list_of({});
    case 1: return list_of({s.x});
    case 2: return list_of({s.x, s.filling(s.x.shape())});
    case 3: return list_of_slices(stack({s.x, reverse(s.x, {axis})}, axis), axis);
    default: {
      const Dim pieces = count(s, 2) + 1;
      return list_of_pieces(s.x, axis, pieces, [&](const Index& n) {
        return length * (n + 1) / pieces - length * n / pieces;
      });
    }
  }
}

/// The items are as long as x, or else of any length along one axis. No empty list is read.
Value listed(Step& s) {
  const int64_t axis = s.axis();
  const bool is_even = s.coin();
  const Value first = any_list(s, axis, is_even);
  const bool starts_empty = list_length(first) == 0;
  const auto advance = [&](Step& inner, const Dim& i, const Values& now) {
    Value list = starts_empty ? list_append(now[0], s.x) : now[0];
    for (int64_t n = inner.below(2); n >= 0; --n) {
      const Dim length = list_length(list);
      const Index at = inner.any_of<Index>({0, -1, i % max(length, 1), -1 - i % max(length, 1)});
      Value item = reverse(inner.coin() ? list_at(list, at) : s.x, {axis});
      item = maximum(item, cast(size_value(i - 1), item.dtype()));
      if (!is_even && inner.coin()) item = slice(item, {{axis, i, 1000}});
      switch (inner.below(5)) {
        case 0: list = list_insert(list, item, at); break;
        case 1: list = list_write(list, item, inner.coin() ? at : min(i + 1, length)); break;
        case 2: list = list_erase(list_append(list, item), at); break;
        default: list = list_append(list, item); break;
      }
    }
    return Values{list};
  };
  Value list = repeated(s, {first}, advance)[0];
  if (starts_empty) list = list_append(list, s.x);
  const Dim length = list_length(list);
  s.bound(length, 2 * kMostTrips);
  const Value joined = list_concat(list, axis);
  s.bound(joined.dim(axis), 2 * kMostTrips * s.largest(s.x.dim(axis)));
  return s.some_of({joined, is_even ? list_stack(list, axis) : size_value(length),
                    bounded(s, list_at(list, number(s, -1, 0)))});
}

/// A state that has no value until some iteration gives it one.
Value optional_state(Step& s) {
  const int64_t axis = s.axis();
  const auto or_else = [&](const Value& optional) {
    return either(
        s, has_value(optional), [&] { return Values{held_value(optional)}; },
        [&] { return Values{s.x}; })[0];
  };
  const auto advance = [&](Step& inner, const Dim& i, const Values& now) {
    const Value shorter = slice(or_else(now[1]), {{axis, inner.below(2), 1000}});
    const Value otherwise = inner.coin() ? none() : now[1];
    const Value next = either(
        inner, size_value(i) < amount(inner, 0, 4),
        [&] { return Values{reverse(shorter, {axis})}; }, [&] { return Values{otherwise}; })[0];
    return Values{now[0], next};
  };
  const Value last = repeated(s, {s.x, s.coin() ? none() : s.x}, advance)[1];
  return s.some_of({bounded(s, or_else(last)), has_value(last)});
}

/// A few steps of any kinds on the pool and `own`. Returns the last value with the dtype of x, at
/// the rank of x.
Value any_steps(Step& s, const std::vector<Item>& own) {
  Pool pool = s.pool;
  append(pool.items, own);
  for (int64_t n = 1 + s.below(2); n > 0;) {
    const Kind& kind = kinds()[s.below(std::ssize(kinds()))];
    if ((kind.takes & kReals) == 0) continue;
    pool.can_unroll.reset();
    Step{s.random, pool, kind.takes}.take(kind, kMaxInBody);
    // What an inner loop or branch returns has other dims when it is unrolled.
    if (pool.can_unroll) s.pool.can_unroll = false;
    --n;
  }
  s.pool.weights = pool.weights;
  s.pool.bounds = pool.bounds;
  std::erase_if(pool.items, [&](const Item& item) { return item.value.dtype() != s.x.dtype(); });
  s.is_exact = s.is_exact && pool.items.back().is_exact;
  Step last{s.random, s.pool, s.takes, pool.items.back().value};
  if (s.x.rank() == 0) return reduce(Combine::max, maximum(last.x, -9), all_axes(last.x));
  last.set_rank(s.x.rank());
  return last.x;
}

/// The most that each dim of some values of one rank can be.
struct Envelope {
  Ints most;

  Value hold(Step& s, const Value& y) {
    most.resize(y.rank());
    for (int d = 0; d < y.rank(); ++d) most[d] = std::max(most[d], s.largest(y.dim(d)));
    return y;
  }

  Value bounding(Step& s, const Value& y) const {
    for (int d = 0; d < y.rank(); ++d) s.bound(y.dim(d), most[d]);
    return y;
  }
};

Value branch_of_any_kinds(Step& s) {
  s.set_rank(std::max(s.x.rank(), 1));
  Envelope envelope;
  const Item own{s.x, s.is_exact};
  const int64_t wrapping = s.below(6);
  const auto side = [&](Step& inner) {
    const Value y = envelope.hold(inner, inner.one_in(5) ? s.x : any_steps(inner, {own}));
    if (wrapping == 0) return Values{list_of(inner.coin() ? Values{y} : Values{s.x, y}), y};
    return Values{inner.coin() ? y : s.x, wrapping == 1 && inner.coin() ? none() : y};
  };
  envelope.hold(s, s.x);
  const auto then = seeded(s, side), otherwise = seeded(s, side);
  Values results = either(s, flag(s), then, otherwise);
  if (wrapping == 0) results[0] = list_at(results[0], -1);
  envelope.bounding(s, results[0]);
  return s.some_of(
      {results[0], wrapping == 1 ? has_value(results[1]) : envelope.bounding(s, results[1])});
}

/// One state keeps its shape, one takes that of the body's result, and one collects those.
Value loop_of_any_kinds(Step& s) {
  s.set_rank(std::max(s.x.rank(), 1));
  Envelope envelope;
  const bool is_real_state = is_float(s.x.dtype());
  const int64_t kept = s.below(3);
  const auto advance = [&](Step& inner, const Dim& i, const Values& now) {
    const Item counter{size_value(i) + amount(inner, 0, 2), true};
    const Value& state = now[0];
    const Value y = envelope.hold(inner, any_steps(inner, {counter, {state, !is_real_state}}));
    const Value change = y.shape() == state.shape() ? y : reduce(Combine::max, y, all_axes(y));
    const Value next = is_real_state ? state * 0.5 + tanh(change) * 0.1 : state + change;
    return Values{next, kept == 0 ? y : kept == 1 ? concat({now[1], flat(y)}, 0) : now[1]};
  };
  envelope.hold(s, s.x);
  Values last = repeated(s, {s.x, kept == 1 ? flat(s.x) : s.x}, advance);
  if (kept == 1 && lang::atom_of(last[1].dim(0))) {
    const Shape most(envelope.most.begin(), envelope.most.end());
    s.bound(last[1].dim(0), kMostTrips * s.largest(lang::product(most)));
  }
  if (kept == 0) envelope.bounding(s, last[1]);
  return s.some_of(last);
}

/// The position is out of range only where the body does not run.
Value guarded_check(Step& s) {
  const int64_t axis = s.axis();
  const Dim& length = s.x.dim(axis);
  const Value at = s.coin() ? amount(s, -1, 1) * 1000 : size_value(s.any_of({0, 3, 1000}));
  const Value is_valid = (at >= 0) & (at < size_value(length)) & (s.coin() ? flag(s) : at >= 0);
  const auto lookup = [&](const Value& x) {
    return maximum(x, unsqueeze(take(s.x, checked_positions(at, length, false), axis), {axis}));
  };
  if (s.coin())
    return either(s, is_valid, [&] { return Values{lookup(s.x)}; }, [&] { return Values{s.x}; })[0];
  const auto body = [&](const Dim&, const Values& now) { return Iteration{{}, {lookup(now[0])}}; };
  if (s.coin()) return repeat_while(s, {is_valid, {s.x}}, 2, body)[0];
  // A loop that an open size counts could be a scan, whose invariants are computed before it.
  const auto past_the_end = [&](const Dim&, const Values& now) {
    const Value far = checked_positions(amount(s, 0, 0) + size_value(length), length, false);
    return Iteration{{}, {maximum(now[0], unsqueeze(take(s.x, far, axis), {axis}))}};
  };
  return repeat_while(s, {{}, {s.x}}, length / 10000, past_the_end)[0];
}

}  // namespace

std::vector<Kind> control_kinds() {
  using enum Effect;
  using enum Move;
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
      {"branch_of_any_kinds", kAny, keeps, branch_of_any_kinds},
      {"check_not_reached", kAny, keeps, guarded_check},
      {"loop_recurrence", kReals, rounds, recurrence},
      {"loop_growing", kNumbers, keeps,
       [](Step& s) {
         return moved(s, {appended, appended, appended_at_times, prepended, lengthened, shortened,
                          filtered});
       }},
      {"loop_in_place", kNumbers, keeps,
       [](Step& s) {
         return moved(s, {other, other, outer, reversed, counted, overwritten, scattered});
       }},
      {"loop_nested", kNumbers, keeps,
       [](Step& s) {
         return moved(s, {branched, looped, looped, other, appended, appended_at_times, scattered});
       }},
      {"loop_over_list", kNumbers, keeps, listed},
      {"loop_over_optional", kAny, keeps, optional_state},
      {"loop_of_any_kinds", kReals | kIntegers, rounds, loop_of_any_kinds},
  };
}

}  // namespace cinter::test
