// Scans whose state is wide, and made of channels that never meet: minGRU, a state-space layer, a
// running sum. A few channels can go through a whole sequence while their state is in L1.
#pragma once

#include "hlir/graph/graph.h"

namespace cinter::hlir {

struct Channels {
  int64_t count;
  /// For the values of the step that are divided into channels, the dim along which those run.
  std::unordered_map<Value, int> dims;
  /// The inputs that are as large as the state, and so are computed as the scan goes. For each
  /// one's parameter, the views through which the step reads it.
  std::unordered_map<Value, Values> streamed = {};
};

/// Nothing if the scan is of another kind.
std::optional<Channels> channels_of(const Scan& scan);

}  // namespace cinter::hlir
