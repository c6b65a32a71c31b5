// Steps with branches and loops.
#include "hlir/ops/indexing.h"
#include "hlir/ops/linear.h"
#include "hlir/ops/math.h"
#include "hlir/ops/reduction.h"
#include "hlir/ops/selection.h"
#include "hlir/ops/slicing.h"
#include "tests/support/random/amounts.h"
#include "tests/support/random/regions.h"

namespace cinter::test {
namespace {

using namespace hlir;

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
        return compress(a, truncated_remainder(iota({a.dim(axis)}) + size_value(i), 3), axis);
      case Move::overwritten: return slice_assign(a, update(), {{axis, i, i + 2}});
      case Move::scattered: {
        const Value at = slice(reverse(iota({a.dim(axis)}), {0}), {{0, i, i + 2}});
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
    return Values{next, kept == 0 ? y : kept == 1 ? concat({now[1], flattened(y)}, 0) : now[1]};
  };
  envelope.hold(s, s.x);
  Values last = repeated(s, {s.x, kept == 1 ? flattened(s.x) : s.x}, advance);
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
