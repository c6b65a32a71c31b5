// Many streams go through their code a block at a time, so that its workspace stays in the cache.
#pragma once

#include <algorithm>
#include <cstdint>

namespace cinter::runtime {

/// Far above real use, so that a wrong count is refused before anything is allocated.
constexpr int64_t kMaxStreams = 1 << 24;

/// For each thread. Fewer would read the weights too often, and most tiles divide this.
constexpr int64_t kStreamsInBlock = 24;

/// By the workspace of one stream. A model that needs much has enough rows in fewer streams.
inline int64_t streams_in_block(int64_t bytes_for_each, int64_t threads) {
  constexpr int64_t kMostBytes = 8 << 20;
  return std::clamp<int64_t>(kMostBytes * threads / (bytes_for_each + 1), 1,
                             kStreamsInBlock * threads);
}

}  // namespace cinter::runtime
