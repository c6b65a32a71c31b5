#pragma once

#include "hlir/graph/graph.h"
#include "hlir/lowering/offload.h"

namespace cinter::hlir {

/// The kernels and calls for a graph of primitives. The module's inputs and outputs are numbered as
/// the graph's. Its sizes and guards are left to the caller.
PlannedModule lower(const Graph& graph, const runtime::Target& target, const GemmPolicy& gemm,
                    const TunedPlans& plans = {});

}  // namespace cinter::hlir
