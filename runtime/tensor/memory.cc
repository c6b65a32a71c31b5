#include "runtime/tensor/memory.h"

#include <sys/mman.h>

#include <cstdlib>

#include "runtime/support.h"

namespace cinter::runtime {

int64_t checked_size(DType dtype, std::span<const int64_t> shape) {
  if (shape.size() > kMaxRank) {
    fail<ShapeError>("rank {} is over the limit of {}", shape.size(), kMaxRank);
  }
  // Zeros are left out, so that the strides of an empty tensor cannot overflow either.
  int64_t bytes = size_of(dtype);
  for (int64_t dim : shape) {
    if (dim < 0) fail<ShapeError>("shape [{}] has a negative size", join(shape, ","));
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(dim, 1), &bytes) || bytes > kMaxBytes) {
      fail<ShapeError>("{}[{}] is over the size limit of 1 TiB", dtype, join(shape, ","));
    }
  }
  return contains(shape, 0) ? 0 : bytes / size_of(dtype);
}

std::shared_ptr<std::byte> allocate(int64_t bytes) {
  // Within a huge page, weights map evenly onto the sets of a physically indexed L2.
  constexpr int64_t kHugePage = 2 << 20;
  const int64_t alignment = bytes >= kHugePage / 4 ? kHugePage : kAlignment;
  const int64_t rounded = round_up(std::clamp<int64_t>(bytes, 1, kMaxBytes), alignment);
  void* memory = bytes <= kMaxBytes ? std::aligned_alloc(alignment, rounded) : nullptr;
  if (memory == nullptr) fail<Error>("out of memory: cannot allocate {} bytes", bytes);
  if (alignment == kHugePage) madvise(memory, rounded, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), std::free};
}

}  // namespace cinter::runtime
