#pragma once

#include "hlir/fusion/channels.h"
#include "hlir/fusion/elements.h"
#include "hlir/fusion/tasks.h"

namespace cinter::hlir {

/// A buffer for each result that is wanted.
using ScanResults = std::vector<std::optional<Buffer>>;

/// One kernel for a whole scan: it sets the states, runs the body's stages in a time loop, and
/// copies out the final states.
ScheduledKernel lower_scan(const NodePtr& node, const ScanResults& results, Elements& outside,
                           Places& places, const Scheduler& scheduler);

/// The same with the time loop inside the loops over channels and sequences.
ScheduledKernel lower_by_channels(const NodePtr& node, const Channels& channels,
                                  const ScanResults& results, Elements& outside, Places& places,
                                  const Scheduler& scheduler);

/// What the step must compute: all states, and the outputs that are wanted.
Values needed_of(const Scan& scan, const ScanResults& results);

inline Indices prefixed(const Index& first, Indices rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

}  // namespace cinter::hlir
