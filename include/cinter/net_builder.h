#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "cinter/attributes.h"
#include "cinter/model.h"
#include "cinter/value.h"

namespace cinter {

/// Builds a graph, with CINN's operators. Each call infers the shape and dtype of its result, and
/// throws `ShapeError` on misuse. Operands must share a dtype, a negative axis counts from the end,
/// and an optional operand is left out as `{}`.
///
/// The sequence operators take ragged rows. A value has the offsets of the inputs that its rows
/// came from, so they pass through every row-wise operator. Any other value is one sequence. A run
/// fails if the rows of inputs with different offsets meet.
class NetBuilder {
 public:
  using Ints = std::vector<int64_t>;

  explicit NetBuilder(std::string name = "net");
  NetBuilder(NetBuilder&& other) noexcept;
  NetBuilder& operator=(NetBuilder&& other) noexcept;
  ~NetBuilder();

  /// The program that computes these outputs. The builder can go on being used.
  Program build(const std::vector<std::pair<std::string, Value>>& outputs) const;

#include "cinter/net_builder_methods.inc"

  struct StepResults {
    Values states, outputs;
  };
  using Step = std::function<StepResults(const Values& inputs, const Values& states)>;

  /// A recurrence of your own over ragged `inputs`. `step` is called once, with a row of each input
  /// and state for every sequence, and builds the next states and the outputs with this builder.
  /// An initial state has a row for each sequence, or one for all. Returns the final states, and
  /// the outputs with the rows of the inputs.
  StepResults scan(const Values& inputs, const Values& initial_states, const Step& step,
                   bool reverse = false);

  /// What one of two functions builds, by the one boolean in `pred`. A run computes only that one.
  /// Their results must agree in dtype and rank, and each run decides the sizes that differ.
  Values cond(const Value& pred, const std::function<Values()>& true_fn,
              const std::function<Values()>& false_fn);

  /// Replaces `loop_vars` by what `body` makes of them, for as long as `cond` holds, and returns
  /// the last. Their sizes may change. Both functions build with this builder, and are called a few
  /// times, until it is clear which sizes change.
  Values while_loop(const std::function<Value(const Values&)>& cond,
                    const std::function<Values(const Values&)>& body, const Values& loop_vars);

 private:
  struct State;
  /// Runs `function` as the operator `op` of this builder, which by default is the calling method.
  template <class Function>
  auto call(Function function, const char* op = __builtin_FUNCTION());

  std::unique_ptr<State> state_;
};

}  // namespace cinter
