// Passes that decide what is stored in 16 bits.
#pragma once

#include "hlir/graph/graph.h"
#include "runtime/machine/target.h"

namespace cinter::hlir {

/// Stores in bf16 the float32 weights of matrix products, those in scans too, and embedding tables.
/// Sums, states and everything else stay float32. Where the target has a dot instruction for bf16,
/// a product's other operand is rounded too, and its inner size is padded to whole groups.
Graph store_weights_in_bf16(Graph graph, const runtime::Target& target);

/// Lets each op read the float32 result of the one before it, instead of that result rounded to
/// float16, where a square could overflow. This is part of what a graph means, so the reference
/// interpreter gets it too. Explicit casts, outputs and the states of scans are still rounded, and
/// afterwards every rounding is explicit. Named ops that take or give float16 are expanded.
Graph keep_float32_between_ops(Graph graph);

/// Whether that pass may skip this rounding, so that it must not be folded before.
bool is_implicit_rounding(const Value& x);

}  // namespace cinter::hlir
