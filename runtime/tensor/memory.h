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

/// Calls `function` with a number of that many bytes.
template <class Function>
void with_word(int64_t bytes, Function function) {
  switch (bytes) {
    case 1: return function(uint8_t{});
    case 2: return function(uint16_t{});
    case 4: return function(uint32_t{});
    default: return function(uint64_t{});
  }
}

constexpr int64_t kHugePage = 2 << 20;
constexpr int64_t kWorthHugePages = kHugePage / 4;

/// Aligned, uninitialised memory for `std::free`, or null. It needs only the C library. From
/// `huge_from` bytes on, it is in huge pages.
inline std::byte* try_allocate(int64_t bytes, int64_t huge_from = kWorthHugePages) {
  const int64_t alignment = bytes >= huge_from ? kHugePage : kAlignment;
  const int64_t rounded = (std::clamp<int64_t>(bytes, 1, kMaxBytes) + alignment - 1) & -alignment;
  void* memory = bytes <= kMaxBytes ? std::aligned_alloc(alignment, rounded) : nullptr;
  if (memory != nullptr && alignment == kHugePage) madvise(memory, rounded, MADV_HUGEPAGE);
  return static_cast<std::byte*>(memory);
}

/// These throw `Error` when there is not enough. A model has many tensors, so the first takes huge
/// pages only where the rest of the last one is little.
std::shared_ptr<std::byte> allocate(int64_t bytes);
std::shared_ptr<std::byte> allocate_in_huge_pages(int64_t bytes);

}  // namespace cinter::runtime
