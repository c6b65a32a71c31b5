#pragma once

#include "hlir/graph/graph.h"
#include "runtime/machine/target.h"

namespace cinter::hlir {

/// Rewrites the float32 convolutions with constant weights and strides of 1 that have enough
/// channels to gain by Winograd's method. Each becomes a batch of matrix products between two
/// transforms. docs/precision.md has the errors.
Graph use_winograd(Graph graph, const runtime::Target& target);

}  // namespace cinter::hlir
