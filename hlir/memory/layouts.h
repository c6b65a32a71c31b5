// The values whose order in memory is settled before any plan. The others follow their producers.
#pragma once

#include <unordered_set>

#include "hlir/graph/graph.h"

namespace cinter::hlir {

struct Layouts {
  Layouts(const Graph& graph, const std::vector<NodePtr>& nodes, int lanes);

  /// The dims of one of `innermost`, outermost first.
  std::optional<std::vector<int>> order_of(const Value& x) const;

  /// What a caller or a routine reads.
  std::unordered_set<Value> row_major;
  /// The dims that must come last: the rows for a scan that runs across its batch, the terms for a
  /// product of integers, whose instruction takes several at once, the channels of what is copied
  /// for a convolution, and the last dim of a joint concat and of what it reads.
  std::unordered_map<Value, std::vector<int>> innermost;
};

/// Whether a scan's states are so narrow, and its batch so large, that the vector lanes should hold
/// sequences. Its inputs and outputs are then best stored with the rows innermost.
bool runs_across_batch(const Scan& scan, int lanes);

/// The dims of a dense buffer, outermost first.
std::vector<int> order_in_memory(const lang::Buffer& buffer);

/// The value whose memory can serve as that of `x`.
const Value& behind_reshapes(const Value& x);

}  // namespace cinter::hlir
