#pragma once

#include "hlir/fusion/elements.h"
#include "hlir/fusion/tasks.h"

namespace cinter::hlir {

/// One kernel for a whole scan: it sets the states, runs the body's stages in a time loop, and
/// copies out the final states. `results` has a buffer for each result that is wanted.
ScanKernel lower_scan(const NodePtr& node, const std::vector<std::optional<Buffer>>& results,
                      Elements& outside, Places& places, const Scheduler& scheduler);

}  // namespace cinter::hlir
