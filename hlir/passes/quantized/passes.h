// The two ways in which a graph comes to compute in 8 bits.
#pragma once

#include "hlir/graph/graph.h"
#include "runtime/machine/target.h"

namespace cinter::hlir {

/// For a model that was quantised elsewhere, and before its constants are folded. A product of two
/// dequantised operands becomes one of their integers, and a lookup in a dequantised table comes
/// before the dequantising. Weights of under 8 bits, or in blocks, are widened inside their
/// product.
Graph keep_quantized(Graph graph, const runtime::Target& target);

/// A float32 product with constant weights, or a lookup in a constant table, with its operands
/// rounded to 8 bits. Absent where that would not pay, or a weight is not finite.
Value round_to_int8(const Value& x, const runtime::Target& target);

}  // namespace cinter::hlir
