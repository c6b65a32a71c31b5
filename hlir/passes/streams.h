#pragma once

#include "hlir/tracing/stacking.h"
#include "hlir/tracing/trace.h"

namespace cinter::hlir {

/// From the primitives that advance one stream, those that advance many. Their products read each
/// weight once for all streams, and the smallest layers gain an axis for the vector lanes.
/// `settled` gets the values of the sizes that are no longer open.
///
/// Throws `UnsupportedError` if a stream's own data decides a size, a branch or a loop, or goes
/// through a routine.
Graph for_each_stream(Graph graph, const Stacking& stacking, lang::Substitution& settled);

}  // namespace cinter::hlir
