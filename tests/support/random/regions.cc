#include "tests/support/random/regions.h"

#include "hlir/ops/math.h"
#include "hlir/tracing/computed_sizes.h"
#include "hlir/tracing/known_values.h"
#include "tests/support/random/amounts.h"

namespace cinter::test {

using namespace hlir;

namespace {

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

/// What says whether a loop goes on: a state, how it changes, and a test of it.
struct Counter {
  Value start;
  std::function<Value(const Value&)> next, test;
};

/// In the spellings of exporters, and in some that only look as if they could be counted.
Counter draw_counter(Step& s, bool has_limit) {
  const DType dtype = s.any_of({DType::i64, DType::i64, DType::i32, DType::i8});
  const auto any = std::bind_front(any_amount, std::ref(s), dtype);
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

}  // namespace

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

}  // namespace cinter::test
