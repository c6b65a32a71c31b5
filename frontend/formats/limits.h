// Limits on model files, far above real use. Those on tensors are in runtime/tensor/memory.h.
#pragma once

#include "runtime/support.h"

namespace cinter::formats {

/// Protobuf's own limit.
constexpr uintmax_t kMaxProgramBytes = INT32_MAX;
constexpr int64_t kMaxNodes = 1'000'000;
constexpr int64_t kMaxInputs = 10'000;
/// Of graphs within graphs, and of calls.
constexpr int kMaxNesting = 64;

inline void require_few_nodes(int64_t count) {
  if (count > kMaxNodes) fail<UnsupportedError>("it has more than {} nodes", kMaxNodes);
}

}  // namespace cinter::formats
