#include "frontend/builder/state.h"
#include "hlir/control/control.h"

namespace cinter {
namespace {

const Value& boolean(const Value& condition) {
  if (condition.dtype() != DType::boolean)
    fail<ShapeError>("the condition must be a boolean, but is {}", condition);
  return condition;
}

Values present(Values values) {
  if (contains(values, Value())) throw ShapeError("a value is absent");
  return values;
}

/// To a builder, ranks that differ are misuse like any other.
Values as_misuse(const std::function<Values()>& function) {
  try {
    return function();
  } catch (const RanksDiffer& error) {
    fail<ShapeError>("there cannot be {}", error.what());
  }
}

}  // namespace

Values NetBuilder::cond(const Value& pred, const std::function<Values()>& true_fn,
                        const std::function<Values()>& false_fn) {
  return call([&] {
    return as_misuse([&] {
      return branch(
          boolean(pred), [&] { return present(true_fn()); }, [&] { return present(false_fn()); },
          Refusals::thrown);
    });
  });
}

Values NetBuilder::while_loop(const std::function<Value(const Values&)>& cond,
                              const std::function<Values(const Values&)>& body,
                              const Values& loop_vars) {
  const auto tested = [&](const Values& states) {
    if (states.size() != loop_vars.size())
      fail<ShapeError>("the body returns {} values, not {}", states.size(), loop_vars.size());
    return Iteration{boolean(cond(present(states))), states};
  };
  return call([&] {
    return as_misuse([&] {
      return loop(tested(loop_vars), std::nullopt,
                  [&](const Dim&, const Values& states) { return tested(body(states)); });
    });
  });
}

}  // namespace cinter
