// Many streams go through their code a block at a time, so that its workspace stays in the cache.
#pragma once

#include <cstdint>

namespace cinter::runtime {

/// Far above real use, so that a wrong count is refused before anything is allocated.
constexpr int64_t kMaxStreams = 1 << 24;

/// The fewest streams in a block, for each thread. Fewer would read the weights too often, and most
/// tiles divide this.
constexpr int64_t kStreamsInBlock = 24;

}  // namespace cinter::runtime
