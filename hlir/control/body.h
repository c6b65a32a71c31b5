// The body of a branch or a loop, while it is traced and reads the values around it directly.
#pragma once

#include "hlir/tracing/computed_sizes.h"

namespace cinter::hlir {

class Body {
 public:
  explicit Body(std::optional<Dim> counter = std::nullopt)
      : level_{.counter = std::move(counter)} {}

  /// Calls `function` inside the body, which gets the effects that it leaves.
  template <class Function>
  auto inside(Function function) {
    const Visit visit(level_);
    return function();
  }

  /// Whether it was there before the body.
  bool is_outer(const Value& x) const { return x.node()->serial < first_serial_; }

  /// Values from outside, and the parameters that stand for them.
  struct Captures {
    Values operands, parameters;
  };

  /// The graph from `parameters` to `outputs`, in which `captures` stand for what was outside. Its
  /// inputs lack those for now. `sizes` are needed too, and become all that come from outside.
  Graph close(const Values& parameters, const Values& outputs, Captures& captures,
              Indices& sizes) const;

 private:
  struct Visit {
    explicit Visit(Level& level);
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit();

    Level& level;
  };

  Level level_;
  int64_t first_serial_ = Node::next_serial();
};

/// A computed size that is 1 where the one element of `condition` is true, and otherwise 0.
Index truth_of(const Value& condition);

/// Makes the node of a branch or a loop from its closed bodies, as an effect. `op` has their sizes
/// as its `reads`, from which this takes those that it defines.
Values add_region(Op op, std::vector<Graph> bodies, Values states, const Body::Captures& captures);

}  // namespace cinter::hlir
