// The branches and loops of a random graph, which are unrolled if its pool says so.
//
// A body is traced several times, and again when it is unrolled. So it draws from a seed of its
// own, and what it draws must not depend on the shapes of its states.
#pragma once

#include "hlir/control/control.h"
#include "tests/support/random/step.h"

namespace cinter::test {

constexpr int64_t kMostTrips = 5;
/// The interpreter evaluates a body in every iteration.
constexpr int64_t kMaxInBody = 3000;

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

Values either(Step& s, const Value& condition, const std::function<Values()>& then,
              const std::function<Values()>& otherwise);
Values repeat_while(Step& s, hlir::Iteration now, const std::optional<Dim>& most,
                    const hlir::LoopBody& body);

using Advance = std::function<Values(Step&, const Dim& counter, const Values& states)>;

/// Up to `kMostTrips` iterations, decided in any way. A counter may follow the last states.
Values repeated(Step& s, Values states, const Advance& advance);

}  // namespace cinter::test
