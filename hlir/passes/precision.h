// Passes that decide what is stored in fewer bits than the graph says.
#pragma once

#include "hlir/graph/graph.h"
#include "runtime/machine/target.h"

namespace cinter::hlir {

/// The products with constant weights, and the lookups in constant tables, that come from one node
/// of the model. All that is inside a scan belongs to the scan's.
struct Layer {
  /// That node's name or, if it has none, its op and a number.
  std::string name;
  Origin origin;
};

/// Computes each layer in the precision that `choose` gives it. States and everything between the
/// layers stay float32.
Graph set_precisions(Graph graph, const runtime::Target& target,
                     const std::function<Precision(const Layer&)>& choose);

/// Lets each op read the float32 result of the one before it, instead of that result rounded to
/// float16, where a square could overflow. This is part of what a graph means, so the reference
/// interpreter gets it too. Explicit casts, outputs and the states of scans are still rounded, and
/// afterwards every rounding is explicit. Named ops that take or give float16 are expanded.
Graph keep_float32_between_ops(Graph graph);

/// Whether that pass may skip this rounding, so that it must not be folded before.
bool is_implicit_rounding(const Value& x);

}  // namespace cinter::hlir
