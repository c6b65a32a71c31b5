// Sizes that a run finds on its way, such as how many elements are not zero. Each is a symbol that
// an effect of the graph defines, so one compile serves all their values.
#pragma once

#include "hlir/tracing/trace.h"

namespace cinter::hlir {

/// No dim is this long, so numbers that become sizes or positions are clamped to it.
constexpr int64_t kEndless = int64_t{1} << 48;

/// A symbol that is named after the current origin, and that nothing defines yet.
Dim new_size(std::optional<Index> limit = std::nullopt);

/// The value of an int64 scalar, which must lie in [0, kEndless].
Dim define_size(const Value& count);

/// `max(formula, 0)`, as one symbol if the formula has computed sizes. That keeps formulas short.
Dim named_size(const Index& formula);

/// Element `position` of an integer tensor, clamped to `kEndless` on both sides.
Index element_of(const Value& x, int64_t position);

/// Fails a run with `complaint`, which may show the value at "{}", if it is outside [low, high].
void require_between(const Index& value, const Index& low, const Index& high,
                     const std::string& complaint);

/// The innermost thing that `find` finds in a level of the current trace, or null.
template <class Find>
auto recall(Find find) -> decltype(find(std::declval<Level&>())) {
  std::vector<Level>& levels = Trace::current().levels();
  for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
    if (const auto found = find(*level)) return found;
  }
  return nullptr;
}

/// The open and computed sizes that a node mentions.
Indices sizes_in(const Node& node);

/// Drops the effects that define sizes which neither the graph nor `also` needs. Returns the sizes
/// that are left for others to define.
Indices prune_effects(Graph& graph, const Indices& also = {});

/// The graph of these outputs, with the current trace's inputs and outermost effects.
Graph graph_of(std::vector<Output> outputs);

}  // namespace cinter::hlir
