#pragma once

#include "hlir/fusion/elements.h"
#include "hlir/fusion/tasks.h"

namespace cinter::hlir {

/// Whether a scan's states are so narrow, and its batch so large, that the vector lanes should hold
/// sequences. Its inputs and outputs are then best stored with the rows innermost.
bool runs_across_batch(const Scan& scan, int lanes);

/// One kernel for a whole scan: it sets the states, runs the body's stages in a time loop, and
/// copies out the final states. `results` has a buffer for each result that is wanted.
ScanKernel lower_scan(const NodePtr& node, const std::vector<std::optional<Buffer>>& results,
                      Elements& outside, Places& places, const Scheduler& scheduler);

}  // namespace cinter::hlir
