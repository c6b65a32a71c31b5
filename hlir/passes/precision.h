#pragma once

#include "hlir/graph/graph.h"

namespace cinter::hlir {

/// Stores in bf16 the float32 weights of matrix products, those in scans too, and embedding tables.
/// Sums, states and everything else stay float32. With `in_pairs`, a product's other operand is
/// rounded to bf16 as well, and an odd inner size is padded with zeros, for VDPBF16PS.
Graph store_weights_in_bf16(Graph graph, bool in_pairs);

}  // namespace cinter::hlir
