#pragma once

#include <sys/mman.h>

#include <cstdlib>

#include "cinter/tensor.h"

namespace cinter::runtime {

/// A cache line, and the widest vector.
constexpr int64_t kAlignment = 64;

/// Limits far above real use, so that a damaged file is refused before anything is allocated.
constexpr int kMaxRank = 32;
constexpr int64_t kMaxBytes = int64_t{1} << 40;

/// The number of elements. Throws `ShapeError` for a negative size or a shape over the limits.
int64_t checked_size(DType dtype, std::span<const int64_t> shape);

inline std::string_view bytes_of(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data()), static_cast<size_t>(tensor.bytes())};
}

inline bool same_bits(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() && bytes_of(a) == bytes_of(b);
}

/// Aligned, uninitialised memory for `std::free`, or null. It needs only the C library.
inline std::byte* try_allocate(int64_t bytes) {
  // Within a huge page, weights map evenly onto the sets of a physically indexed L2.
  constexpr int64_t kHugePage = 2 << 20;
  const int64_t alignment = bytes >= kHugePage / 4 ? kHugePage : kAlignment;
  const int64_t rounded = (std::clamp<int64_t>(bytes, 1, kMaxBytes) + alignment - 1) & -alignment;
  void* memory = bytes <= kMaxBytes ? std::aligned_alloc(alignment, rounded) : nullptr;
  if (memory != nullptr && alignment == kHugePage) madvise(memory, rounded, MADV_HUGEPAGE);
  return static_cast<std::byte*>(memory);
}

/// The same, but it throws `Error` when there is not enough.
std::shared_ptr<std::byte> allocate(int64_t bytes);

}  // namespace cinter::runtime
