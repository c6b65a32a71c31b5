#pragma once

#include "hlir/graph/graph.h"
#include "runtime/machine/target.h"

namespace cinter::hlir {

/// Stores in bf16 the float32 weights of matrix products, those in scans too, and embedding tables.
/// Sums, states and everything else stay float32. Where the target has a dot instruction for bf16,
/// a product's other operand is rounded too, and its inner size is padded to whole groups.
Graph store_weights_in_bf16(Graph graph, const runtime::Target& target);

}  // namespace cinter::hlir
