// Scans whose state is wide, and made of channels that never meet: minGRU, a state-space layer, a
// running sum. A few channels can go through a whole sequence while their state is in L1.
#pragma once

#include "hlir/graph/graph.h"

namespace cinter::hlir {

/// A dim of the state along which no element needs another.
struct Division {
  Dim count;
  /// The same dim in the other values of the step. Those that lack it are shared.
  std::unordered_map<Value, int> dims = {};

  std::optional<int> dim_of(const Value& x) const {
    return dims.contains(x) ? std::optional(dims.at(x)) : std::nullopt;
  }
};

struct Channels {
  /// Those before the channels, such as heads, and then the channels, whose count is constant.
  std::vector<Division> divisions;
  /// The inputs that are as large as the state, and so are computed as the scan goes. For each
  /// one's parameter, the views through which the step reads it.
  std::unordered_map<Value, Values> streamed = {};
};

/// Nothing if the scan is of another kind.
std::optional<Channels> channels_of(const Scan& scan, const ScanOperands& given);

}  // namespace cinter::hlir
