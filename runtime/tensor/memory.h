#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "cinter/dtype.h"

namespace cinter::runtime {

/// A cache line, and the widest vector.
constexpr int64_t kAlignment = 64;

/// Limits far above real use, so that a damaged file is refused before anything is allocated.
constexpr int kMaxRank = 32;
constexpr int64_t kMaxBytes = int64_t{1} << 40;

/// The number of elements. Throws `ShapeError` for a negative size or a shape over the limits.
int64_t checked_size(DType dtype, std::span<const int64_t> shape);

/// Aligned, uninitialised memory. Throws `Error` when there is not enough.
std::shared_ptr<std::byte> allocate(int64_t bytes);

}  // namespace cinter::runtime
