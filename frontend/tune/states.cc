#include "frontend/tune/states.h"

#include "frontend/compile/pipeline.h"
#include "hlir/graph/rewrite.h"

namespace cinter::frontend {
namespace {

using namespace hlir;

/// The values whose elements `x` only moves, picks or converts.
Values sources_of(const Value& x) {
  Values sources;
  nodes_behind({x}, [&](const Value& each) {
    const bool moves = as<Reindex>(each) || as<Concat>(each) || as<Gather>(each) ||
                       is_map(each, ScalarOp::cast) || is_map(each, ScalarOp::select);
    if (!moves) sources.push_back(each);
    return !moves;
  });
  return sources;
}

}  // namespace

States recurrent_states(const Source& source, const Tensors& sample) {
  Traced traced = trace(source, source.adapts ? sample : Tensors());
  const Trace::Scope scope(traced.trace);
  States states;
  for (const auto& [name, output] : expand_named(traced.graph).outputs) {
    for (const Value& last : sources_of(output)) {
      const auto* scan = as<Scan>(last);
      if (scan == nullptr || last.result() >= scan->states) continue;
      const Value first =
          ScanOperands::of(*scan, last.node()->operands).states[last.result()].operand;
      for (const Value& start : sources_of(first)) {
        if (as<Input>(start) != nullptr && is_float(start.dtype()))
          states[as<Input>(start)->name] = name;
      }
    }
  }
  return states;
}

}  // namespace cinter::frontend
